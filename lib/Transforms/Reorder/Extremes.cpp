// Moves work that keeps the order of the messages past their maximum or minimum.
#include "lib/Transforms/Reorder/Reorderer.h"

namespace edgewise {
namespace {

/// For a ReLU, `x <= c ? c : x` or `x > c ? x : c`, the operand that is `x`. A NaN must stay one,
/// and `c` itself must give the constant, so that messages which tie there have no gradient to
/// share.
std::optional<unsigned> matchRelu(const DenseOp &op) {
  auto test = op.applies<arith::SelectOp>() ? DenseOp::matchMap<arith::CmpFOp>(op.inputs[0].tensor)
                                            : std::nullopt;
  if (!test)
    return std::nullopt;
  arith::CmpFPredicate predicate = cast<arith::CmpFOp>(test->scalar.getOwner()).getPredicate();
  if (predicate != arith::CmpFPredicate::UGT && predicate != arith::CmpFPredicate::OLE)
    return std::nullopt;
  unsigned kept = predicate == arith::CmpFPredicate::UGT ? 1 : 2;
  Access x = test->inputs[0].through(op.inputs[0].map);
  TypedAttr bound = splatOf(test->inputs[1].tensor);
  bool isRelu = bound && bound == splatOf(op.inputs[3 - kept].tensor) &&
                x.tensor == op.inputs[kept].tensor && x.map == op.inputs[kept].map;
  return isRelu ? std::optional(kept) : std::nullopt;
}

} // namespace

Value Reorderer::movePastExtreme(Value value) {
  auto reduce = value.getDefiningOp<graph::ReduceOp>();
  if (!reduce ||
      !llvm::is_contained({Combiner::maximumf, Combiner::minimumf}, reduce.getCombiner()))
    return {};
  Value graph = reduce.getGraph();
  std::optional<DenseOp> op = DenseOp::match(reduce.getInput());
  if (!op || !op->result.hasOneUse() || endOf(op->result))
    return {};
  auto isShift = [&](unsigned operand) {
    Value tensor = op->inputs[operand].tensor;
    return !hasRows(tensor) || isAt(tensor, graph, graph::Key::Destination);
  };
  std::optional<unsigned> moving = matchRelu(*op);
  if (op->applies<arith::AddFOp, arith::SubFOp>() && isShift(1))
    moving = 0;
  else if (op->applies<arith::AddFOp>() && isShift(0))
    moving = 1;
  if (!moving || edgeGraphs.of(op->inputs[*moving].tensor) != graph)
    return {};

  SmallVector<Access> inputs = op->inputs;
  Access &extreme = inputs[*moving];
  extreme.tensor = graph::ReduceOp::create(dense.builder, dense.loc, reduce.getCombiner(), graph,
                                           extreme.tensor, reduce.getFirst());
  if (op->applies<arith::SelectOp>()) {
    DenseOp test = *DenseOp::match(inputs[0].tensor);
    inputs[0].tensor = dense.rebuild(test, {extreme.tensor, test.inputs[1].tensor});
  } else {
    inputs[1 - *moving] = onNodes(inputs[1 - *moving]);
  }
  remark("moved " + op->describe() + " past the " +
         (reduce.getCombiner() == Combiner::maximumf ? "maximum" : "minimum"));
  unsigned rank = op->shape.size();
  Value moved = dense.map(op->shape, *op, inputs);
  return dense.map<arith::SelectOp>(
      op->shape, {Access::scalar(dense.hasInEdges(graph), rank), Access::whole(moved),
                  dense.constant(identityOf(reduce.getCombiner(), elementOf(value)), rank)});
}

} // namespace edgewise
