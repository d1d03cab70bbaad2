#include "Threads.h"

#include <pthread.h>

// Clang's pragmas would call LLVM's OpenMP runtime, and so start a second pool beside PyTorch's.
extern "C" {
void GOMP_parallel(void (*body)(void *), void *state, unsigned threads, unsigned flags);
int omp_get_max_threads();
int omp_get_thread_num();
int omp_in_parallel();
void omp_set_num_threads(int threads);

// Only ThreadSanitizer defines these. It cannot see how libgomp orders a team's start and end.
// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
[[gnu::weak]] void __tsan_acquire(void *address);
[[gnu::weak]] void __tsan_release(void *address);
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)
}

namespace edgewise::runtime {

static uint32_t forks = 0;

[[gnu::constructor]] static void watchForks() {
  pthread_atfork(nullptr, nullptr, [] { ++forks; });
}

uint32_t forkDepth() { return forks; }

int usableThreads(int requested) {
  // The pool's threads do not survive fork(), and libgomp would wait for them for ever.
  if (forks > 0 || omp_in_parallel())
    return 1;
  return requested > 0 ? requested : std::min(omp_get_max_threads(), maxThreads);
}

static void happensBefore(void *event) {
  if (__tsan_release)
    __tsan_release(event);
}

static void happensAfter(void *event) {
  if (__tsan_acquire)
    __tsan_acquire(event);
}

void runOnThreads(int threads, void (*body)(void *, int), void *state) {
  struct Team {
    void (*body)(void *, int);
    void *state;
    /// Events, of which only the addresses matter.
    char start = 0, end = 0;
  } team{body, state};
  auto member = [](void *opaque) {
    Team &joined = *static_cast<Team *>(opaque);
    happensAfter(&joined.start);
    joined.body(joined.state, omp_get_thread_num());
    happensBefore(&joined.end);
  };
  happensBefore(&team.start);
  // The team is never trimmed to fit the loop: libgomp ends the threads that a team leaves out.
  GOMP_parallel(member, &team, threads, 0);
  happensAfter(&team.end);
}

ScopedThreadCount::ScopedThreadCount(int threads) : previous(omp_get_max_threads()) {
  omp_set_num_threads(threads);
}

ScopedThreadCount::~ScopedThreadCount() { omp_set_num_threads(previous); }

} // namespace edgewise::runtime
