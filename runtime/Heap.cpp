#include "Heap.h"

#include "Memory.h"
#include "Status.h"

#include <cstdlib>
#include <utility>

namespace edgewise::runtime {

static thread_local Heap *threadsHeap = nullptr;

/// Room for the small things that another input's path through the runtime may need.
constexpr size_t spareBytes = 256 << 10;

/// The word before an allocation names its heap, or is null.
static Heap *&heapOf(void *data) { return static_cast<Heap **>(data)[-1]; }

static void *after(void *start, size_t bytes) { return static_cast<std::byte *>(start) + bytes; }

Heap::Scope::Scope(Heap *heap) : previous(std::exchange(threadsHeap, heap)) {}
Heap::Scope::~Scope() { threadsHeap = previous; }
Heap *Heap::current() { return threadsHeap; }

Heap::~Heap() {
  while (Span *chunk = chunks) {
    chunks = chunk->next;
    source.free ? source.free(source.user, chunk, chunk->bytes) : std::free(chunk);
  }
}

void Heap::drop(std::unique_lock<std::mutex> lock) {
  if (--users > 0)
    return;
  lock.unlock();
  delete this;
}

void Heap::addChunk(size_t bytes) {
  // With half as much again, inputs that keep growing leave few outgrown chunks behind.
  for (size_t wanted : {bytes + bytes / 2 + spareBytes, bytes + sizeof(Span)}) {
    size_t size = alignSize(int64_t(wanted));
    void *memory = source.allocate ? source.allocate(source.user, size, EW_ALIGNMENT)
                                   : std::aligned_alloc(EW_ALIGNMENT, size);
    if (!memory)
      continue;
    if (reinterpret_cast<uintptr_t>(memory) % EW_ALIGNMENT != 0) {
      source.free(source.user, memory, size);
      fail(EW_INVALID_ARGUMENT, "the host allocator ignored the alignment of ", EW_ALIGNMENT);
    }
    if (!source.allocate)
      adviseHugePages(static_cast<std::byte *>(memory), int64_t(size));
    // The chunk's own span keeps its parts from merging with a neighbour's.
    chunks = new (memory) Span{size, chunks};
    return makeIdle(new (chunks + 1) Span{size - sizeof(Span), nullptr});
  }
  fail(EW_OUT_OF_MEMORY, "cannot allocate ", bytes, " bytes");
}

void Heap::makeIdle(Span *span) {
  auto mergeWithNext = [](Span *first) {
    if (first && after(first, first->bytes) == first->next)
      *first = {first->bytes + first->next->bytes, first->next->next};
  };
  Span *before = nullptr, **place = &idle;
  for (; *place && std::less()(*place, span); place = &before->next)
    before = *place;
  span->next = std::exchange(*place, span);
  mergeWithNext(span);
  mergeWithNext(before);
}

Heap::Span **Heap::smallestIdle(size_t bytes) {
  Span **best = nullptr;
  for (Span **place = &idle; *place; place = &(*place)->next)
    if ((*place)->bytes >= bytes && (!best || (*place)->bytes < (*best)->bytes))
      best = place;
  return best;
}

Heap::Span *Heap::take(size_t bytes) {
  std::scoped_lock lock(mutex);
  Span **place = nullptr;
  while (!(place = smallestIdle(bytes)))
    addChunk(bytes);
  Span *span = *place;
  *place = span->bytes == bytes ? span->next
                                : new (after(span, bytes)) Span{span->bytes - bytes, span->next};
  span->bytes = bytes;
  ++users;
  return span;
}

void *Heap::allocate(size_t bytes) {
  Heap *heap = threadsHeap;
  void *data = nullptr;
  if (bytes > INT64_MAX / 2)
    fail(EW_OUT_OF_MEMORY, "cannot allocate ", bytes, " bytes");
  if (heap)
    data = heap->take(alignSize(int64_t(bytes)) + sizeof(Span)) + 1;
  else if (void *memory = std::malloc(bytes + sizeof(std::max_align_t)))
    data = static_cast<std::max_align_t *>(memory) + 1;
  else
    fail(EW_OUT_OF_MEMORY, "cannot allocate ", bytes, " bytes");
  heapOf(data) = heap;
  return data;
}

void Heap::free(void *data) {
  if (!data)
    return;
  Heap *heap = heapOf(data);
  if (!heap)
    return std::free(static_cast<std::max_align_t *>(data) - 1);
  std::unique_lock lock(heap->mutex);
  heap->makeIdle(static_cast<Span *>(data) - 1);
  heap->drop(std::move(lock));
}

int64_t Heap::idleBytes() const {
  std::scoped_lock lock(mutex);
  size_t bytes = 0;
  for (const Span *span = idle; span; span = span->next)
    bytes += span->bytes;
  return int64_t(bytes);
}

} // namespace edgewise::runtime
