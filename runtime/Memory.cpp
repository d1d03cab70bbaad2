#include "Memory.h"

#include "Status.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

namespace edgewise::runtime {

constexpr int64_t hugePageBytes = 2 << 20;

int64_t multiplySizes(int64_t left, int64_t right) {
  int64_t product = 0;
  if (left < 0 || right < 0)
    fail(EW_INVALID_ARGUMENT, "a size must not be negative, got ", left, " x ", right);
  if (__builtin_mul_overflow(left, right, &product))
    fail(EW_OUT_OF_MEMORY, "a size of ", left, " x ", right, " overflows 64 bits");
  return product;
}

int64_t addSizes(int64_t left, int64_t right) {
  int64_t sum = 0;
  if (left < 0 || right < 0)
    fail(EW_INVALID_ARGUMENT, "a size must not be negative, got ", left, " + ", right);
  if (__builtin_add_overflow(left, right, &sum))
    fail(EW_OUT_OF_MEMORY, "a size of ", left, " + ", right, " overflows 64 bits");
  return sum;
}

int64_t alignSize(int64_t bytes) { return addSizes(bytes, EW_ALIGNMENT - 1) & -EW_ALIGNMENT; }

void adviseHugePages(std::byte *data, int64_t bytes) {
  if (bytes < hugePageBytes)
    return;
  auto pageBytes = static_cast<size_t>(getpagesize());
  size_t skipped = -reinterpret_cast<uintptr_t>(data) % pageBytes;
  madvise(data + skipped, bytes - skipped, MADV_HUGEPAGE);
}

Buffer::Buffer(int64_t bytes) : bytes(bytes) {
  if (Heap::current()) {
    memory = {Heap::allocate(bytes), Heap::free};
    return;
  }
  void *allocated = nullptr;
  size_t alignment = bytes >= hugePageBytes ? hugePageBytes : EW_ALIGNMENT;
  if (posix_memalign(&allocated, alignment, std::max<int64_t>(bytes, 1)) != 0)
    fail(EW_OUT_OF_MEMORY, "cannot allocate ", bytes, " bytes");
  memory = {allocated, std::free};
  adviseHugePages(data(), bytes);
}

} // namespace edgewise::runtime
