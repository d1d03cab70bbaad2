// Preloaded into every worker, to find the peak of the heap's live bytes during one call. The
// resident set would show that only if the heap were emptied first, and filled again by page
// faults.

#include <errno.h>
#include <malloc.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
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

// glibc cannot serve an aligned request from a freed block of just that size. So a call that takes
// gigabytes at once would grow the heap, and fault, every time. On request, such blocks are kept.
static const size_t hugeBytes = (size_t)1 << 30, slackBytes = 4096;
static atomic_bool keeping;
static void *_Atomic kept[4];

void keepHugeBlocks(void) { keeping = true; }

void releaseHugeBlocks(void) {
  for (size_t slot = 0; slot < sizeof kept / sizeof *kept; ++slot)
    __libc_free(atomic_exchange(&kept[slot], NULL));
}

static void keepOrFree(void *block) {
  if (keeping && malloc_usable_size(block) >= hugeBytes)
    for (size_t slot = 0; block && slot < sizeof kept / sizeof *kept; ++slot)
      block = atomic_exchange(&kept[slot], block);
  __libc_free(block);
}

static void *reuseOrAllocate(size_t alignment, size_t size) {
  for (size_t slot = 0; size >= hugeBytes && slot < sizeof kept / sizeof *kept; ++slot) {
    void *block = atomic_exchange(&kept[slot], NULL);
    const size_t held = malloc_usable_size(block);
    if (held >= size && held - size < slackBytes && ((uintptr_t)block & (alignment - 1)) == 0)
      return block;
    __libc_free(atomic_exchange(&kept[slot], block));
  }
  return __libc_memalign(alignment, size);
}

void *malloc(size_t size) { return gained(__libc_malloc(size)); }
void *calloc(size_t count, size_t size) { return gained(__libc_calloc(count, size)); }
void *realloc(void *block, size_t size) { return gained(__libc_realloc(lost(block), size)); }
void *memalign(size_t alignment, size_t size) { return gained(reuseOrAllocate(alignment, size)); }
void *aligned_alloc(size_t alignment, size_t size) { return memalign(alignment, size); }
void free(void *block) { keepOrFree(lost(block)); }

int posix_memalign(void **result, size_t alignment, size_t size) {
  void *block = memalign(alignment, size);
  if (!block)
    return ENOMEM;
  *result = block;
  return 0;
}
