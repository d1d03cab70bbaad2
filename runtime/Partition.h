// How a graph's rows become kernel calls. The thread count has no part in it, which is why results
// are the same bits for any number of threads.
#ifndef EDGEWISE_RUNTIME_PARTITION_H
#define EDGEWISE_RUNTIME_PARTITION_H

#include "Heap.h"

#include <compare>
#include <cstdint>
#include <span>

namespace edgewise::runtime {

struct BlockSizes {
  int64_t blockRows, blockEdges, segmentEdges;
  auto operator<=>(const BlockSizes &) const = default;
};

struct Partition {
  /// Consecutive whole rows.
  struct Block {
    int64_t rowBegin, rowEnd, edgeBegin, edgeEnd;
    /// The rows and edges of all earlier blocks.
    int64_t workBefore;
  };
  struct CutRow {
    int64_t row, edgeBegin, edgeEnd, firstSegment, numSegments;
  };
  struct Segment {
    int64_t cutRow, edgeBegin, edgeEnd;
  };

  Partition(std::span<const int64_t> offsets, BlockSizes sizes);

  Vector<Block> blocks;
  Vector<CutRow> cutRows;
  Vector<Segment> segments;
  int64_t rowsInBlocks = 0, edgesInBlocks = 0, edgesInSegments = 0;
};

} // namespace edgewise::runtime

#endif
