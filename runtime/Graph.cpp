#include "Graph.h"

#include "Ids.h"
#include "Tensor.h"

#include <numeric>

using namespace edgewise::runtime;

static void checkIdVector(const DLTensor &ids, Label label) {
  checkTensor(ids, label);
  if (!sameDtype(ids.dtype, integerType(32)) && !sameDtype(ids.dtype, integerType(64)))
    fail(EW_WRONG_TYPE, label, ": expected dtype int32 or int64, got ", describe(ids.dtype));
  if (ids.ndim != 1)
    fail(EW_INVALID_ARGUMENT, label, ": expected a vector, got shape ", describe(shapeOf(ids)));
}

OwnedGraph edgewise::runtime::makeGraph(const DLTensor &sources, const DLTensor &destinations,
                                        int64_t numSources, int64_t numDestinations) {
  checkIdVector(sources, {"sources"});
  checkIdVector(destinations, {"destinations"});
  if (!sameDtype(sources.dtype, destinations.dtype))
    fail(EW_WRONG_TYPE, "sources and destinations must have one dtype, got ",
         describe(sources.dtype), " and ", describe(destinations.dtype));
  if (sources.shape[0] != destinations.shape[0])
    fail(EW_INVALID_ARGUMENT, "sources and destinations must have one length, got ",
         sources.shape[0], " and ", destinations.shape[0]);

  EdgeList edges;
  edges.idBits = sources.dtype.bits;
  edges.numEdges = edges.numOriginEdges = sources.shape[0];
  edges.numNodes = {numSources, numDestinations};
  requireCountFits(edges.idBits, numSources, "sources");
  requireCountFits(edges.idBits, numDestinations, "destinations");
  requireCountFits(edges.idBits, edges.numEdges, "edges");
  for (End end : {Source, Destination}) {
    // The copy is what gets checked, since the caller's array may still change.
    Buffer &ids = edges.ends[end] = allocateIds(edges.idBits, edges.numEdges);
    copyToDense(end == Source ? sources : destinations, ids.data());
    withIdType(edges.idBits, [&]<typename Id>(Id) {
      requireIdsBelow<Id>({ids.data<Id>(), size_t(edges.numEdges)}, edges.numNodes[end],
                          nameOf(end));
    });
  }
  return std::make_unique<ew_graph>(std::move(edges));
}

/// A stable counting sort of the edges by `end`.
template <typename Id>
static Compressed compress(const ew_graph &graph, End end) {
  int64_t numRows = graph.numNodes(end), numEdges = graph.numEdges();
  Compressed result{Buffer(multiplySizes(addSizes(numRows, 2), sizeof(int64_t))),
                    allocateIds(graph.idBits(), numEdges), allocateIds(graph.idBits(), numEdges),
                    numRows + 1, numEdges};
  const Id *rows = graph.nodes(end).data<Id>(), *others = graph.nodes(opposite(end)).data<Id>();
  Id *neighbors = result.neighbors.data<Id>(), *edgeIds = result.edgeIds.data<Id>();

  // A row's cursor sits one place after its offset, so it ends as the offset of the next row.
  auto *offsets = result.offsets.data<int64_t>();
  int64_t *cursors = offsets + 1, *degrees = offsets + 2;
  std::fill_n(offsets, numRows + 2, 0);
  for (int64_t edge = 0; edge < numEdges; ++edge)
    ++degrees[rows[edge]];
  std::partial_sum(degrees, degrees + numRows, degrees);
  for (int64_t edge = 0; edge < numEdges; ++edge) {
    int64_t position = cursors[rows[edge]]++;
    neighbors[position] = others[edge];
    edgeIds[position] = Id(edge);
  }
  return result;
}

ew_graph::ew_graph(EdgeList edges) : storage(std::make_shared<Storage>(std::move(edges))) {}

const Buffer &ew_graph::origins() const {
  if (storage->edges.origins.data())
    return storage->edges.origins;
  return storage->identity.get([&] {
    Buffer ids = allocateIds(idBits(), numEdges());
    withIdType(idBits(), [&]<typename Id>(Id zero) {
      std::iota(ids.data<Id>(), ids.data<Id>() + numEdges(), zero);
    });
    return ids;
  });
}

const Compressed &ew_graph::compressedBy(End end) const {
  return storage->compressed[stored(end)].get([&] {
    return withIdType(idBits(), [&]<typename Id>(Id) { return compress<Id>(*this, end); });
  });
}

const Buffer &ew_graph::edgeIdsByPair() const {
  return pairOrder.get([&] {
    const auto *offsets = compressedBy(Destination).offsets.data<int64_t>();
    std::vector<int64_t> cursors(offsets, offsets + numNodes(Destination));
    const Compressed &bySource = compressedBy(Source);
    Buffer ids = allocateIds(idBits(), numEdges());
    withIdType(idBits(), [&]<typename Id>(Id) {
      const Id *destinations = bySource.neighbors.data<Id>(), *edges = bySource.edgeIds.data<Id>();
      for (int64_t position = 0, count = numEdges(); position < count; ++position)
        ids.data<Id>()[cursors[destinations[position]]++] = edges[position];
    });
    return ids;
  });
}

const Partition &ew_graph::partition(BlockSizes sizes) const {
  const Compressed &csc = compressedBy(Destination);
  std::span<const int64_t> offsets(csc.offsets.data<int64_t>(), csc.numOffsets);
  std::scoped_lock lock(partitionsMutex);
  return partitions.try_emplace(sizes, offsets, sizes).first->second;
}

const ew_graph &ew_graph::reversed() const {
  return *reverse.get([&] { return OwnedGraph(new ew_graph(storage, !swapsEnds)); });
}

const ew_graph &ew_graph::withSelfLoops() const {
  return *selfLooped.get([&] {
    int64_t numLoops = numNodes(Source);
    if (numLoops != numNodes(Destination))
      fail(EW_INVALID_ARGUMENT, "self loops need as many sources as destinations, got ", numLoops,
           " and ", numNodes(Destination));
    EdgeList edges;
    edges.idBits = idBits();
    edges.numEdges = edges.numOriginEdges = addSizes(numEdges(), numLoops);
    edges.numNodes = {numLoops, numLoops};
    requireCountFits(idBits(), edges.numEdges, "edges, self loops included");
    for (End end : {Source, Destination}) {
      edges.ends[end] = allocateIds(idBits(), edges.numEdges);
      withIdType(idBits(), [&]<typename Id>(Id zero) {
        Id *loops = std::copy_n(nodes(end).data<Id>(), numEdges(), edges.ends[end].data<Id>());
        std::iota(loops, loops + numLoops, zero);
      });
    }
    return std::make_unique<ew_graph>(std::move(edges));
  });
}
