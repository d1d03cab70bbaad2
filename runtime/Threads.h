// Parallel loops on the process's GNU OpenMP pool, which is PyTorch's too.
#ifndef EDGEWISE_RUNTIME_THREADS_H
#define EDGEWISE_RUNTIME_THREADS_H

#include <algorithm>
#include <atomic>
#include <cstdint>

namespace edgewise::runtime {

/// libgomp ends the process if it cannot start a thread, so absurd counts must not reach it.
constexpr int maxThreads = 1024;

/// How many calls of fork() lie between the process that loaded the runtime and this one.
uint32_t forkDepth();

/// The threads that a loop may use now. A `requested` of 0 follows OpenMP.
int usableThreads(int requested);

/// Calls `body(state, thread)` on up to `threads` threads, the calling one included, and waits.
void runOnThreads(int threads, void (*body)(void *state, int thread), void *state);

/// Calls `body(thread, begin, end)` on runs that together cover [0, count).
template <typename Body>
void parallelFor(int threads, int64_t count, Body body) {
  if (threads == 1 || count <= 1) {
    body(0, int64_t{0}, count);
    // Kernels may use streaming stores, which only a fence or a locked instruction orders. On the
    // pool, each thread's last visit to the counter is one.
    std::atomic_thread_fence(std::memory_order_seq_cst);
    return;
  }
  struct Loop {
    alignas(64) std::atomic<int64_t> next;
    alignas(64) int64_t count;
    int64_t runLength;
    Body &body;
  };
  // Enough runs to even out the threads' finish, and few enough that the counter stays quiet.
  constexpr int runsPerThread = 32;
  Loop shared{0, count, (count - 1) / (threads * runsPerThread) + 1, body};
  auto takeRuns = [](void *state, int thread) {
    Loop &loop = *static_cast<Loop *>(state);
    for (;;) {
      int64_t begin = loop.next.fetch_add(loop.runLength, std::memory_order_relaxed);
      if (begin >= loop.count)
        return;
      loop.body(thread, begin, std::min(begin + loop.runLength, loop.count));
    }
  };
  runOnThreads(threads, takeRuns, &shared);
}

/// Sets the calling thread's OpenMP thread count, for a library to follow, until the scope ends.
class ScopedThreadCount {
public:
  explicit ScopedThreadCount(int threads);
  ScopedThreadCount(const ScopedThreadCount &) = delete;
  ScopedThreadCount &operator=(const ScopedThreadCount &) = delete;
  ~ScopedThreadCount();

private:
  int previous;
};

} // namespace edgewise::runtime

#endif
