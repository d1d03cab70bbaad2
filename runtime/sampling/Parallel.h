#ifndef EDGEWISE_RUNTIME_SAMPLING_PARALLEL_H
#define EDGEWISE_RUNTIME_SAMPLING_PARALLEL_H

#include "../Threads.h"

#include <exception>
#include <mutex>

namespace edgewise::runtime {

/// As `parallelFor`, for a body that may throw. It rethrows what one thread alone would have met.
template <typename Body>
void parallelForOrFail(int threads, int64_t count, Body body) {
  std::mutex mutex;
  std::exception_ptr failure;
  std::atomic<int64_t> failedAt = count;
  parallelFor(threads, count, [&](int thread, int64_t begin, int64_t end) {
    try {
      if (begin < failedAt)
        body(thread, begin, end);
    } catch (...) {
      std::scoped_lock lock(mutex);
      if (begin < failedAt) {
        failedAt = begin;
        failure = std::current_exception();
      }
    }
  });
  if (failure)
    std::rethrow_exception(failure);
}

} // namespace edgewise::runtime

#endif
