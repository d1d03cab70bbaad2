// Each thread counts the indices in its share of the entries, and then moves them to their places.
#include "CountingSort.h"

#include "../Threads.h"

#include <array>
#include <cstring>
#include <utility>

namespace edgewise::runtime {
namespace {

/// The places of a block of entries are known before any is written, so they can be prefetched.
constexpr int64_t block = 1024, lookahead = 24;
using Places = std::array<uint32_t, block + lookahead>;

template <typename Unit>
void put(void *array, const Places &places, int64_t entry, Unit unit) {
  auto *bytes = static_cast<std::byte *>(array);
  __builtin_prefetch(bytes + places[entry + lookahead] * sizeof(Unit), 1);
  std::memcpy(bytes + places[entry] * sizeof(Unit), &unit, sizeof(Unit));
}

void moveBlock(const Entries &from, const Entries &to, int64_t first, int64_t last,
               const Places &places) {
  for (size_t axis = 1; axis < from.columns.size(); ++axis)
    withIds(to.columns[axis].ids, [&]<typename Id>(Id *ids) {
      visit(from.columns[axis], first, last, [&places, ids, first](int64_t entry, int64_t index) {
        put(ids, places, entry - first, Id(index));
      });
    });
  if (from.values.rowBytes == 0)
    return;
  withUnit(from.values.rowBytes, [&places, first, last, source = from.values.data,
                                  target = to.values.data]<typename Unit>(Unit) {
    for (int64_t entry = first; entry < last; ++entry) {
      auto unit = Unit(entry);
      if (source)
        std::memcpy(&unit, static_cast<std::byte *>(source) + entry * sizeof(Unit), sizeof(Unit));
      put(target, places, entry - first, unit);
    }
  });
}

} // namespace

bool suitsCountingSort(const CpuProcessor &processor, const Entries &from) {
  // Past this, the scattered writes miss the last cache.
  constexpr int64_t mostEntries = 1 << 21;
  return from.count > 0 && from.count <= mostEntries &&
         from.columns[0].extent <= 4 * from.count / processor.threadsFor(from.count);
}

void countingSort(CpuProcessor &processor, const Entries &from, const Entries &to) {
  Column keys = from.columns[0], sortedKeys = to.columns[0];
  int threads = processor.threadsFor(from.count);
  Buffer cursors(threads * keys.extent * sizeof(uint32_t));
  auto forShares = [&](auto body) {
    parallelFor(threads, threads, [&](int, int64_t begin, int64_t end) {
      for (int64_t share = begin; share < end; ++share)
        body(cursors.data<uint32_t>() + share * keys.extent, from.count * share / threads,
             from.count * (share + 1) / threads);
    });
  };
  forShares([&](uint32_t *counts, int64_t begin, int64_t end) {
    std::fill_n(counts, keys.extent, 0);
    visit(keys, begin, end, [counts](int64_t, int64_t key) { ++counts[key]; });
  });

  withIds(sortedKeys.ids, [&](auto *ids) {
    uint32_t next = 0;
    for (int64_t key = 0; key < keys.extent; ++key) {
      uint32_t start = next;
      for (int64_t share = 0; share < threads; ++share)
        next += std::exchange(cursors.data<uint32_t>()[share * keys.extent + key], next);
      if (sortedKeys.isCompressed)
        ids[key] = start;
      else
        std::fill(ids + start, ids + next, key);
    }
    if (sortedKeys.isCompressed)
      ids[keys.extent] = next;
  });

  forShares([&](uint32_t *own, int64_t begin, int64_t end) {
    Places places{};
    for (int64_t first = begin; first < end; first += block) {
      int64_t last = std::min(first + block, end);
      visit(keys, first, last, [&places, own, first](int64_t entry, int64_t key) {
        places[entry - first] = own[key]++;
      });
      moveBlock(from, to, first, last, places);
    }
  });
}

} // namespace edgewise::runtime
