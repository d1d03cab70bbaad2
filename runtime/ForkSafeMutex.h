#ifndef EDGEWISE_RUNTIME_FORKSAFEMUTEX_H
#define EDGEWISE_RUNTIME_FORKSAFEMUTEX_H

#include "Threads.h"

namespace edgewise::runtime {

/// A mutex that is free again in the child of a fork(), where the thread that held it is gone. It
/// suits long work whose outcome is stored only at the end.
class ForkSafeMutex {
public:
  void lock() {
    uint32_t ours = forkDepth() + 1;
    while (holder.exchange(ours, std::memory_order_acquire) == ours)
      holder.wait(ours, std::memory_order_relaxed);
  }

  void unlock() {
    holder.store(0, std::memory_order_release);
    holder.notify_all();
  }

private:
  /// 0, or 1 more than the fork depth of the process that holds it.
  std::atomic<uint32_t> holder = 0;
};

} // namespace edgewise::runtime

#endif
