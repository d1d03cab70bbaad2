// A sample's edges as the arrays of a graph.
#ifndef EDGEWISE_RUNTIME_SAMPLING_SAMPLEDEDGES_H
#define EDGEWISE_RUNTIME_SAMPLING_SAMPLEDEDGES_H

#include "Numbering.h"
#include "Sample.h"

namespace edgewise::runtime {

/// Room for the ends and the origins of that many of the graph's edges.
EdgeList allocateEdges(Recycler &recycler, const ew_graph &graph, int64_t count);

/// A graph with all of its parent's nodes.
OwnedGraph makeFrontier(Task &task, const Sample &sample);

/// A block's edges, until all the sources of their type are known.
struct Draft {
  EdgeList edges;
  /// Without offsets if the edges are not in the order of their destinations.
  Compressed byDestination;
};

/// Samples, and numbers the neighbours. The seeds' numbers are their positions.
Draft draftSample(Task &task, Numbering &sources);

} // namespace edgewise::runtime

#endif
