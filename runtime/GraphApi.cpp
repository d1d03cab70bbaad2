#include "Graph.h"
#include "Status.h"
#include "Tensor.h"

using namespace edgewise::runtime;

ew_status ew_graph_create(const DLTensor *sources, const DLTensor *destinations, int64_t numSources,
                          int64_t numDestinations, ew_graph **out) {
  return toStatus([&] {
    requireNonNull(sources, "sources");
    requireNonNull(destinations, "destinations");
    requireNonNull(out, "out");
    *out = makeGraph(*sources, *destinations, numSources, numDestinations).release();
  });
}

int64_t ew_graph_num_sources(const ew_graph *graph) { return graph ? graph->numNodes(Source) : 0; }

int64_t ew_graph_num_destinations(const ew_graph *graph) {
  return graph ? graph->numNodes(Destination) : 0;
}

int64_t ew_graph_num_edges(const ew_graph *graph) { return graph ? graph->numEdges() : 0; }

static void writeView(DLTensor *out, const Buffer &array, int64_t bits, const int64_t &length) {
  static constexpr int64_t stride = 1;
  if (out)
    *out = {array.data(),
            {kDLCPU, 0},
            1,
            integerType(bits),
            const_cast<int64_t *>(&length),
            const_cast<int64_t *>(&stride),
            0};
}

ew_status ew_graph_compress(const ew_graph *graph, ew_format format, DLTensor *offsets,
                            DLTensor *neighbors, DLTensor *edgeIds) {
  return toStatus([&] {
    requireNonNull(graph, "graph");
    if (format != EW_FORMAT_CSR && format != EW_FORMAT_CSC)
      fail(EW_INVALID_ARGUMENT, "expected EW_FORMAT_CSR or EW_FORMAT_CSC, got ", int(format));
    const Compressed &arrays = graph->compressedBy(format == EW_FORMAT_CSR ? Source : Destination);
    writeView(offsets, arrays.offsets, 64, arrays.numOffsets);
    writeView(neighbors, arrays.neighbors, graph->idBits(), arrays.numEdges);
    writeView(edgeIds, arrays.edgeIds, graph->idBits(), arrays.numEdges);
  });
}

void ew_graph_release(ew_graph *graph) { delete graph; }
