#include "lib/Dense/GraphViews.h"

namespace edgewise {
namespace {

using graph::Key;

constexpr std::array idKeys{Key::Source, Key::Destination, Key::Origin};

/// The graph that first had these ids, and its key for them.
std::pair<Value, Key> firstHolder(Value graph, Key key) {
  auto swapped = [&](Key one, Key other) { return key == one ? other : key == other ? one : key; };
  Operation *op = graph.getDefiningOp();
  if (isa_and_present<graph::ReverseOp>(op))
    return firstHolder(op->getOperand(0), swapped(Key::Source, Key::Destination));
  if (isa_and_present<graph::ByOriginOp>(op))
    return firstHolder(op->getOperand(0), swapped(Key::Destination, Key::Origin));
  if (isa_and_present<graph::WithOriginsOp, graph::NumberPairsOp>(op) && key != Key::Origin)
    return firstHolder(op->getOperand(0), key);
  return {graph, key};
}

} // namespace

bool haveSameEdges(Value graph, Value other) {
  return graph && other && firstHolder(graph, Key::Edge) == firstHolder(other, Key::Edge);
}

std::optional<Key> keyIn(Value other, Value graph, Key key) {
  if (key == Key::Edge)
    return key;
  for (Key candidate : idKeys)
    if (firstHolder(other, candidate) == firstHolder(graph, key))
      return candidate;
  return std::nullopt;
}

std::optional<Key> countOf(graph::ArrayKind kind) {
  switch (kind) {
  case graph::ArrayKind::CscOffsets:
    return std::nullopt;
  case graph::ArrayKind::SourceIds:
  case graph::ArrayKind::SourceOrigins:
    return Key::Source;
  case graph::ArrayKind::DestinationIds:
    return Key::Destination;
  default:
    return Key::Edge;
  }
}

std::optional<Lookup> Lookup::match(Value value) {
  auto stored = value.getDefiningOp<graph::InMemoryOp>();
  auto gather = stored ? stored.getInput().getDefiningOp<graph::GatherOp>() : nullptr;
  auto ids = gather ? gather.getGraph().getDefiningOp<graph::FromIdsOp>() : nullptr;
  if (!ids || gather.getKey() != Key::Destination)
    return std::nullopt;
  return Lookup{ids, gather.getInput()};
}

std::optional<unsigned> matrixInputOf(const DenseOp &op) {
  if (op.kind != DenseOp::Kind::Product)
    return std::nullopt;
  for (unsigned index : {0, 1}) {
    Value matrix = op.inputs[index].tensor, other = op.inputs[1 - index].tensor;
    int64_t vectors = sizeOf(op.shape) + widthOf(other);
    if (hasRows(matrix) == hasRows(op.result) &&
        widthOf(matrix) >= std::max(kMinMatrixElements, 2 * vectors))
      return index;
  }
  return std::nullopt;
}

} // namespace edgewise
