// Steps over the offsets of compressed rows. A batch of matrices has `rows` + 1 offsets for each.
#ifndef EDGEWISE_RUNTIME_STEPS_OFFSETSTEPS_H
#define EDGEWISE_RUNTIME_STEPS_OFFSETSTEPS_H

#include "Step.h"

namespace edgewise::runtime {

/// Each row's offset becomes the number of indices below it.
struct FindOffsets {
  IdSpan offsets, ascending;

  ANYWHERE void operator()(int64_t begin, int64_t end) const {
    int64_t row = begin;
    auto isBelow = [&](int64_t entry) { return load(ascending, entry) < row; };
    int64_t offset = partitionPoint(0, ascending.count, isBelow);
    for (; row < end; ++row)
      store(offsets, row, offset = nearPartitionPoint(offset, ascending.count, isBelow));
  }
};

/// Lowers `*first` to the position of each offset that starts a matrix and is not 0, that is below
/// the one before it, or that is above `entries`.
struct FindBadOffset {
  IdSpan offsets;
  int64_t rows, entries;
  uint64_t *first;

  ANYWHERE void operator()(int64_t begin, int64_t end) const {
    for (int64_t place = begin, row = begin % (rows + 1); place < end; ++place) {
      int64_t offset = load(offsets, place);
      if (row == 0 ? offset != 0 : offset < load(offsets, place - 1) || offset > entries)
        return lowerAtomically(first, place);
      row = row == rows ? 0 : row + 1;
    }
  }
};

/// An item for each matrix.
struct CountEntries {
  int64_t *counts;
  IdSpan offsets;
  int64_t rows;

  ANYWHERE void operator()(int64_t begin, int64_t end) const {
    for (int64_t matrix = begin; matrix < end; ++matrix)
      counts[matrix] = load(offsets, matrix * (rows + 1) + rows);
  }
};

/// The offsets of the one matrix that has all the rows. `starts` are the scanned counts.
struct StackMatrices {
  int64_t *stacked;
  IdSpan offsets;
  int64_t rows;
  const int64_t *starts;

  ANYWHERE void operator()(int64_t begin, int64_t end) const {
    for (int64_t row = begin; row < end; ++row) {
      int64_t matrix = row / rows;
      stacked[row] = starts[matrix] + (row % rows == 0 ? 0 : load(offsets, row + matrix));
    }
  }
};

struct UnstackMatrices {
  IdSpan offsets;
  const int64_t *stacked;
  int64_t rows;

  ANYWHERE void operator()(int64_t begin, int64_t end) const {
    for (int64_t place = begin; place < end; ++place) {
      int64_t matrix = place / (rows + 1);
      store(offsets, place, stacked[place - matrix] - stacked[matrix * rows]);
    }
  }
};

} // namespace edgewise::runtime

#endif
