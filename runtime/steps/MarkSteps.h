// Steps that mark entries, one bit each, and then list them: count, scan and fill.
#ifndef EDGEWISE_RUNTIME_STEPS_MARKSTEPS_H
#define EDGEWISE_RUNTIME_STEPS_MARKSTEPS_H

#include "Step.h"

namespace edgewise::runtime {

/// Unless it says otherwise, a step here has an item for each word of marks.
constexpr int64_t marksInWord = 64;

/// A bit for each place in [0, count) where `holds`.
template <typename Predicate>
ANYWHERE uint64_t bitsWhere(int64_t count, Predicate holds) {
  uint64_t bits = 0;
  for (int64_t place = 0; place < count; ++place)
    bits |= uint64_t{holds(place)} << place;
  return bits;
}

/// Adds a mark for the first entry, and for each whose index differs from the one before it. If an
/// index falls where no earlier column has made a mark, it clears `*ascends` and gives up.
struct MarkChanges {
  uint64_t *marks;
  Column column;
  int64_t entries;
  uint64_t *ascends;

  ANYWHERE void markOffsets(int64_t begin, int64_t end) const {
    int64_t start = begin * marksInWord, stop = lesser(end * marksInWord, entries);
    auto isBefore = [&](int64_t row) { return load(column.ids, row) < start; };
    for (int64_t row = partitionPoint(0, column.extent, isBefore);
         (start = load(column.ids, row)) < stop;
         row = nearPartitionPoint(row, column.extent, isBefore)) {
      marks[start / marksInWord] |= uint64_t{1} << start % marksInWord;
      ++start;
    }
  }

  ANYWHERE void operator()(int64_t begin, int64_t end) const {
    if (column.isCompressed)
      return markOffsets(begin, end);
    withIds(column.ids, [&](const auto *ids) {
      for (int64_t word = begin; word < end && loadAtomically(ascends); ++word) {
        int64_t skipped = word == 0, first = word * marksInWord + skipped;
        int64_t count = lesser(marksInWord - skipped, entries - first);
        const auto *before = ids + first - 1, *after = ids + first;
        uint64_t rises = bitsWhere(count, [&](int64_t at) { return after[at] > before[at]; });
        uint64_t falls = bitsWhere(count, [&](int64_t at) { return after[at] < before[at]; });
        if (falls << skipped & ~marks[word])
          lowerAtomically(ascends, 0);
        marks[word] |= rises << skipped | skipped;
      }
    });
  }
};

/// Marks each row of `width` elements that has one with any of the `significant` bits.
struct MarkNonzeros {
  uint64_t *marks;
  const void *elements;
  int64_t rows, width, elementBytes;
  uint64_t significant;

  template <typename Unit>
  ANYWHERE bool hasNonzero(const Unit *units, int64_t count) const {
    Unit bits = 0;
    for (int64_t place = 0; place < count; ++place)
      bits |= units[place];
    return bits & Unit(significant);
  }

  ANYWHERE void operator()(int64_t begin, int64_t end) const {
    withUnit(elementBytes, [&]<typename Unit>(Unit) {
      for (int64_t word = begin; word < end; ++word) {
        const Unit *units = static_cast<const Unit *>(elements) + word * marksInWord * width;
        int64_t count = lesser(marksInWord, rows - word * marksInWord);
        if (width > 1)
          marks[word] =
              bitsWhere(count, [&](int64_t row) { return hasNonzero(units + row * width, width); });
        else if (hasNonzero(units, count))
          marks[word] = bitsWhere(count, [&](int64_t row) { return hasNonzero(units + row, 1); });
        else
          marks[word] = 0;
      }
    });
  }
};

struct CountMarks {
  int64_t *counts;
  const uint64_t *marks;

  ANYWHERE void operator()(int64_t begin, int64_t end) const {
    for (int64_t word = begin; word < end; ++word)
      counts[word] = __builtin_popcountll(marks[word]);
  }
};

/// Writes the position of each mark. `before` are the scanned counts.
struct ListMarks {
  IdSpan positions;
  const uint64_t *marks;
  const int64_t *before;

  ANYWHERE void operator()(int64_t begin, int64_t end) const {
    int64_t next = before[begin];
    for (int64_t word = begin; word < end; ++word)
      for (uint64_t rest = marks[word]; rest != 0; rest &= rest - 1)
        store(positions, next++, word * marksInWord + __builtin_ctzll(rest));
  }
};

} // namespace edgewise::runtime

#endif
