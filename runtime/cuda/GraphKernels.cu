// Kernels over compressed rows. A thread finds its place by binary search, so none walks a long
// row.
#include "Warp.cuh"

namespace edgewise::cuda {

KERNEL(MeasureRows) {
  int64_t index = threadIndex();
  if (index >= job.sortedRows.count)
    return;
  int64_t row = load(job.sortedRows, index);
  bool repeats = index > 0 && load(job.sortedRows, index - 1) == row;
  job.lengths[index] = repeats ? 0 : job.offsets[row + 1] - job.offsets[row];
}

KERNEL(JoinRows) {
  int64_t index = threadIndex();
  if (index >= job.to.count)
    return;
  const MeasureRows &rows = job.scanned;
  const int64_t *starts = rows.lengths;
  int64_t owner = partitionPoint(0, rows.sortedRows.count,
                                 [&](int64_t place) { return starts[place + 1] <= index; });
  int64_t place = rows.offsets[load(rows.sortedRows, owner)] + index - starts[owner];
  store(job.to, index, load(job.entries, place));
}

KERNEL(FindPairs) {
  int64_t index = threadIndex();
  if (index >= job.to.count)
    return;
  int64_t source = load(job.sources, index), destination = load(job.destinations, index);
  auto sourceAt = [&](int64_t place) { return load(job.sourceOf, load(job.byPair, place)); };
  int64_t end = job.offsets[destination + 1];
  int64_t found = partitionPoint(job.offsets[destination], end,
                                 [&](int64_t place) { return sourceAt(place) < source; });
  if (found == end || sourceAt(found) != source)
    lowerAtomically(job.firstMissing, index);
  else
    store(job.to, index, load(job.byPair, found));
}

KERNEL(CountPieces) {
  int64_t row = threadIndex();
  if (row >= job.numRows)
    return;
  int64_t length = job.offsets[row + 1] - job.offsets[row];
  job.counts[row] =
      length > job.longestRow ? CountPieces::oneRow + (length - 1) / job.longestRow + 1 : 0;
}

KERNEL(WritePieces) {
  int64_t segment = threadIndex();
  if (segment >= job.numSegments)
    return;
  const CountPieces &rows = job.scanned;
  auto segmentsBefore = [&](int64_t row) { return rows.counts[row] & (CountPieces::oneRow - 1); };
  int64_t row = partitionPoint(0, rows.numRows,
                               [&](int64_t place) { return segmentsBefore(place + 1) <= segment; });
  int64_t first = segmentsBefore(row), rowEnd = rows.offsets[row + 1];
  int64_t begin = rows.offsets[row] + (segment - first) * rows.longestRow;
  int64_t end = begin + rows.longestRow < rowEnd ? begin + rows.longestRow : rowEnd;
  job.segments[segment] = {row, begin, end, first};
  if (segment == first)
    job.cutRows[rows.counts[row] / CountPieces::oneRow] = {row, first, segmentsBefore(row + 1),
                                                           first};
}

} // namespace edgewise::cuda
