// A sweep of the reversed graph, or of the edges by origin, meets the edges in another order. It
// could read what a sweep of the graph computed only from memory, and computes those values again
// instead, from the nodes.
#include "lib/Transforms/Reorder/Reorderer.h"

#include "lib/Dense/GraphViews.h"
#include "lib/Dense/Ties.h"

namespace edgewise {
namespace {

bool isReverseOf(Value reverse, Value graph) {
  auto op = reverse.getDefiningOp<graph::ReverseOp>();
  return op && op.getGraph() == graph;
}

bool areOpposite(Value graph, Value reverse) {
  return isReverseOf(reverse, graph) || isReverseOf(graph, reverse);
}

/// For a value that a graph's edges read or are, its key.
std::optional<graph::Key> keyOf(Value value) {
  if (auto gather = value.getDefiningOp<graph::GatherOp>())
    return gather.getKey();
  auto edges = value.getDefiningOp<graph::EdgesOp>();
  return edges ? std::optional(edges.getKey()) : std::nullopt;
}

} // namespace

/// Another order cannot know a place in a mailbox, and would fetch a type's matrix for each edge.
bool Reorderer::mustBeStored(Value value) {
  std::optional<DenseOp> op = DenseOp::match(value);
  return op ? matrixOfSegment(*op) || isFragileComparison(value, edgeGraphs)
            : keyOf(value) == graph::Key::Position;
}

bool Reorderer::canRecompute(Value value, Value view) {
  auto isRebuilt = [&](Value input) {
    return haveSameEdges(edgeGraphs.of(input), view) && !mustBeStored(input);
  };
  auto continues = [&](Value input) {
    return isRebuilt(input) && keyOf(input).value_or(graph::Key::Edge) == graph::Key::Edge;
  };
  return isRebuilt(value) && llvm::all_of(coneOf(value, continues), [&](Value input) {
           return !keyOf(input) || !isRebuilt(input) ||
                  keyIn(view, edgeGraphs.of(input), *keyOf(input));
         });
}

Value Reorderer::onView(Value value, Value view) {
  Value graph = edgeGraphs.of(value);
  if (!hasRows(value) || graph == view)
    return value;
  if (Value known = rebuilt.lookup(value))
    return known;
  OpBuilder &builder = dense.builder;
  Location loc = value.getLoc();
  std::optional<graph::Key> key = keyOf(value);
  auto gather = value.getDefiningOp<graph::GatherOp>();
  Value result;
  if (!haveSameEdges(graph, view) || mustBeStored(value) || (key && !keyIn(view, graph, *key))) {
    result = graph::GatherOp::create(builder, loc, view, graph::Key::Edge, value);
  } else if (gather && key == graph::Key::Edge) {
    Value input = gather.getInput();
    result = canRecompute(input, view) ? onView(input, view)
                                       : graph::GatherOp::create(builder, loc, view, *key, input);
  } else if (gather) {
    result =
        graph::GatherOp::create(builder, loc, view, *keyIn(view, graph, *key), gather.getInput());
  } else if (key) {
    result = graph::EdgesOp::create(builder, loc, view, *keyIn(view, graph, *key));
  } else {
    DenseOp op = *DenseOp::match(value);
    auto inputs =
        llvm::map_to_vector(op.tensors(), [&](Value input) { return onView(input, view); });
    result = DenseBuilder(builder, loc).rebuild(op, inputs);
  }
  return rebuilt[value] = result;
}

Value Reorderer::recomputeOnView(Value value) {
  auto gather = value.getDefiningOp<graph::GatherOp>();
  if (!gather || gather.getKey() != graph::Key::Edge)
    return {};
  Value graph = edgeGraphs.of(gather.getInput()), view = gather.getGraph();
  if (graph == view || !canRecompute(gather.getInput(), view))
    return {};
  remark("recomputed an edge value of width " + Twine(widthOf(value)) +
         (areOpposite(graph, view) ? " on the reversed graph" : " in another order of the edges") +
         ", instead of storing it");
  return onView(gather.getInput(), view);
}

/// As for the weights of a weighted sum, whose gradient needs the rows that the sum for the
/// sources' gradient gathers anyway.
Value Reorderer::moveResultToReverse(Value value) {
  auto isReduced = [](Value graph) {
    return llvm::any_of(graph.getUsers(), llvm::IsaPred<graph::ReduceOp>);
  };
  Value graph = edgeGraphs.of(value);
  if (!graph || !llvm::all_of(value.getUsers(), llvm::IsaPred<func::ReturnOp>) || isReduced(graph))
    return {};
  Value reverse;
  int64_t savedBytes = 0, addedBytes = 0;
  for (Value input : coneOf(value, [&](Value input) { return edgeGraphs.of(input) == graph; })) {
    if (edgeGraphs.of(input) != graph)
      continue;
    if (mustBeStored(input))
      return {};
    auto gather = input.getDefiningOp<graph::GatherOp>();
    if (!gather)
      continue;
    if (gather.getKey() == graph::Key::Source) {
      savedBytes += rowBytes(input);
      continue;
    }
    auto twin = llvm::find_if(gather.getInput().getUsers(), [&](Operation *user) {
      auto other = dyn_cast<graph::GatherOp>(user);
      return other && areOpposite(graph, other.getGraph()) && isReduced(other.getGraph()) &&
             other.getKey() == keyIn(other.getGraph(), graph, gather.getKey());
    });
    if (twin == gather.getInput().user_end())
      addedBytes += rowBytes(input);
    else
      reverse = cast<graph::GatherOp>(*twin).getGraph();
  }
  // Out of order, each row of the result costs a cache line.
  constexpr int64_t kLineBytes = 64;
  if (!reverse || savedBytes < addedBytes + std::max(rowBytes(value), kLineBytes))
    return {};
  remark("computed an edge result on the reversed graph, whose sweep gathers its rows anyway");
  dense.builder.setInsertionPoint(value.getParentBlock()->getTerminator());
  return onView(value, reverse);
}

} // namespace edgewise
