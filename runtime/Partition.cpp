#include "Partition.h"

#include "Memory.h"

#include <algorithm>

namespace edgewise::runtime {

Partition::Partition(std::span<const int64_t> offsets, BlockSizes sizes) {
  int64_t numRows = std::ssize(offsets) - 1;
  for (int64_t row = 0, rowEnd = 0; row < numRows; row = rowEnd) {
    rowEnd = row + 1;
    int64_t edgeBegin = offsets[row], degree = offsets[rowEnd] - edgeBegin;
    if (degree > sizes.segmentEdges) {
      int64_t cutRow = std::ssize(cutRows);
      cutRows.push_back({row, edgeBegin, offsets[rowEnd], std::ssize(segments),
                         divideRoundingUp(degree, sizes.segmentEdges)});
      for (int64_t edge = edgeBegin; edge < offsets[rowEnd]; edge += sizes.segmentEdges)
        segments.push_back({cutRow, edge, std::min(edge + sizes.segmentEdges, offsets[rowEnd])});
      edgesInSegments += degree;
      continue;
    }
    while (rowEnd < numRows && rowEnd - row < sizes.blockRows &&
           offsets[rowEnd + 1] - edgeBegin <= sizes.blockEdges)
      ++rowEnd;
    blocks.push_back({row, rowEnd, edgeBegin, offsets[rowEnd], rowsInBlocks + edgesInBlocks});
    rowsInBlocks += rowEnd - row;
    edgesInBlocks += offsets[rowEnd] - edgeBegin;
  }
}

} // namespace edgewise::runtime
