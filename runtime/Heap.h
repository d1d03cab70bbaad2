// Memory that a context keeps for whatever its calls build, so that a warm call asks for none.
#ifndef EDGEWISE_RUNTIME_HEAP_H
#define EDGEWISE_RUNTIME_HEAP_H

#include "edgewise/runtime.h"

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

namespace edgewise::runtime {

/// Both functions are null for the C heap.
struct HostAllocator {
  ew_host_allocate_fn allocate = nullptr;
  ew_host_free_fn free = nullptr;
  void *user = nullptr;
};

/// Hands out parts of chunks, which it keeps. It lives until its owner and every part have gone,
/// since a graph or a result may outlast the context.
class Heap {
public:
  struct Disown {
    void operator()(Heap *heap) const { heap->drop(std::unique_lock(heap->mutex)); }
  };
  using Owner = std::unique_ptr<Heap, Disown>;
  static Owner create(HostAllocator source) { return Owner(new Heap(source)); }

  /// Makes a heap, or none, the calling thread's until the scope ends.
  class Scope {
  public:
    explicit Scope(Heap *heap);
    Scope(const Scope &) = delete;
    Scope &operator=(const Scope &) = delete;
    ~Scope();

  private:
    Heap *previous;
  };
  static Heap *current();

  /// From the thread's heap, aligned to EW_ALIGNMENT. Without one it is `malloc`.
  static void *allocate(size_t bytes);
  static void free(void *data);

  bool isTheHosts() const { return source.allocate; }
  int64_t idleBytes() const;

private:
  /// Starts a chunk, or a part of one.
  struct alignas(EW_ALIGNMENT) Span {
    size_t bytes;
    Span *next;
  };

  explicit Heap(HostAllocator source) : source(source) {}
  ~Heap();
  void drop(std::unique_lock<std::mutex> lock);
  void addChunk(size_t bytes);
  void makeIdle(Span *span);
  Span **smallestIdle(size_t bytes);
  Span *take(size_t bytes);

  HostAllocator source;
  mutable std::mutex mutex;
  int64_t users = 1;
  /// The idle parts ascend by address.
  Span *chunks = nullptr, *idle = nullptr;
};

template <typename Element>
struct OnHeap {
  using value_type = Element; // NOLINT(readability-identifier-naming)
  OnHeap() = default;
  template <typename Other>
  OnHeap(OnHeap<Other>) {}
  Element *allocate(size_t count) {
    return static_cast<Element *>(Heap::allocate(count * sizeof(Element)));
  }
  void deallocate(Element *data, size_t) { Heap::free(static_cast<void *>(data)); }
  bool operator==(const OnHeap &) const = default;
};

template <typename Element>
using Vector = std::vector<Element, OnHeap<Element>>;
template <typename Key, typename Value>
using Map = std::map<Key, Value, std::less<>, OnHeap<std::pair<const Key, Value>>>;

template <typename Object, typename... Arguments>
std::shared_ptr<Object> makeShared(Arguments &&...arguments) {
  return std::allocate_shared<Object>(OnHeap<Object>(), std::forward<Arguments>(arguments)...);
}

template <typename Object>
std::shared_ptr<Object> share(std::unique_ptr<Object> object) {
  return {object.release(), std::default_delete<Object>(), OnHeap<char>()};
}

} // namespace edgewise::runtime

#endif
