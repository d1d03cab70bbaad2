// Lets a context's callback stop a long call between two blocks of a kernel.
#ifndef EDGEWISE_RUNTIME_INTERRUPT_H
#define EDGEWISE_RUNTIME_INTERRUPT_H

#include "Status.h"

#include <atomic>
#include <ctime>

namespace edgewise::runtime {

class Interrupt {
public:
  Interrupt(ew_interrupt_fn callback, void *user) : callback(callback), user(user) {}

  /// Whether to skip the next block. Only thread 0, the caller's, asks the callback.
  bool isRequested(int thread) {
    if (thread == 0 && callback && ++blocks % blocksPerLook == 0)
      askIfDue();
    return request.load(std::memory_order_relaxed) != nullptr;
  }

  /// For when the threads have finished.
  void throwIfRequested() {
    if (request.load(std::memory_order_relaxed))
      throwIfFailed(request.exchange(nullptr));
  }

private:
  static constexpr uint64_t blocksPerLook = 8;
  static constexpr int64_t intervalMilliseconds = 100;

  static int64_t milliseconds() {
    timespec now{};
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return int64_t{now.tv_sec} * 1000 + now.tv_nsec / 1'000'000;
  }

  [[gnu::noinline]] void askIfDue() noexcept {
    if (blocks > blocksPerLook) {
      if (milliseconds() < due || request.load(std::memory_order_relaxed))
        return;
      try {
        request = callback(user);
      } catch (...) {
        request = currentFailure();
      }
    }
    due = milliseconds() + intervalMilliseconds;
  }

  ew_interrupt_fn callback;
  void *user;
  std::atomic<ew_status> request = nullptr;
  /// Thread 0 writes these often, so they keep off the line that all threads read.
  alignas(64) uint64_t blocks = 0;
  int64_t due = 0;
};

} // namespace edgewise::runtime

#endif
