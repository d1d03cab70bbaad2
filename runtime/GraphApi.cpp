#include "Graph.h"
#include "Status.h"
#include "Transfer.h"

using namespace edgewise;
using namespace edgewise::runtime;

static void noteUse(const ew_graph &, Processor &) {}
static void noteUse(const ew_graph &graph, cuda::Queue &queue) {
  graph.deviceState().noteUse(queue);
}

static OwnedGraph createGraph(const cuda::Settings &settings, int threads, const DLTensor &sources,
                              const DLTensor &destinations, int64_t numSources,
                              int64_t numDestinations) {
  checkEnds(sources, destinations);
  return onDevice(deviceOf(sources), settings, threads, [&](auto &processor) {
    OwnedGraph graph = makeGraph(processor, sources, destinations, numSources, numDestinations);
    noteUse(*graph, processor);
    return graph;
  });
}

/// The view points into `ids`.
static DLTensor viewOf(const IdSpan &ids, DLDevice device) {
  return viewVector(ids.data, device, ids.bits, ids.count);
}

ew_status ew_graph_create_in(ew_context *context, const DLTensor *sources,
                             const DLTensor *destinations, int64_t numSources,
                             int64_t numDestinations, ew_graph **out) {
  return toStatus([&] {
    requireNonNull(sources, "sources");
    requireNonNull(destinations, "destinations");
    requireNonNull(out, "out");
    *out = createGraph(settingsOf(context), threadsOf(context), *sources, *destinations, numSources,
                       numDestinations)
               .release();
  });
}

ew_status ew_graph_create(const DLTensor *sources, const DLTensor *destinations, int64_t numSources,
                          int64_t numDestinations, ew_graph **out) {
  return ew_graph_create_in(nullptr, sources, destinations, numSources, numDestinations, out);
}

ew_status ew_graph_copy(ew_context *context, const ew_graph *graph, DLDevice device,
                        ew_graph **out) {
  return toStatus([&] {
    requireNonNull(graph, "graph");
    requireNonNull(out, "out");
    DLDevice origin = graph->device(), target = checkTarget(device);
    cuda::Settings settings = settingsOf(context);
    OwnedTensor sources = copyTensor(viewOf(graph->nodes(Source), origin), target, settings);
    OwnedTensor destinations =
        copyTensor(viewOf(graph->nodes(Destination), origin), target, settings);
    *out = createGraph(settingsAtTarget(settings, origin, target), threadsOf(context),
                       sources->dl_tensor, destinations->dl_tensor, graph->numNodes(Source),
                       graph->numNodes(Destination))
               .release();
  });
}

DLDevice ew_graph_device(const ew_graph *graph) { return graph ? graph->device() : cpuDevice; }

int64_t ew_graph_num_sources(const ew_graph *graph) { return graph ? graph->numNodes(Source) : 0; }

int64_t ew_graph_num_destinations(const ew_graph *graph) {
  return graph ? graph->numNodes(Destination) : 0;
}

int64_t ew_graph_num_edges(const ew_graph *graph) { return graph ? graph->numEdges() : 0; }

ew_status ew_graph_compress_in(ew_context *context, const ew_graph *graph, ew_format format,
                               DLTensor *offsets, DLTensor *neighbors, DLTensor *edgeIds) {
  return toStatus([&] {
    requireNonNull(graph, "graph");
    if (format != EW_FORMAT_CSR && format != EW_FORMAT_CSC)
      fail(EW_INVALID_ARGUMENT, "expected EW_FORMAT_CSR or EW_FORMAT_CSC, got ", int(format));
    DLDevice device = graph->device();
    const Compressed *arrays =
        onDevice(device, settingsOf(context), threadsOf(context), [&](auto &processor) {
          noteUse(*graph, processor);
          return &graph->compressedBy(processor, format == EW_FORMAT_CSR ? Source : Destination);
        });
    if (offsets)
      *offsets = viewVector(arrays->offsets.data(), device, 64, arrays->numOffsets);
    if (neighbors)
      *neighbors = viewOf(arrays->neighbors, device);
    if (edgeIds)
      *edgeIds = viewOf(arrays->edgeIds, device);
  });
}

ew_status ew_graph_compress(const ew_graph *graph, ew_format format, DLTensor *offsets,
                            DLTensor *neighbors, DLTensor *edgeIds) {
  return ew_graph_compress_in(nullptr, graph, format, offsets, neighbors, edgeIds);
}

void ew_graph_release(ew_graph *graph) { delete graph; }
