// Preloaded into every worker, to find the peak of the heap's live bytes during one call. The
// resident set would show that only if the heap were emptied first, and filled again by page
// faults.

#include <errno.h>
#include <malloc.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): glibc chose the names.
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *block, size_t size);
void *__libc_memalign(size_t alignment, size_t size);
void __libc_free(void *block);
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

static atomic_bool counting;
static atomic_long liveBytes, peakBytes;

void startCountingHeap(void) {
  liveBytes = peakBytes = 0;
  counting = true;
}

long stopCountingHeap(void) {
  counting = false;
  return peakBytes;
}

static void *gained(void *block) {
  if (counting) {
    const long live = liveBytes += (long)malloc_usable_size(block);
    long peak = peakBytes;
    while (live > peak && !atomic_compare_exchange_weak(&peakBytes, &peak, live))
      ;
  }
  return block;
}

static void *lost(void *block) {
  if (counting)
    liveBytes -= (long)malloc_usable_size(block);
  return block;
}

void *malloc(size_t size) { return gained(__libc_malloc(size)); }
void *calloc(size_t count, size_t size) { return gained(__libc_calloc(count, size)); }
void *realloc(void *block, size_t size) { return gained(__libc_realloc(lost(block), size)); }
void *memalign(size_t alignment, size_t size) { return gained(__libc_memalign(alignment, size)); }
void *aligned_alloc(size_t alignment, size_t size) { return memalign(alignment, size); }
void free(void *block) { __libc_free(lost(block)); }

int posix_memalign(void **result, size_t alignment, size_t size) {
  void *block = memalign(alignment, size);
  if (!block)
    return ENOMEM;
  *result = block;
  return 0;
}
