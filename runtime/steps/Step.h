// A step is a loop that is written once and compiled for both the CPU and GPUs. Its call operator
// does the items [begin, end): a long run on a CPU thread, and a single one on a GPU thread.
#ifndef EDGEWISE_RUNTIME_STEPS_STEP_H
#define EDGEWISE_RUNTIME_STEPS_STEP_H

#include "../IdSpan.h"

#ifdef __CUDA__
#define ANYWHERE [[gnu::always_inline]] __attribute__((device)) inline
#else
#define ANYWHERE [[gnu::always_inline]] inline
#endif
/// For a large lambda in a step. As a function of its own it would lack the best instructions.
#define INLINED __attribute__((always_inline))

namespace edgewise::runtime {

ANYWHERE int64_t lesser(int64_t left, int64_t right) { return left < right ? left : right; }

ANYWHERE uint64_t loadAtomically(const uint64_t *word) {
#ifdef __CUDA__
  uint64_t value = 0;
  asm volatile("ld.relaxed.gpu.global.u64 %0, [%1];"
               : "=l"(value)
               : "l"((__attribute__((address_space(1))) const uint64_t *)word));
  return value;
#else
  return __atomic_load_n(word, __ATOMIC_RELAXED);
#endif
}

ANYWHERE void lowerAtomically(uint64_t *least, uint64_t value) {
  uint64_t seen = loadAtomically(least);
#ifdef __CUDA__
  if (value < seen)
    __nvvm_atom_min_gen_ul(least, value);
#else
  while (value < seen && !__atomic_compare_exchange_n(least, &seen, value, true, __ATOMIC_RELAXED,
                                                      __ATOMIC_RELAXED))
    continue;
#endif
}

ANYWHERE int64_t load(IdSpan ids, int64_t place) {
  return ids.bits == 32 ? static_cast<int32_t *>(ids.data)[place]
                        : static_cast<int64_t *>(ids.data)[place];
}

ANYWHERE void store(IdSpan ids, int64_t place, int64_t id) {
  if (ids.bits == 32)
    static_cast<int32_t *>(ids.data)[place] = int32_t(id);
  else
    static_cast<int64_t *>(ids.data)[place] = id;
}

/// Calls `body` with a pointer of the ids' type, so that its loop need not test their width.
template <typename Body>
ANYWHERE void withIds(IdSpan ids, Body body) {
  if (ids.bits == 32)
    body(static_cast<int32_t *>(ids.data));
  else
    body(static_cast<int64_t *>(ids.data));
}

/// Calls `body` with a zero of the unsigned type that has 1, 2, 4 or 8 bytes.
template <typename Body>
ANYWHERE void withUnit(int64_t bytes, Body body) {
  if (bytes == 8)
    body(uint64_t{});
  else if (bytes == 4)
    body(uint32_t{});
  else if (bytes == 2)
    body(uint16_t{});
  else
    body(uint8_t{});
}

/// The first place in [begin, end) where `isBefore` is false, or else `end`.
template <typename Predicate>
ANYWHERE int64_t partitionPoint(int64_t begin, int64_t end, Predicate isBefore) {
  while (begin < end) {
    int64_t middle = (begin + end) >> 1;
    if (isBefore(middle))
      begin = middle + 1;
    else
      end = middle;
  }
  return begin;
}

/// The same, in time logarithmic in its distance from `begin`.
template <typename Predicate>
ANYWHERE int64_t nearPartitionPoint(int64_t begin, int64_t end, Predicate isBefore) {
  int64_t stride = 1;
  for (; begin + stride <= end && isBefore(begin + stride - 1); stride *= 2)
    begin += stride;
  return partitionPoint(begin, lesser(begin + stride - 1, end), isBefore);
}

/// The index of each entry along one axis.
struct Column {
  /// If it is compressed, the indices ascend, and these are the `extent` + 1 offsets of their runs.
  IdSpan ids;
  int64_t extent;
  bool isCompressed = false;
};

/// Calls `body(entry, index)` for the entries [begin, end), of which there is at least one.
template <typename Body>
ANYWHERE void visit(Column column, int64_t begin, int64_t end, Body body) {
  if (!column.isCompressed)
    return withIds(column.ids, [&](const auto *ids) {
      for (int64_t entry = begin; entry < end; ++entry)
        body(entry, int64_t{ids[entry]});
    });
  int64_t entry = begin;
  auto hasEnded = [&](int64_t row) { return load(column.ids, row + 1) <= entry; };
  for (int64_t row = partitionPoint(0, column.extent, hasEnded);;
       row = nearPartitionPoint(row + 1, column.extent, hasEnded)) {
    for (int64_t stop = lesser(end, load(column.ids, row + 1)); entry < stop; ++entry)
      body(entry, row);
    if (entry == end)
      return;
  }
}

} // namespace edgewise::runtime

#endif
