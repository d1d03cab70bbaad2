// Moves linear work from one side of a sum over in-edges to the other.
#include "lib/Transforms/Reorder/Reorderer.h"

#include "lib/Dense/WeightedSum.h"

namespace edgewise {
namespace {

bool isWhole(const Access &access, ArrayRef<int64_t> shape) {
  return shapeOf(access.tensor) == shape && access.isInOrder(shape);
}

/// Whether the value comes from a reduction, which its edges would have to wait a sweep for.
bool needsSweep(Value value) {
  return llvm::any_of(coneOf(value),
                      [](Value input) { return input.getDefiningOp<graph::ReduceOp>(); });
}

/// The sum of other rows, under the same weights.
Value sumAlike(DenseBuilder &dense, const WeightedSum &sum, Value rows) {
  if (sum.weights)
    rows = dense.map<arith::MulFOp>(
        shapeOf(rows), {Access::whole(rows), Access::scalar(sum.weights, shapeOf(rows).size())});
  return graph::ReduceOp::create(dense.builder, dense.loc, Combiner::addf, sum.graph, rows);
}

} // namespace

Value Reorderer::moveReshapePastReduce(Value value) {
  auto reduce = value.getDefiningOp<graph::ReduceOp>();
  std::optional<DenseOp> op = reduce ? DenseOp::match(reduce.getInput()) : std::nullopt;
  if (!op || !op->isReshape())
    return {};
  Value reduced =
      graph::ReduceOp::create(dense.builder, dense.loc, reduce.getCombiner(), reduce.getGraph(),
                              op->inputs[0].tensor, reduce.getFirst());
  return dense.rebuild(*op, reduced);
}

std::optional<Reorderer::Scale> Reorderer::takeDestinationFactor(Value value, Value graph) {
  auto op = DenseOp::matchMap<arith::MulFOp, arith::DivFOp>(value);
  if (!op || !value.hasOneUse() || !hasRows(value) || endOf(value))
    return std::nullopt;
  bool divides = op->applies<arith::DivFOp>();
  for (unsigned rest : llvm::seq(divides ? 1U : 2U)) {
    const Access &other = op->inputs[1 - rest];
    // Any other factor is free on the edges, as part of a fused multiply-add, and cannot make the
    // sum overflow there.
    if (isAt(other.tensor, graph, graph::Key::Destination) && (divides || needsSweep(other.tensor)))
      return Scale{op->inputs[rest], other, divides};
    std::optional<Scale> inner = takeDestinationFactor(op->inputs[rest].tensor, graph);
    if (!inner)
      continue;
    AffineMap outer = op->inputs[rest].map;
    op->inputs[rest] = inner->rest.through(outer);
    return Scale{Access::whole(dense.map(op->shape, *op, op->inputs)), inner->factor.through(outer),
                 inner->divides};
  }
  return std::nullopt;
}

Value Reorderer::moveScalePastSum(Value value) {
  auto reduce = value.getDefiningOp<graph::ReduceOp>();
  if (!reduce || reduce.getCombiner() != Combiner::addf)
    return {};
  Value graph = reduce.getGraph();
  std::optional<Scale> scale = takeDestinationFactor(reduce.getInput(), graph);
  if (!scale)
    return {};
  Value sum =
      graph::ReduceOp::create(dense.builder, dense.loc, Combiner::addf, graph, scale->rest.tensor);
  SmallVector<Access> inputs{{sum, scale->rest.map}, onNodes(scale->factor)};
  remark("moved a factor that depends on the destination alone past the sum");
  // A node without in-edges may well have an infinite factor, such as 1 / degree.
  return dense.zeroIfEmpty(graph, scale->divides
                                      ? dense.map<arith::DivFOp>(shapeOf(value), inputs)
                                      : dense.map<arith::MulFOp>(shapeOf(value), inputs));
}

Value Reorderer::moveProductPastSum(Value value) {
  std::optional<WeightedSum> sum = WeightedSum::match(value);
  if (!sum || !sum->rows.hasOneUse() ||
      !value.getDefiningOp<graph::ReduceOp>().getInput().hasOneUse())
    return {};
  Value graph = sum->graph, rows = sum->rows;
  auto gather = rows.getDefiningOp<graph::GatherOp>();
  if (gather)
    rows = gather.getInput();

  std::optional<Access> bias;
  if (auto add = DenseOp::matchMap<arith::AddFOp>(rows); add && rows.hasOneUse()) {
    for (unsigned side : {0, 1}) {
      Value other = add->inputs[1 - side].tensor;
      if (!bias && isWhole(add->inputs[side], add->shape) &&
          (!hasRows(other) || (!gather && isAt(other, graph, graph::Key::Destination)))) {
        rows = add->inputs[side].tensor;
        bias = add->inputs[1 - side];
      }
    }
  }
  std::optional<LinearMap> linear = LinearMap::match(rows);
  if (!linear || !rows.hasOneUse())
    return {};
  Value input = linear->input.tensor;
  // A product that can run on nodes either way belongs on the side where the rows are wider.
  bool fitsNodes = gather ? gather.getKey() != graph::Key::Edge : endOf(input).has_value();
  if (fitsNodes && widthOf(input) >= widthOf(rows))
    return {};

  if (gather)
    input = graph::GatherOp::create(dense.builder, dense.loc, gather.getGraph(), gather.getKey(),
                                    input);
  Value result = linear->applyTo(dense, {sumAlike(dense, *sum, input), linear->input.map});
  ArrayRef<int64_t> shape = shapeOf(result);
  if (bias) {
    Value count = sum->weights ? graph::ReduceOp::create(dense.builder, dense.loc, Combiner::addf,
                                                         graph, sum->weights)
                               : dense.degreesAs(graph, elementOf(result));
    Value biases =
        dense.map<arith::MulFOp>(shape, {onNodes(*bias), Access::scalar(count, shape.size())});
    result = dense.map<arith::AddFOp>(shape, {Access::whole(result), Access::whole(biases)});
  }
  remark("moved a product past the sum, which now has width " + Twine(widthOf(input)));
  return dense.zeroIfEmpty(graph, result);
}

/// The linear map of `value`, if that is a sum of source rows, perhaps scaled or zeroed by row.
Value Reorderer::applyBeforeSum(const LinearMap &linear, Value value) {
  if (!value.hasOneUse())
    return {};
  if (std::optional<WeightedSum> sum = WeightedSum::match(value)) {
    if (!isAt(sum->rows, sum->graph, graph::Key::Source))
      return {};
    return sumAlike(dense, *sum, linear.applyTo(dense, {sum->rows, linear.input.map}));
  }
  auto op = DenseOp::matchMap<arith::MulFOp, arith::DivFOp, arith::SelectOp>(value);
  if (!op)
    return {};
  bool selects = op->applies<arith::SelectOp>();
  unsigned wide = selects || (op->applies<arith::MulFOp>() && widthOf(op->inputs[0].tensor) == 1);
  for (auto [index, input] : llvm::enumerate(op->inputs))
    if (index == wide ? !isWhole(input, op->shape) : widthOf(input.tensor) != 1)
      return {};
  Value inner = selects && !isZero(op->inputs[2].tensor)
                    ? Value()
                    : applyBeforeSum(linear, op->inputs[wide].tensor);
  if (!inner)
    return {};
  for (auto [index, input] : llvm::enumerate(op->inputs))
    input =
        index == wide ? Access::whole(inner) : Access::scalar(input.tensor, linear.op.shape.size());
  return dense.map(linear.op.shape, *op, op->inputs);
}

Value Reorderer::moveProductBeforeSum(Value value) {
  std::optional<LinearMap> linear = LinearMap::match(value);
  if (!linear || widthOf(value) >= widthOf(linear->input.tensor))
    return {};
  Value moved = applyBeforeSum(*linear, linear->input.tensor);
  if (moved)
    remark("moved a product before the sum, which now has width " + Twine(widthOf(value)));
  return moved;
}

} // namespace edgewise
