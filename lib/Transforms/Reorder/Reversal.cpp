// A sweep of the reversed graph meets the edges in another order, so it could read what a sweep of
// the graph computed only from memory. It computes those values again instead, from the nodes.
#include "lib/Transforms/Reorder/Reorderer.h"

#include "lib/Dense/Ties.h"

namespace edgewise {
namespace {

bool isReverseOf(Value reverse, Value graph) {
  auto op = reverse.getDefiningOp<graph::ReverseOp>();
  return op && op.getGraph() == graph;
}

/// `graph` may be null.
bool areOpposite(Value graph, Value reverse) {
  return graph && (isReverseOf(reverse, graph) || isReverseOf(graph, reverse));
}

graph::Key turned(graph::Key key) {
  if (key == graph::Key::Source)
    return graph::Key::Destination;
  return key == graph::Key::Destination ? graph::Key::Source : key;
}

/// The other direction cannot know a place in a mailbox.
bool mustBeStored(Value value, EdgeGraphs &edgeGraphs) {
  auto edges = value.getDefiningOp<graph::EdgesOp>();
  return edges ? edges.getKey() == graph::Key::Position : isFragileComparison(value, edgeGraphs);
}

} // namespace

Value Reorderer::onReverse(Value value, Value reverse) {
  Value graph = edgeGraphs.of(value);
  if (!hasRows(value) || graph == reverse)
    return value;
  if (Value known = rebuilt.lookup(value))
    return known;
  OpBuilder &builder = dense.builder;
  Location loc = value.getLoc();
  Value result;
  if (!areOpposite(graph, reverse) || mustBeStored(value, edgeGraphs)) {
    result = graph::GatherOp::create(builder, loc, reverse, graph::Key::Edge, value);
  } else if (auto edges = value.getDefiningOp<graph::EdgesOp>()) {
    result = graph::EdgesOp::create(builder, loc, reverse, turned(edges.getKey()));
  } else if (auto gather = value.getDefiningOp<graph::GatherOp>()) {
    result = gather.getKey() == graph::Key::Edge
                 ? onReverse(gather.getInput(), reverse)
                 : graph::GatherOp::create(builder, loc, reverse, turned(gather.getKey()),
                                           gather.getInput());
  } else {
    DenseOp op = *DenseOp::match(value);
    auto inputs =
        llvm::map_to_vector(op.tensors(), [&](Value input) { return onReverse(input, reverse); });
    result = DenseBuilder(builder, loc).rebuild(op, inputs);
  }
  return rebuilt[value] = result;
}

Value Reorderer::recomputeOnReverse(Value value) {
  auto gather = value.getDefiningOp<graph::GatherOp>();
  if (!gather || gather.getKey() != graph::Key::Edge || mustBeStored(gather.getInput(), edgeGraphs))
    return {};
  Value graph = edgeGraphs.of(gather.getInput()), reverse = gather.getGraph();
  if (!areOpposite(graph, reverse))
    return {};
  remark("recomputed an edge value of width " + Twine(widthOf(value)) +
         " on the reversed graph, instead of storing it");
  return onReverse(gather.getInput(), reverse);
}

} // namespace edgewise
