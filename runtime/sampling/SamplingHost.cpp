#include "SamplingHost.h"

#include "Blocks.h"

namespace edgewise::runtime {

OwnedGraph sampleArrays(ew_context &context, const ew_graph &graph, const void *destinations,
                        int64_t count, int64_t fanout, bool replace, const void *weights,
                        int64_t weightBits, uint64_t seed, uint64_t stream) {
  int64_t numEdges = graph.numEdges();
  DLTensor seeds = viewVector(destinations, cpuDevice, graph.idBits(), count);
  DLTensor byEdge = viewVector(weights, cpuDevice, weightBits, numEdges);
  byEdge.dtype.code = weightBits == 8 ? kDLBool : kDLFloat;
  ew_sampling sampling{.size = sizeof(sampling),
                       .direction = EW_IN_EDGES,
                       .replace = replace,
                       .fanout = fanout,
                       .weights = weights ? &byEdge : nullptr,
                       .cumulative = nullptr,
                       .excluded = nullptr,
                       .exclude_first = false,
                       .seed = seed,
                       .stream = stream};
  return sampleBlock(context, &graph, &seeds, &sampling);
}

} // namespace edgewise::runtime
