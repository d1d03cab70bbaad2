#include "GraphState.h"

#include "../Graph.h"
#include "Queue.h"

#include <bit>

using namespace edgewise::runtime;

namespace edgewise::cuda {

/// Fewer rows than this are cut, into at most twice as many segments, which bounds the records.
constexpr int64_t maxCutRows = 1 << 16;

GraphState::~GraphState() {
  if (Device *device = deviceToAwait)
    device->afterQueuedWork([] {});
}

void GraphState::noteUse(const Queue &queue) const {
  Event first = nullptr;
  if (!queue.isCaptured() && !firstMark.compare_exchange_strong(first, queue.mark()) &&
      first != queue.mark())
    deviceToAwait = &queue.gpu();
}

static Pieces cutRows(Queue &queue, const ew_graph &graph, int64_t longestRow) {
  Pieces pieces;
  pieces.longestRow = longestRow;
  if (graph.numEdges() <= longestRow)
    return pieces;
  queue.requireUncaptured("find a graph's long rows, which the first call on it does,");
  int64_t numRows = graph.numNodes(Destination);
  const auto *offsets = graph.compressedBy(queue, Destination).offsets.data<int64_t>();
  Buffer counts = queue.allocateWords(numRows + 1);
  CountPieces count{offsets, numRows, longestRow, counts.data<int64_t>()};
  queue.run(numRows, count);
  int64_t total = queue.scanToTotal(count.counts, numRows);
  if (total == 0)
    return pieces;
  pieces.numCutRows = total / CountPieces::oneRow;
  pieces.numSegments = total % CountPieces::oneRow;
  pieces.cutRows = queue.allocate(pieces.numCutRows * int64_t{sizeof(ew_piece)});
  pieces.segments = queue.allocate(pieces.numSegments * int64_t{sizeof(ew_piece)});
  queue.run(pieces.numSegments,
            WritePieces{count, pieces.numSegments, pieces.segments.data<ew_piece>(),
                        pieces.cutRows.data<ew_piece>()});
  queue.wait();
  return pieces;
}

const Pieces &GraphState::pieces(Queue &queue, const ew_graph &graph, int64_t segmentEdges) const {
  auto share = uint64_t(divideRoundingUp(graph.numEdges(), maxCutRows));
  int64_t longestRow = std::max(segmentEdges, int64_t(std::bit_ceil(share)));
  std::unique_lock lock(piecesMutex);
  const Lazy<Pieces> &kept = piecesByLength[longestRow];
  lock.unlock();
  return kept.get([&] { return cutRows(queue, graph, longestRow); });
}

} // namespace edgewise::cuda
