// Moves work that depends on one end of an edge between the edges and the nodes.
#include "lib/Transforms/Reorder/Reorderer.h"

namespace edgewise {

std::optional<End> Reorderer::endOf(Value value) {
  if (auto found = ends.find(value); found != ends.end())
    return found->second;
  std::optional<End> end;
  if (auto gather = value.getDefiningOp<graph::GatherOp>()) {
    if (gather.getKey() == graph::Key::Source || gather.getKey() == graph::Key::Destination)
      end = End{gather.getGraph(), gather.getKey()};
  } else if (isa_and_present<linalg::GenericOp, tensor::ConcatOp>(value.getDefiningOp())) {
    SmallVector<Value> inputs = llvm::filter_to_vector(inputsOf(value.getDefiningOp()), hasRows);
    if (!inputs.empty())
      end = endOf(inputs[0]);
    if (!llvm::all_of(inputs, [&](Value input) { return endOf(input) == end; }))
      end = std::nullopt;
  }
  return ends[value] = end;
}

Value Reorderer::onNodes(Value value) {
  if (!hasRows(value))
    return value;
  if (auto gather = value.getDefiningOp<graph::GatherOp>())
    return gather.getInput();
  if (Value known = rebuilt.lookup(value))
    return known;
  DenseOp op = *DenseOp::match(value);
  auto inputs = llvm::map_to_vector(op.tensors(), [&](Value input) { return onNodes(input); });
  Value moved = DenseBuilder(dense.builder, value.getLoc()).rebuild(op, inputs);
  return rebuilt[value] = moved;
}

bool Reorderer::isWorthMoving(Value value) {
  std::optional<DenseOp> op = DenseOp::match(value);
  if (!op || op->cost() == 0)
    return false;
  // A kernel computes its destinations' values as it goes, so they are never stored.
  if (endOf(value)->key == graph::Key::Destination)
    return true;

  if (op->reduces() || op->costPerElement() >= kExpensiveCost)
    return true;
  // Cheap work that widens its inputs would only make more to gather.
  if (llvm::none_of(op->tensors(), [&](Value input) {
        return hasRows(input) && widthOf(input) >= widthOf(value);
      }))
    return false;

  int64_t cost = 0, gatheredBytes = 0;
  SetVector<Value> cone;
  cone.insert(value);
  for (size_t next = 0; next < cone.size(); ++next) {
    if (std::optional<DenseOp> member = DenseOp::match(cone[next])) {
      cost += member->cost();
      cone.insert_range(llvm::make_filter_range(member->tensors(), hasRows));
    } else {
      gatheredBytes += rowBytes(cone[next]);
    }
    // A mask is narrow, but the values that it is about are gathered beside it.
    bool narrows = gatheredBytes >= 2 * rowBytes(value) && !elementOf(value).isInteger(1);
    if (cost >= kExpensiveCost * widthOf(value) || narrows)
      return true;
  }
  return false;
}

/// Whether a user stays on the edges.
bool Reorderer::leavesItsEnd(Value value) {
  if (auto found = leaves.find(value); found != leaves.end())
    return found->second;
  bool leavesIt = llvm::any_of(value.getUsers(), [&](Operation *user) {
    if (user->getNumResults() != 1 || isa<graph::GatherOp>(user))
      return true;
    Value result = user->getResult(0);
    return endOf(result) != endOf(value) || (!isWorthMoving(result) && leavesItsEnd(result));
  });
  return leaves[value] = leavesIt;
}

Value Reorderer::moveToNodes(Value value) {
  std::optional<End> end = endOf(value);
  if (!end || !isWorthMoving(value) || !leavesItsEnd(value))
    return {};
  remark("moved " + DenseOp::match(value)->describe() + " from the edges to the " +
         (end->key == graph::Key::Source ? "source" : "destination") + " nodes");
  return graph::GatherOp::create(dense.builder, dense.loc, end->graph, end->key, onNodes(value));
}

Value Reorderer::moveToEdges(Value value) {
  auto gather = value.getDefiningOp<graph::GatherOp>();
  std::optional<DenseOp> op = gather ? DenseOp::match(gather.getInput()) : std::nullopt;
  if (!op || edgeGraphs.of(op->result) || llvm::none_of(op->tensors(), hasRows))
    return {};
  // A view costs nothing where it is read. Work on edge data is the same on either side of its
  // gather, but only inside does its result stay out of memory.
  bool isView = op->kind != DenseOp::Kind::Concat && op->cost() == 0;
  if (!isView && (gather.getKey() != graph::Key::Edge || !op->result.hasOneUse()))
    return {};
  auto inputs = llvm::map_to_vector(op->tensors(), [&](Value input) -> Value {
    if (!hasRows(input))
      return input;
    return graph::GatherOp::create(dense.builder, dense.loc, gather.getGraph(), gather.getKey(),
                                   input);
  });
  return DenseBuilder(dense.builder, op->result.getLoc()).rebuild(*op, inputs);
}

} // namespace edgewise
