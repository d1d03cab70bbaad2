// Look-ups of a graph's edges, on a GPU.
#include "../Graph.h"
#include "../Ids.h"
#include "../steps/Run.h"

using namespace edgewise::runtime;

namespace edgewise::cuda {

IdArray Queue::edgesOfRows(const Compressed &format, IdSpan rows) {
  IdArray sortedRows = sortPairs(rows, format.numOffsets - 1, {}).keys;
  Buffer lengths = allocateWords(rows.count + 1);
  MeasureRows measure{sortedRows, format.offsets.data<int64_t>(), lengths.data<int64_t>()};
  run(rows.count, measure);
  IdArray edges = allocateIds(*this, rows.bits, scanToTotal(measure.lengths, rows.count));
  run(edges.count, JoinRows{measure, format.edgeIds, edges});
  return edges;
}

int64_t Queue::findPairs(const ew_graph &graph, IdSpan sources, IdSpan destinations, IdSpan edges) {
  const auto *offsets = graph.compressedBy(*this, Destination).offsets.data<int64_t>();
  IdSpan byPair = graph.edgeIdsByPair(*this);
  return int64_t(leastReported(*this, edges.count, [&](uint64_t *first) {
    run(edges.count,
        FindPairs{sources, destinations, edges, offsets, byPair, graph.nodes(Source), first});
  }));
}

} // namespace edgewise::cuda
