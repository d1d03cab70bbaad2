#ifndef EDGEWISE_RUNTIME_LAZY_H
#define EDGEWISE_RUNTIME_LAZY_H

#include "ForkSafeMutex.h"

#include <atomic>
#include <mutex>

namespace edgewise::runtime {

/// A value that the first thread to need it builds. If building throws, the next use tries again.
template <typename Value>
class Lazy {
public:
  template <typename Build>
  const Value &get(Build &&build) const {
    if (!ready.load(std::memory_order_acquire)) {
      std::scoped_lock lock(mutex);
      if (!ready.load(std::memory_order_relaxed)) {
        value = build();
        ready.store(true, std::memory_order_release);
      }
    }
    return value;
  }

private:
  mutable std::atomic<bool> ready = false;
  mutable ForkSafeMutex mutex;
  mutable Value value{};
};

} // namespace edgewise::runtime

#endif
