// Takes products on edges apart, so that their parts can move to the nodes.
#include "lib/Transforms/Reorder/Reorderer.h"

namespace edgewise {
namespace {

struct Summand {
  Value value;
  bool negated;
};

/// An addition or a subtraction with no broadcast.
std::optional<DenseOp> matchPlainSum(Value value) {
  auto op = DenseOp::matchMap<arith::AddFOp, arith::SubFOp>(value);
  bool isPlain = op && llvm::all_of(op->inputs, [&](const Access &input) {
                   return input.tensor.getType() == value.getType() && input.map.isIdentity();
                 });
  return isPlain ? op : std::nullopt;
}

bool isPartOfLargerSum(Value value) {
  return value.hasOneUse() && value.user_begin()->getNumResults() == 1 &&
         matchPlainSum(value.user_begin()->getResult(0));
}

void collectSummands(Summand sum, bool isRoot, SmallVectorImpl<Summand> &summands) {
  std::optional<DenseOp> op = matchPlainSum(sum.value);
  if (!op || (!isRoot && !sum.value.hasOneUse())) {
    summands.push_back(sum);
    return;
  }
  collectSummands({op->inputs[0].tensor, sum.negated}, false, summands);
  collectSummands({op->inputs[1].tensor, sum.negated != op->applies<arith::SubFOp>()}, false,
                  summands);
}

Value addOrSubtract(DenseBuilder &dense, bool subtract, Value lhs, Value rhs) {
  SmallVector<Access> inputs{Access::whole(lhs), Access::whole(rhs)};
  return subtract ? dense.map<arith::SubFOp>(shapeOf(lhs), inputs)
                  : dense.map<arith::AddFOp>(shapeOf(lhs), inputs);
}

} // namespace

std::optional<LinearMap> LinearMap::match(Value value) {
  std::optional<DenseOp> op = DenseOp::match(value);
  if (!op || op->kind != DenseOp::Kind::Product)
    return std::nullopt;
  LinearMap linear{*op, op->inputs[0], op->inputs[1]};
  if (!hasRows(linear.input.tensor))
    std::swap(linear.input, linear.weights);
  if (!hasRows(linear.input.tensor) || hasRows(linear.weights.tensor))
    return std::nullopt;
  for (unsigned loop = op->shape.size(); loop < op->loops().size(); ++loop)
    if (!linear.weights.usesLoop(loop))
      return std::nullopt;
  return linear;
}

/// Whether the value is a sum of node values, each perhaps scaled by one number per edge.
bool Reorderer::isLinearInNodes(Value value) {
  if (!hasRows(value) || endOf(value))
    return true;
  std::optional<DenseOp> op = DenseOp::match(value);
  if (!op || !value.hasOneUse())
    return false;
  auto isLinear = [&](Value input) { return isLinearInNodes(input); };
  if (op->applies<arith::AddFOp, arith::SubFOp, arith::NegFOp>())
    return llvm::all_of(op->tensors(), isLinear);
  if (!op->applies<arith::MulFOp>())
    return false;
  Value lhs = op->inputs[0].tensor, rhs = op->inputs[1].tensor;
  return (widthOf(lhs) == 1 && isLinear(rhs)) || (widthOf(rhs) == 1 && isLinear(lhs));
}

Value Reorderer::splitOverConcat(const LinearMap &linear, const DenseOp &concat) {
  const DenseOp &op = linear.op;
  auto loop = dyn_cast<AffineDimExpr>(linear.input.map.getResult(concat.axis));
  if (!loop || loop.getPosition() < op.shape.size())
    return {};
  MLIRContext *context = loop.getContext();
  unsigned weightAxis = *linear.weights.map.getResultPosition(loop);

  Value sum;
  int64_t offset = 0;
  for (Value piece : concat.tensors()) {
    Shape sliceShape(shapeOf(linear.weights.tensor)), reduced = op.reduced;
    sliceShape[weightAxis] = reduced[loop.getPosition() - op.shape.size()] =
        shapeOf(piece)[concat.axis];
    AffineExpr axis = getAffineDimExpr(weightAxis, context);
    Access whole = Access::whole(linear.weights.tensor);
    Value slice = dense.copy(
        sliceShape, {whole.tensor, whole.map.replace(axis, axis + offset, sliceShape.size(), 0)});
    offset += sliceShape[weightAxis];
    Value part =
        dense.product(op.shape, reduced, {piece, linear.input.map}, {slice, linear.weights.map});
    sum = sum ? addOrSubtract(dense, false, sum, part) : part;
  }
  remark("split a product with a concatenation into " + Twine(concat.inputs.size()) + " products");
  return sum;
}

Value Reorderer::splitProduct(Value value) {
  std::optional<LinearMap> linear = LinearMap::match(value);
  if (!linear || !edgeGraphs.of(value) || endOf(value))
    return {};
  std::optional<DenseOp> input = DenseOp::match(linear->input.tensor);
  if (input && input->kind == DenseOp::Kind::Concat)
    return splitOverConcat(*linear, *input);
  if (!input || !isLinearInNodes(input->result))
    return {};

  SmallVector<Access> parts;
  for (const Access &operand : input->inputs)
    parts.push_back(operand.through(linear->input.map));
  const Shape &shape = linear->op.shape;
  if (input->applies<arith::MulFOp>()) {
    if (widthOf(parts[0].tensor) != 1)
      std::swap(parts[0], parts[1]);
    parts = {Access::scalar(parts[0].tensor, shape.size()),
             Access::whole(linear->applyTo(dense, parts[1]))};
  } else {
    for (Access &part : parts)
      part = Access::whole(linear->applyTo(dense, part));
  }
  remark("moved a product inside " + input->describe() + ", towards the nodes");
  return dense.map(shape, *input, parts);
}

/// Splitting can leave `a W1 - a W2` among a sum's terms, which is one product with `W1 - W2`.
Value Reorderer::groupProducts(Value value) {
  if (isPartOfLargerSum(value))
    return {};
  SmallVector<Summand> summands;
  collectSummands({value, false}, true, summands);
  auto sharedMap = [](const Summand &summand) {
    return summand.value.hasOneUse() ? LinearMap::match(summand.value) : std::nullopt;
  };
  for (size_t first = 0; first < summands.size(); ++first) {
    std::optional<LinearMap> lhs = sharedMap(summands[first]);
    for (size_t second = first + 1; lhs && second < summands.size(); ++second) {
      std::optional<LinearMap> rhs = sharedMap(summands[second]);
      if (!rhs || lhs->input.tensor != rhs->input.tensor || lhs->input.map != rhs->input.map ||
          lhs->weights.map != rhs->weights.map ||
          lhs->weights.tensor.getType() != rhs->weights.tensor.getType())
        continue;
      lhs->weights.tensor =
          addOrSubtract(dense, summands[first].negated != summands[second].negated,
                        lhs->weights.tensor, rhs->weights.tensor);
      summands[first].value = lhs->applyTo(dense, lhs->input);
      summands.erase(summands.begin() + second);
      Value sum = summands[0].value;
      for (const Summand &summand : llvm::drop_begin(summands))
        sum = addOrSubtract(dense, summand.negated, sum, summand.value);
      remark("merged two products of the same rows into one");
      return sum;
    }
  }
  return {};
}

/// A kernel multiplies fastest when the weights of neighbouring results are neighbours in memory.
std::optional<Access> packedWeights(DenseBuilder &dense, const DenseOp &product,
                                    const Access &input, const Access &weights) {
  if (product.shape.empty())
    return std::nullopt;
  unsigned lastResultLoop = product.shape.size() - 1;
  AffineExpr last = dense.builder.getAffineDimExpr(lastResultLoop);
  std::optional<unsigned> axis = weights.map.getResultPosition(last);
  unsigned rank = weights.map.getNumResults();
  if (!axis || *axis == rank - 1 || input.usesLoop(lastResultLoop))
    return std::nullopt;

  SmallVector<unsigned> order = llvm::to_vector(llvm::seq(rank));
  std::rotate(order.begin() + *axis, order.begin() + *axis + 1, order.end());
  AffineMap permutation = AffineMap::getPermutationMap(order, last.getContext());
  Value packed = dense.copy(applyPermutationMap(permutation, shapeOf(weights.tensor)),
                            {weights.tensor, inversePermutation(permutation)});
  return Access{packed, permutation.compose(weights.map)};
}

Value Reorderer::packWeights(Value value) {
  std::optional<LinearMap> linear = LinearMap::match(value);
  if (!linear || !edgeGraphs.of(value))
    return {};
  std::optional<Access> packed = packedWeights(dense, linear->op, linear->input, linear->weights);
  if (!packed)
    return {};
  linear->weights = *packed;
  return linear->applyTo(dense, linear->input);
}

} // namespace edgewise
