#include "Selection.h"

#include "Ids.h"

namespace edgewise::runtime {

static IdArray edgesAt(Processor &processor, const ew_graph &graph, End end, IdSpan nodes) {
  requireIdsBelow(processor, nodes, graph.numNodes(end), nameOf(end));
  return processor.edgesOfRows(graph.compressedBy(processor, end), nodes);
}

static IdArray edgesNamed(Processor &processor, const ew_graph &graph, IdSpan ids) {
  requireIdsBelow(processor, ids, graph.numEdges(), "edge");
  IdArray edges = allocateIds(processor, ids.bits, ids.count);
  processor.copy(edges.data, ids.data, ids.bytes());
  return edges;
}

static IdArray edgesJoining(Processor &processor, const ew_graph &graph, IdSpan sources,
                            IdSpan destinations) {
  requireIdsBelow(processor, sources, graph.numNodes(Source), nameOf(Source));
  requireIdsBelow(processor, destinations, graph.numNodes(Destination), nameOf(Destination));
  IdArray edges = allocateIds(processor, sources.bits, sources.count);
  if (int64_t bad = processor.findPairs(graph, sources, destinations, edges); bad < edges.count)
    fail(EW_INVALID_ARGUMENT, "the pair (", readId(processor, sources, bad), ", ",
         readId(processor, destinations, bad), ") at position ", bad, " is not an edge");
  return edges;
}

static IdArray findEdges(Processor &processor, const ew_graph &graph, int64_t how, IdSpan first,
                         IdSpan second) {
  switch (how) {
  case EW_SELECT_IN_EDGES:
    return edgesAt(processor, graph, Destination, first);
  case EW_SELECT_OUT_EDGES:
    return edgesAt(processor, graph, Source, first);
  case EW_SELECT_EDGE_IDS:
    return edgesNamed(processor, graph, first);
  case EW_SELECT_PAIRS:
    return edgesJoining(processor, graph, first, second);
  default:
    fail(EW_BAD_MODULE, "the module asked for the unknown graph derivation ", how);
  }
}

OwnedGraph selectEdges(Processor &processor, const ew_graph &parent, int64_t how, const void *first,
                       const void *second, int64_t count) {
  processor.requireUncaptured("select edges, whose number and checks depend on data,");
  auto given = [&](const void *ids) {
    return IdSpan{const_cast<void *>(ids), parent.idBits(), count};
  };
  IdArray selected = findEdges(processor, parent, how, given(first), given(second));
  requireCountFits(parent.idBits(), selected.count, "selected edges");

  EdgeList edges{parent.device(), parent.numEdges()};
  edges.origins = processor.sortPairs(selected, parent.numEdges(), {}).keys;
  for (End end : {Source, Destination}) {
    edges.numNodes[end] = parent.numNodes(end);
    edges.ends[end] = gatherIds(processor, parent.nodes(end), edges.origins);
  }
  return std::make_unique<ew_graph>(std::move(edges));
}

} // namespace edgewise::runtime
