// The runtime's own CUDA kernels. Each takes one of these structs, whose name it has.
#ifndef EDGEWISE_RUNTIME_CUDA_KERNELS_H
#define EDGEWISE_RUNTIME_CUDA_KERNELS_H

#include "../steps/Steps.h"
#include "edgewise/module_abi.h"

namespace edgewise::cuda {

using runtime::IdSpan;

constexpr int blockThreads = 256;
/// Scans and sorts give each warp a tile of this many consecutive items.
constexpr int tileItems = 1024;
constexpr int maxDigitBits = 8;

// ArrayKernels.cu

struct StoreWord {
  uint64_t *to;
  uint64_t value;
};

/// A thread for each unit of 1, 2, 4, 8 or 16 bytes. Axes are innermost first; steps are in bytes.
struct CopyStrided {
  static constexpr int maxRank = 6;
  char *to;
  const char *from;
  int64_t units, unitBytes, rank;
  int64_t sizes[maxRank], steps[maxRank];
};

/// One level of a pairwise sum: a thread for each element of each group of `fan` arrays. The arrays
/// are `step` elements apart, and the sums `fan` times as far.
struct SumArrays {
  static constexpr int fan = 32;
  void *to;
  const void *from;
  int64_t bits, elements, arrays, step;
};

// SortKernels.cu

struct SumTiles {
  const int64_t *values;
  int64_t count;
  int64_t *sums;
};

/// `before` has the sum of the values before each tile, or is null for a single tile.
struct ScanTiles {
  int64_t *values;
  int64_t count;
  const int64_t *before;
};

/// `counts` is a matrix of digits by tiles, so its scan says where each tile's keys go.
struct CountDigits {
  IdSpan keys;
  int64_t shift, digitBits;
  int64_t *counts;
};

/// Without `values`, the keys' positions stand for them. Without `toValues`, only keys move.
struct MoveByDigit {
  CountDigits scanned;
  IdSpan values, toKeys, toValues;
};

// GraphKernels.cu

/// The length of each of the rows, or 0 for a repeat.
struct MeasureRows {
  IdSpan sortedRows;
  const int64_t *offsets;
  int64_t *lengths;
};

/// Concatenates the rows' entries, once their lengths have been scanned.
struct JoinRows {
  MeasureRows scanned;
  IdSpan entries, to;
};

/// Lowers `*firstMissing` to the position of each pair that is no edge.
struct FindPairs {
  IdSpan sources, destinations, to;
  const int64_t *offsets;
  IdSpan byPair, sourceOf;
  uint64_t *firstMissing;
};

/// A row that is cut counts 1 in the high half of its word, and its segments in the low half.
struct CountPieces {
  static constexpr int64_t oneRow = int64_t{1} << 32;
  const int64_t *offsets;
  int64_t numRows, longestRow;
  int64_t *counts;
};

/// A thread for each segment.
struct WritePieces {
  CountPieces scanned;
  int64_t numSegments;
  ew_piece *segments, *cutRows;
};

// StepKernels.cu

template <typename Step>
struct StepLaunch {
  Step step;
  int64_t items;
};

#define EDGEWISE_KERNELS(KERNEL)                                                                   \
  KERNEL(StoreWord)                                                                                \
  KERNEL(CopyStrided)                                                                              \
  KERNEL(SumArrays)                                                                                \
  KERNEL(SumTiles)                                                                                 \
  KERNEL(ScanTiles)                                                                                \
  KERNEL(CountDigits)                                                                              \
  KERNEL(MoveByDigit)                                                                              \
  KERNEL(MeasureRows)                                                                              \
  KERNEL(JoinRows)                                                                                 \
  KERNEL(FindPairs)                                                                                \
  KERNEL(CountPieces)                                                                              \
  KERNEL(WritePieces)

#define EDGEWISE_NAME(Kernel)                                                                      \
  inline const char *symbolOf(const Kernel &) { return "edgewise" #Kernel; }
EDGEWISE_KERNELS(EDGEWISE_NAME)
#undef EDGEWISE_NAME
#define EDGEWISE_NAME(Step)                                                                        \
  inline const char *symbolOf(const StepLaunch<runtime::Step> &) { return "edgewise" #Step; }
EDGEWISE_STEPS(EDGEWISE_NAME)
#undef EDGEWISE_NAME

} // namespace edgewise::cuda

#endif
