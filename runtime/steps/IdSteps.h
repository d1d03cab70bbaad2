// Steps with an item for each id or entry.
#ifndef EDGEWISE_RUNTIME_STEPS_IDSTEPS_H
#define EDGEWISE_RUNTIME_STEPS_IDSTEPS_H

#include "Step.h"

namespace edgewise::runtime {

/// Writes `first`, `first + stride` and so on.
struct NumberIds {
  IdSpan ids;
  int64_t first = 0, stride = 1;

  ANYWHERE void operator()(int64_t begin, int64_t end) const {
    withIds(ids, [&](auto *to) {
      for (int64_t place = begin; place < end; ++place)
        to[place] = first + place * stride;
    });
  }
};

struct CopyIndices {
  IdSpan to;
  Column from;

  ANYWHERE void operator()(int64_t begin, int64_t end) const {
    withIds(to, [&](auto *ids) {
      visit(from, begin, end, [&](int64_t entry, int64_t index) { ids[entry] = index; });
    });
  }
};

struct GatherIds {
  IdSpan to, table, places;

  ANYWHERE void operator()(int64_t begin, int64_t end) const {
    for (int64_t place = begin; place < end; ++place)
      store(to, place, load(table, load(places, place)));
  }
};

/// Lowers `*first` to the position of each id outside [0, limit).
struct FindOutside {
  IdSpan ids;
  int64_t limit;
  uint64_t *first;

  ANYWHERE void operator()(int64_t begin, int64_t end) const {
    withIds(ids, [&]<typename Id>(const Id *all) {
      // Sign bits alone, in a loop without an exit, vectorise on any CPU.
      Id last = sizeof(Id) == 4 ? lesser(limit - 1, INT32_MAX) : limit - 1, signs = 0;
      for (int64_t place = begin; place < end; ++place)
        signs |= all[place] | Id(uint64_t(last) - uint64_t(all[place]));
      for (int64_t place = begin; signs < 0 && place < end; ++place)
        if (all[place] < 0 || all[place] > last)
          return lowerAtomically(first, place);
    });
  }
};

/// Clears `*areEqual` unless the two have the same ids.
struct FindDifference {
  IdSpan left, right;
  uint64_t *areEqual;

  ANYWHERE void operator()(int64_t begin, int64_t end) const {
    int64_t changes = 0;
    withIds(left, [&](const auto *ids) {
      visit({right, 0}, begin, end, [&](int64_t place, int64_t id) { changes |= ids[place] ^ id; });
    });
    if (changes != 0)
      lowerAtomically(areEqual, 0);
  }
};

/// Lowers `*complement` to that of each id that is not negative, plus 1.
struct FindExtent {
  IdSpan ids;
  uint64_t *complement;

  ANYWHERE void operator()(int64_t begin, int64_t end) const {
    int64_t largest = -1;
    visit({ids, 0}, begin, end,
          [&](int64_t, int64_t id) { largest = id > largest ? id : largest; });
    lowerAtomically(complement, ~(uint64_t(largest) + 1));
  }
};

/// Makes `column` the innermost axis of each row-major place. A negative place stays.
struct AddAxis {
  int64_t *places;
  Column column;

  ANYWHERE void operator()(int64_t begin, int64_t end) const {
    visit(column, begin, end, [&](int64_t entry, int64_t index) {
      places[entry] = places[entry] < 0 ? -1 : places[entry] * column.extent + index;
    });
  }
};

/// Takes the innermost axis off each row-major place.
struct SplitAxis {
  IdSpan indices, places;
  int64_t extent;

  ANYWHERE void operator()(int64_t begin, int64_t end) const {
    for (int64_t entry = begin; entry < end; ++entry) {
      uint64_t place = load(places, entry);
      store(indices, entry, int64_t(place % extent));
      store(places, entry, int64_t(place / extent));
    }
  }
};

/// Narrows each wanted entry's range of sorted entries to those with its index. It starts at -1 if
/// there are none.
struct NarrowRanges {
  Column sorted, wanted;
  int64_t *begins, *ends;

  ANYWHERE void operator()(int64_t begin, int64_t end) const {
    visit(wanted, begin, end, [&](int64_t entry, int64_t index) {
      int64_t low = begins[entry], high = ends[entry];
      if (low < 0)
        return;
      if (sorted.isCompressed) {
        low = load(sorted.ids, index);
        high = load(sorted.ids, index + 1);
      } else {
        low = partitionPoint(low, high, [&](int64_t at) { return load(sorted.ids, at) < index; });
        high = nearPartitionPoint(low, high,
                                  [&](int64_t at) { return load(sorted.ids, at) == index; });
      }
      begins[entry] = low < high ? low : -1;
      ends[entry] = high;
    });
  }
};

} // namespace edgewise::runtime

#endif
