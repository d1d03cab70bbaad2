// Steps that mark entries, one bit each, and then list them: count, scan and fill.
#ifndef EDGEWISE_RUNTIME_STEPS_MARKSTEPS_H
#define EDGEWISE_RUNTIME_STEPS_MARKSTEPS_H

#include "Step.h"

namespace edgewise::runtime {

/// Unless it says otherwise, a step here has an item for each word of marks.
constexpr int64_t marksInWord = 64;

/// Adds a mark for the first entry, and for each whose index differs from the one before it. If an
/// index falls where no earlier column has made a mark, it clears `*ascends` and gives up.
struct MarkChanges {
  uint64_t *marks;
  Column column;
  int64_t entries;
  uint64_t *ascends;

  ANYWHERE void operator()(int64_t begin, int64_t end) const {
    for (int64_t word = begin; word < end && loadAtomically(ascends); ++word) {
      int64_t first = word * marksInWord, last = lesser(first + marksInWord, entries);
      int64_t previous = -1;
      uint64_t changes = 0, falls = 0;
      // The visit starts one entry early, whose own bit is shifted out.
      visit(column, first - (word > 0), last, [&](int64_t, int64_t index) {
        changes = changes >> 1 | uint64_t{index != previous} << 63;
        falls = falls >> 1 | uint64_t{index < previous} << 63;
        previous = index;
      });
      int64_t unused = first + marksInWord - last;
      if (falls >> unused & ~marks[word])
        lowerAtomically(ascends, 0);
      marks[word] |= changes >> unused;
    }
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
        uint64_t found = 0;
        if (width > 1) {
          for (int64_t row = count; row-- > 0;)
            found = found << 1 | hasNonzero(units + row * width, width);
        } else if (hasNonzero(units, count)) {
          for (int64_t row = count; row-- > 0;)
            found = found << 1 | hasNonzero(units + row, 1);
        }
        marks[word] = found;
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
