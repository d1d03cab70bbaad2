// An immutable edge list, and everything that is built from it on demand and kept.
#ifndef EDGEWISE_RUNTIME_GRAPH_H
#define EDGEWISE_RUNTIME_GRAPH_H

#include "Lazy.h"
#include "Partition.h"
#include "Processor.h"
#include "cuda/GraphState.h"

#include <array>

namespace edgewise::runtime {

/// Checked edges. A graph and its reverse share one list.
struct EdgeList {
  DLDevice device;
  int64_t numOriginEdges;
  std::array<int64_t, 2> numNodes{};
  std::array<IdArray, 2> ends{};
  /// Empty unless the edges were selected from another graph.
  IdArray origins{};
  /// Each source's id in that graph. Empty unless the nodes were numbered afresh, as in a block.
  IdArray sourceOrigins{};
};

using OwnedGraph = std::unique_ptr<ew_graph>;
using SharedGraph = std::shared_ptr<const ew_graph>;

/// A row of some table for each edge.
struct TableRows {
  IdArray ids;
  int64_t tableLength;
};

/// The distinct pairs of an edge's source and origin.
struct OriginPairs {
  /// An edge from source to origin for each pair, ordered by origin.
  OwnedGraph distinct;
  /// The graph, with each edge's pair as its origin.
  OwnedGraph numbered;
};

/// Fails unless these are two vectors of ids, alike in length, dtype and device.
void checkEnds(const DLTensor &sources, const DLTensor &destinations);
/// Copies two such vectors, which are on the processor's device, and checks the ids.
OwnedGraph makeGraph(Processor &processor, const DLTensor &sources, const DLTensor &destinations,
                     int64_t numSources, int64_t numDestinations);
/// A loop for each of these unchecked ids, on a table's rows.
OwnedGraph makeGraphOfRows(Processor &processor, IdSpan ids, int64_t tableLength);

/// What a graph keeps is finished before anyone sees it, so that any stream may read it.
template <typename Value, typename Build>
const Value &buildOnce(Processor &processor, const Lazy<Value> &kept, Build build) {
  return kept.get([&] {
    processor.requireUncaptured("convert a graph, which the first call on it does,");
    Value value = build();
    processor.wait();
    return value;
  });
}

} // namespace edgewise::runtime

/// A method that may build something takes the processor of the graph's device.
struct ew_graph {
  using Compressed = edgewise::runtime::Compressed;
  using EdgeList = edgewise::runtime::EdgeList;
  using End = edgewise::runtime::End;
  using IdArray = edgewise::runtime::IdArray;
  using Partition = edgewise::runtime::Partition;
  using Processor = edgewise::runtime::Processor;

  explicit ew_graph(EdgeList edges);
  /// For edges whose CSC is at hand.
  ew_graph(EdgeList edges, Compressed byDestination);

  static void *operator new(size_t bytes) { return edgewise::runtime::Heap::allocate(bytes); }
  static void operator delete(void *graph) { edgewise::runtime::Heap::free(graph); }

  DLDevice device() const { return storage->edges.device; }
  int64_t idBits() const { return storage->edges.ends[0].bits; }
  int64_t numEdges() const { return storage->edges.ends[0].count; }
  int64_t numOriginEdges() const {
    return tableRows ? tableRows->tableLength : storage->edges.numOriginEdges;
  }
  int64_t numNodes(End end) const { return storage->edges.numNodes[stored(end)]; }
  /// That end of each edge, by edge id.
  const IdArray &nodes(End end) const { return storage->edges.ends[stored(end)]; }

  const IdArray &origins(Processor &processor) const;
  /// The ids of that end's nodes: 0, 1, 2 and so on.
  const IdArray &nodeIds(Processor &processor, End end) const;
  /// Each source's id in the graph that this one was sampled from, or else its own.
  const IdArray &sourceOrigins(Processor &processor) const;
  const Compressed &compressedBy(Processor &processor, End end) const;
  /// The edge ids ordered by destination, then source, then id. The CSC offsets apply.
  const IdArray &edgeIdsByPair(Processor &processor) const;
  const ew_graph &reversed() const;
  const ew_graph &withSelfLoops(Processor &processor) const;
  /// The same edges, with these unchecked rows of a table as their origins. The last few are kept,
  /// and found again by their ids.
  edgewise::runtime::SharedGraph withOrigins(Processor &processor, edgewise::runtime::IdSpan ids,
                                             int64_t tableLength) const;
  /// The same edges, with their destinations and their origins swapped.
  const ew_graph &byOrigin(Processor &processor) const;
  const edgewise::runtime::OriginPairs &originPairs(Processor &processor) const;

  /// For launches on the CPU, and on a GPU.
  const Partition &partition(edgewise::runtime::BlockSizes sizes) const;
  const edgewise::cuda::GraphState &deviceState() const { return onGpu; }

private:
  template <typename Value>
  using Lazy = edgewise::runtime::Lazy<Value>;

  struct Storage {
    explicit Storage(EdgeList edges) : edges(std::move(edges)) {}
    EdgeList edges;
    std::array<Lazy<Compressed>, 2> compressed;
    Lazy<IdArray> identity;
    std::array<Lazy<IdArray>, 2> nodeIds;
  };
  using SharedRows = std::shared_ptr<const edgewise::runtime::TableRows>;

  ew_graph(std::shared_ptr<const Storage> storage, bool swapsEnds, SharedRows tableRows)
      : storage(std::move(storage)), swapsEnds(swapsEnds), tableRows(std::move(tableRows)) {}
  edgewise::runtime::OwnedGraph viewWith(edgewise::runtime::TableRows rows) const;
  End stored(End end) const { return swapsEnds ? opposite(end) : end; }

  std::shared_ptr<const Storage> storage;
  bool swapsEnds = false;
  /// If set, these are the origins.
  SharedRows tableRows;
  Lazy<IdArray> pairOrder;
  Lazy<edgewise::runtime::OwnedGraph> reverse, selfLooped, groupedByOrigin;
  Lazy<edgewise::runtime::OriginPairs> pairsWithOrigins;
  mutable edgewise::runtime::ForkSafeMutex viewsMutex;
  /// Those of `withOrigins`, the latest first.
  mutable edgewise::runtime::Vector<edgewise::runtime::SharedGraph> views;
  mutable edgewise::runtime::ForkSafeMutex partitionsMutex;
  mutable edgewise::runtime::Map<edgewise::runtime::BlockSizes, Partition> partitions;
  /// Last, so that it waits for kernels before anything else is freed.
  edgewise::cuda::GraphState onGpu;
};

#endif
