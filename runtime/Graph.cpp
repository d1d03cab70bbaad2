#include "Graph.h"

#include "Ids.h"
#include "Tensor.h"
#include "sparse/Sort.h"

using namespace edgewise::runtime;

static void checkIdVector(const DLTensor &ids, Label label) {
  checkTensor(ids, label);
  if (!sameDtype(ids.dtype, integerType(32)) && !sameDtype(ids.dtype, integerType(64)))
    fail(EW_WRONG_TYPE, label, ": expected dtype int32 or int64, got ", describe(ids.dtype));
  if (ids.ndim != 1)
    fail(EW_INVALID_ARGUMENT, label, ": expected a vector, got shape ", describe(shapeOf(ids)));
}

void edgewise::runtime::checkEnds(const DLTensor &sources, const DLTensor &destinations) {
  checkIdVector(sources, {"sources"});
  checkIdVector(destinations, {"destinations"});
  if (!sameDtype(sources.dtype, destinations.dtype))
    fail(EW_WRONG_TYPE, "sources and destinations must have one dtype, got ",
         describe(sources.dtype), " and ", describe(destinations.dtype));
  if (sources.shape[0] != destinations.shape[0])
    fail(EW_INVALID_ARGUMENT, "sources and destinations must have one length, got ",
         sources.shape[0], " and ", destinations.shape[0]);
  if (!sameDevice(deviceOf(sources), deviceOf(destinations)))
    fail(EW_INVALID_ARGUMENT, "sources and destinations must be on one device, got ",
         describe(deviceOf(sources)), " and ", describe(deviceOf(destinations)));
}

OwnedGraph edgewise::runtime::makeGraph(Processor &processor, const DLTensor &sources,
                                        const DLTensor &destinations, int64_t numSources,
                                        int64_t numDestinations) {
  int64_t bits = sources.dtype.bits, numEdges = sources.shape[0];
  requireCountFits(bits, numSources, "sources");
  requireCountFits(bits, numDestinations, "destinations");
  requireCountFits(bits, numEdges, "edges");
  processor.requireUncaptured("make a graph, whose ids must be checked,");
  EdgeList edges{processor.device(), numEdges, {numSources, numDestinations}};
  for (End end : {Source, Destination}) {
    // The copy is what gets checked, since the caller's array may still change.
    IdArray &ids = edges.ends[end] = allocateIds(processor, bits, numEdges);
    processor.copyToDense(end == Source ? sources : destinations, ids.data);
    requireIdsBelow(processor, ids, edges.numNodes[end], nameOf(end));
  }
  processor.wait();
  return std::make_unique<ew_graph>(std::move(edges));
}

ew_graph::ew_graph(EdgeList edges) : storage(makeShared<Storage>(std::move(edges))) {}

ew_graph::ew_graph(EdgeList edges, Compressed byDestination) : ew_graph(std::move(edges)) {
  storage->compressed[Destination].get([&] { return std::move(byDestination); });
}

static const IdArray &numberOnce(Processor &processor, const Lazy<IdArray> &kept, int64_t bits,
                                 int64_t count) {
  return buildOnce(processor, kept, [&] {
    IdArray ids = allocateIds(processor, bits, count);
    numberIds(processor, ids);
    return ids;
  });
}

const IdArray &ew_graph::origins(Processor &processor) const {
  if (tableRows)
    return tableRows->ids;
  if (storage->edges.origins.data)
    return storage->edges.origins;
  return numberOnce(processor, storage->identity, idBits(), numEdges());
}

const IdArray &ew_graph::nodeIds(Processor &processor, End end) const {
  return numberOnce(processor, storage->nodeIds[stored(end)], idBits(), numNodes(end));
}

const IdArray &ew_graph::sourceOrigins(Processor &processor) const {
  // A block's destinations are its first sources, so its reverse has the same list.
  const IdArray &ids = storage->edges.sourceOrigins;
  return ids.data ? ids : nodeIds(processor, Source);
}

const Compressed &ew_graph::compressedBy(Processor &processor, End end) const {
  return buildOnce(processor, storage->compressed[stored(end)], [&] {
    int64_t numOffsets = addSizes(numNodes(end), 1);
    Compressed format{processor.allocateWords(numOffsets), numOffsets,
                      allocateIds(processor, idBits(), numEdges()),
                      allocateIds(processor, idBits(), numEdges())};
    Column rows{nodes(end), numNodes(end)}, others{nodes(opposite(end)), numNodes(opposite(end))};
    Column offsets{{format.offsets.data(), 64, numOffsets}, rows.extent, true};
    sortEntries(
        processor, {numEdges(), {rows, others}, Values::positions(idBits())}, 1,
        {numEdges(), {offsets, {format.neighbors, others.extent}}, Values::of(format.edgeIds)});
    return format;
  });
}

const IdArray &ew_graph::edgeIdsByPair(Processor &processor) const {
  return buildOnce(processor, pairOrder, [&] {
    const Compressed &bySource = compressedBy(processor, Source);
    return processor.sortPairs(bySource.neighbors, numNodes(Destination), bySource.edgeIds).values;
  });
}

const Partition &ew_graph::partition(BlockSizes sizes) const {
  const Compressed &csc = compressedBy(cpu(), Destination);
  std::span<const int64_t> offsets(csc.offsets.data<int64_t>(), csc.numOffsets);
  std::scoped_lock lock(partitionsMutex);
  return partitions.try_emplace(sizes, offsets, sizes).first->second;
}

const ew_graph &ew_graph::reversed() const {
  return *reverse.get([&] { return OwnedGraph(new ew_graph(storage, !swapsEnds, tableRows)); });
}

const ew_graph &ew_graph::withSelfLoops(Processor &processor) const {
  return *buildOnce(processor, selfLooped, [&] {
    int64_t numLoops = numNodes(Source);
    if (numLoops != numNodes(Destination))
      fail(EW_INVALID_ARGUMENT, "self loops need as many sources as destinations, got ", numLoops,
           " and ", numNodes(Destination));
    int64_t count = addSizes(numEdges(), numLoops);
    requireCountFits(idBits(), count, "edges, self loops included");
    EdgeList edges{device(), count, {numLoops, numLoops}};
    for (End end : {Source, Destination}) {
      IdArray &ids = edges.ends[end] = allocateIds(processor, idBits(), count);
      processor.copy(ids.data, nodes(end).data, nodes(end).bytes());
      numberIds(processor, ids.from(numEdges()));
    }
    return std::make_unique<ew_graph>(std::move(edges));
  });
}
