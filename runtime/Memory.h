// Aligned memory, and size arithmetic that cannot overflow.
#ifndef EDGEWISE_RUNTIME_MEMORY_H
#define EDGEWISE_RUNTIME_MEMORY_H

#include "Heap.h"

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>

namespace edgewise::runtime {

/// These fail on a negative operand and on overflow.
int64_t multiplySizes(int64_t left, int64_t right);
int64_t addSizes(int64_t left, int64_t right);
/// Rounds up to a multiple of EW_ALIGNMENT.
int64_t alignSize(int64_t bytes);

inline int64_t divideRoundingUp(int64_t dividend, int64_t divisor) {
  return dividend / divisor + (dividend % divisor != 0);
}

/// Asks for huge pages, which save page faults and TLB misses, if the range can hold one.
void adviseHugePages(std::byte *data, int64_t bytes);

/// Owns memory on any device.
class Buffer {
public:
  using Free = std::function<void(void *)>;

  Buffer() = default;
  /// Uninitialised memory on the CPU, aligned to at least EW_ALIGNMENT: the thread's heap's, if
  /// any.
  explicit Buffer(int64_t bytes);
  Buffer(void *data, int64_t bytes, Free free) : memory(data, std::move(free)), bytes(bytes) {}
  /// A part of what `owner` holds.
  Buffer(void *data, int64_t bytes, std::shared_ptr<const void> owner)
      : memory(data, [](void *) {}), owner(std::move(owner)), bytes(bytes) {}

  template <typename Element = std::byte>
  Element *data() const {
    return static_cast<Element *>(memory.get());
  }
  int64_t size() const { return memory ? bytes : 0; }

private:
  std::unique_ptr<void, Free> memory;
  std::shared_ptr<const void> owner;
  int64_t bytes = 0;
};

} // namespace edgewise::runtime

#endif
