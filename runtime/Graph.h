// An immutable edge list, and everything that is built from it on demand and kept.
#ifndef EDGEWISE_RUNTIME_GRAPH_H
#define EDGEWISE_RUNTIME_GRAPH_H

#include "Lazy.h"
#include "Memory.h"
#include "Partition.h"
#include "edgewise/runtime.h"

#include <array>
#include <map>

namespace edgewise::runtime {

enum End { Source, Destination };
inline End opposite(End end) { return end == Source ? Destination : Source; }
inline const char *nameOf(End end) { return end == Source ? "source" : "destination"; }

/// The edges grouped by one end, each group by ascending id: CSR by source, CSC by destination.
struct Compressed {
  Buffer offsets, neighbors, edgeIds;
  /// For the DLPack views of the arrays to point at.
  int64_t numOffsets = 0, numEdges = 0;
};

/// Checked edges. A graph and its reverse share one list.
struct EdgeList {
  int64_t idBits = 0;
  int64_t numEdges = 0, numOriginEdges = 0;
  std::array<int64_t, 2> numNodes{};
  std::array<Buffer, 2> ends;
  /// Empty unless the edges were selected from another graph.
  Buffer origins;
};

using OwnedGraph = std::unique_ptr<ew_graph>;

/// Checks and copies two vectors of ids.
OwnedGraph makeGraph(const DLTensor &sources, const DLTensor &destinations, int64_t numSources,
                     int64_t numDestinations);

} // namespace edgewise::runtime

struct ew_graph {
  using Buffer = edgewise::runtime::Buffer;
  using Compressed = edgewise::runtime::Compressed;
  using EdgeList = edgewise::runtime::EdgeList;
  using End = edgewise::runtime::End;
  using Partition = edgewise::runtime::Partition;

  explicit ew_graph(EdgeList edges);

  int64_t idBits() const { return storage->edges.idBits; }
  int64_t numEdges() const { return storage->edges.numEdges; }
  int64_t numOriginEdges() const { return storage->edges.numOriginEdges; }
  int64_t numNodes(End end) const { return storage->edges.numNodes[stored(end)]; }
  /// That end of each edge, by edge id.
  const Buffer &nodes(End end) const { return storage->edges.ends[stored(end)]; }

  const Buffer &origins() const;
  const Compressed &compressedBy(End end) const;
  /// The edge ids ordered by destination, then source, then id. The CSC offsets apply.
  const Buffer &edgeIdsByPair() const;
  const Partition &partition(edgewise::runtime::BlockSizes sizes) const;
  const ew_graph &reversed() const;
  const ew_graph &withSelfLoops() const;

private:
  template <typename Value>
  using Lazy = edgewise::runtime::Lazy<Value>;

  struct Storage {
    explicit Storage(EdgeList edges) : edges(std::move(edges)) {}
    EdgeList edges;
    std::array<Lazy<Compressed>, 2> compressed;
    Lazy<Buffer> identity;
  };

  ew_graph(std::shared_ptr<const Storage> storage, bool swapsEnds)
      : storage(std::move(storage)), swapsEnds(swapsEnds) {}
  End stored(End end) const { return swapsEnds ? opposite(end) : end; }

  std::shared_ptr<const Storage> storage;
  bool swapsEnds = false;
  Lazy<Buffer> pairOrder;
  Lazy<edgewise::runtime::OwnedGraph> reverse, selfLooped;
  mutable std::mutex partitionsMutex;
  mutable std::map<edgewise::runtime::BlockSizes, Partition> partitions;
};

#endif
