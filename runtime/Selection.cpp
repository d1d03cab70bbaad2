#include "Selection.h"

#include "Ids.h"

#include <numeric>
#include <vector>

namespace edgewise::runtime {

/// Sorts ids that are below `limit`, in linear time when there are many.
template <typename Id>
static void sortIds(std::vector<Id> &ids, int64_t limit) {
  constexpr int digitBits = 11;
  constexpr size_t radix = 1 << digitBits;
  if (std::ranges::is_sorted(ids))
    return;
  if (ids.size() < radix / 4) {
    std::ranges::sort(ids);
    return;
  }
  std::vector<Id> sorted(ids.size());
  for (int shift = 0; shift < 63 && (limit - 1) >> shift != 0; shift += digitBits) {
    auto digit = [&](Id id) { return size_t(id) >> shift & (radix - 1); };
    std::array<size_t, radix + 1> cursors{};
    for (Id id : ids)
      ++cursors[digit(id) + 1];
    std::partial_sum(cursors.begin(), cursors.end(), cursors.begin());
    for (Id id : ids)
      sorted[cursors[digit(id)]++] = id;
    ids.swap(sorted);
  }
}

template <typename Id>
static std::vector<Id> edgesAt(const ew_graph &graph, End end, std::span<const Id> nodes) {
  requireIdsBelow(nodes, graph.numNodes(end), nameOf(end));
  const Compressed &rows = graph.compressedBy(end);
  const auto *offsets = rows.offsets.data<int64_t>();
  const Id *edgeIds = rows.edgeIds.data<Id>();
  std::vector<bool> seen(graph.numNodes(end));
  std::vector<Id> edges;
  for (Id node : nodes) {
    if (!seen[node])
      edges.insert(edges.end(), edgeIds + offsets[node], edgeIds + offsets[node + 1]);
    seen[node] = true;
  }
  return edges;
}

template <typename Id>
static std::vector<Id> edgesJoining(const ew_graph &graph, std::span<const Id> sources,
                                    std::span<const Id> destinations) {
  requireIdsBelow(sources, graph.numNodes(Source), nameOf(Source));
  requireIdsBelow(destinations, graph.numNodes(Destination), nameOf(Destination));
  const auto *offsets = graph.compressedBy(Destination).offsets.data<int64_t>();
  const Id *byPair = graph.edgeIdsByPair().data<Id>(), *sourceOf = graph.nodes(Source).data<Id>();
  std::vector<Id> edges(sources.size());
  for (size_t position = 0; position < edges.size(); ++position) {
    Id source = sources[position], destination = destinations[position];
    std::span row(byPair + offsets[destination], byPair + offsets[destination + 1]);
    auto found = std::ranges::lower_bound(row, source, {}, [&](Id edge) { return sourceOf[edge]; });
    if (found == row.end() || sourceOf[*found] != source)
      fail(EW_INVALID_ARGUMENT, "the pair (", source, ", ", destination, ") at position ", position,
           " is not an edge");
    edges[position] = *found;
  }
  return edges;
}

template <typename Id>
static std::vector<Id> findEdges(const ew_graph &graph, int64_t how, const Id *first,
                                 const Id *second, size_t count) {
  switch (how) {
  case EW_SELECT_IN_EDGES:
    return edgesAt<Id>(graph, Destination, {first, count});
  case EW_SELECT_OUT_EDGES:
    return edgesAt<Id>(graph, Source, {first, count});
  case EW_SELECT_EDGE_IDS:
    requireIdsBelow<Id>({first, count}, graph.numEdges(), "edge");
    return {first, first + count};
  case EW_SELECT_PAIRS:
    return edgesJoining<Id>(graph, {first, count}, {second, count});
  default:
    fail(EW_BAD_MODULE, "the module asked for the unknown graph derivation ", how);
  }
}

OwnedGraph selectEdges(const ew_graph &parent, int64_t how, const void *first, const void *second,
                       int64_t count) {
  return withIdType(parent.idBits(), [&]<typename Id>(Id) {
    std::vector<Id> selected = findEdges(parent, how, static_cast<const Id *>(first),
                                         static_cast<const Id *>(second), count);
    requireCountFits(parent.idBits(), int64_t(selected.size()), "selected edges");
    sortIds(selected, parent.numEdges());

    EdgeList edges;
    edges.idBits = parent.idBits();
    edges.numEdges = int64_t(selected.size());
    edges.numOriginEdges = parent.numEdges();
    edges.origins = allocateIds(edges.idBits, edges.numEdges);
    std::ranges::copy(selected, edges.origins.data<Id>());
    for (End end : {Source, Destination}) {
      edges.numNodes[end] = parent.numNodes(end);
      edges.ends[end] = allocateIds(edges.idBits, edges.numEdges);
      const Id *nodes = parent.nodes(end).data<Id>();
      std::ranges::transform(selected, edges.ends[end].data<Id>(),
                             [&](Id edge) { return nodes[edge]; });
    }
    return std::make_unique<ew_graph>(std::move(edges));
  });
}

} // namespace edgewise::runtime
