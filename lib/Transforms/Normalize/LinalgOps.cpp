// Normalisation of linalg's structured ops: each scalar op of a body becomes an op of its own.
#include "lib/Transforms/Normalize/Normalizer.h"

#include "mlir/Dialect/Math/IR/Math.h"

namespace edgewise {
namespace {

/// The op that folds a value into a reduction's accumulator.
struct Accumulation {
  Operation *op;
  Combiner combiner;
  /// One value, or the two factors of a `math.fma`.
  SmallVector<Value, 2> operands;
};

std::optional<Accumulation> matchAccumulation(BlockArgument accumulator, Value yielded) {
  Operation *op = yielded.getDefiningOp();
  if (!op || !accumulator.hasOneUse() || *accumulator.user_begin() != op || !yielded.hasOneUse())
    return std::nullopt;
  unsigned position = accumulator.use_begin()->getOperandNumber();
  SmallVector<Value, 2> others(op->getOperands());
  others.erase(others.begin() + position);
  if ((isa<math::FmaOp>(op) && position == 2) || (isa<arith::SubFOp>(op) && position == 0))
    return Accumulation{op, Combiner::addf, others};
  if (std::optional<Combiner> combiner = combinerOf(op))
    return Accumulation{op, *combiner, others};
  return std::nullopt;
}

/// Finds the loop that runs along the operands' dynamic axes, and checks that it runs along no
/// other.
LogicalResult findDynamicLoop(linalg::LinalgOp op, std::optional<unsigned> &dynamicLoop) {
  for (OpOperand &operand : op->getOpOperands()) {
    std::optional<unsigned> axis = dynamicAxisOf(operand.get().getType());
    if (!axis)
      continue;
    auto loop = dyn_cast<AffineDimExpr>(op.getMatchingIndexingMap(&operand).getResult(*axis));
    if (!loop || dynamicLoop.value_or(loop.getPosition()) != loop.getPosition())
      return op.emitOpError("needs one loop to run along the dynamic axes of all its operands");
    dynamicLoop = loop.getPosition();
  }
  for (OpOperand &operand : op->getOpOperands())
    for (AffineExpr index :
         dropDynamicAxis(op.getMatchingIndexingMap(&operand).getResults(), operand.get().getType()))
      if (dynamicLoop && index.isFunctionOfDim(*dynamicLoop))
        return op.emitOpError("runs one loop along a dynamic axis and a static axis of ")
               << operand.get().getType();
  return success();
}

/// Upstream compares the operands' shapes only if no loop is dynamic.
LogicalResult checkStaticExtents(linalg::LinalgOp op) {
  SmallVector<int64_t> ranges = op.getStaticLoopRanges();
  for (OpOperand &operand : op->getOpOperands())
    for (auto [axis, index, extent] :
         llvm::enumerate(op.getMatchingIndexingMap(&operand).getResults(), op.getShape(&operand)))
      if (auto loop = dyn_cast<AffineDimExpr>(index); loop && ranges[loop.getPosition()] != extent)
        return op.emitOpError("needs axis ")
               << axis << " of operand " << operand.getOperandNumber() << " to have length "
               << ranges[loop.getPosition()] << ", got " << operand.get().getType();
  return success();
}

/// Upstream checks an index only at the first and the last iteration.
bool staysInside(AffineExpr index, ArrayRef<int64_t> loops, int64_t extent) {
  SmallVector<std::optional<int64_t>> lower(loops.size(), 0), upper;
  for (int64_t size : loops)
    upper.emplace_back(size - 1);
  std::optional<int64_t> low = getBoundForAffineExpr(index, loops.size(), 0, lower, upper, false);
  std::optional<int64_t> high = getBoundForAffineExpr(index, loops.size(), 0, lower, upper, true);
  return sizeOf(loops) == 0 || (low && high && *low >= 0 && *high < extent);
}

} // namespace

LogicalResult Normalizer::requireMailbox(Operation *op) {
  if (!inReduceRegion)
    return op->emitOpError("works along a dynamic axis, which only a mailbox in a reduce region "
                           "allows; elsewhere each row is computed alone");
  return success();
}

LogicalResult Normalizer::readIndex(Value result, Operation *user, unsigned loop) {
  bool isDynamic = loops->dynamicLoop == loop;
  if (isDynamic && failed(requireMailbox(user)))
    return failure();
  unsigned axis = loop - (loops->dynamicLoop.value_or(loop) < loop);
  values.insert_or_assign(result, isDynamic ? terms.positions(loops->shape)
                                            : terms.iota(loops->shape, axis));
  return success();
}

LogicalResult Normalizer::readStructured(linalg::LinalgOp op) {
  std::optional<unsigned> dynamicLoop;
  if (failed(findDynamicLoop(op, dynamicLoop)) || failed(checkStaticExtents(op)))
    return failure();
  OpBuilder &builder = terms.builder;
  Shape shape;
  SmallVector<AffineExpr> staticLoops;
  for (auto [loop, extent] : llvm::enumerate(op.getStaticLoopRanges())) {
    staticLoops.push_back(builder.getAffineDimExpr(shape.size()));
    if (loop != dynamicLoop)
      shape.push_back(extent);
  }
  llvm::SaveAndRestore scope(loops, std::optional(Loops{shape, dynamicLoop}));

  auto indicesOf = [&](OpOperand &operand) {
    return llvm::map_to_vector(
        dropDynamicAxis(op.getMatchingIndexingMap(&operand).getResults(), operand.get().getType()),
        [&](AffineExpr index) { return index.replaceDims(staticLoops); });
  };
  for (OpOperand *operand : op.getOpOperandsMatchingBBargs()) {
    Term term = lookup(operand->get());
    for (auto [index, extent] : llvm::zip(indicesOf(*operand), term.shape))
      if (!staysInside(index, shape, extent))
        return op.emitOpError("may index outside operand ") << operand->getOperandNumber();
    values.insert_or_assign(op.getMatchingBlockArgument(operand),
                            terms.reindex(term, shape, indicesOf(*operand)));
  }

  Block &body = *op.getBlock();
  ValueRange yielded = body.getTerminator()->getOperands();
  SmallVector<std::optional<Accumulation>> accumulations(yielded.size());
  llvm::SmallPtrSet<Operation *, 2> accumulating;
  for (auto [index, init] : llvm::enumerate(op.getDpsInitsMutable())) {
    AffineMap map = op.getMatchingIndexingMap(&init);
    if (!map.isProjectedPermutation(/*allowZeroInResults=*/true) ||
        llvm::any_of(llvm::zip(map.getResults(), op.getShape(&init)), [](auto axis) {
          return isa<AffineConstantExpr>(std::get<0>(axis)) && std::get<1>(axis) != 1;
        }))
      return op.emitOpError("needs each axis of a result to be one of its loops");
    if (llvm::all_of(llvm::seq(map.getNumDims()),
                     [&](unsigned i) { return map.isFunctionOfDim(i); }))
      continue;
    accumulations[index] = matchAccumulation(op.getRegionOutputArgs()[index], yielded[index]);
    if (!accumulations[index])
      return op.emitOpError("needs to combine the accumulator of result ")
             << index
             << " through one add, mul, max, min, and, or or xor, and to use it nowhere else";
    accumulating.insert(accumulations[index]->op);
  }
  for (Operation &scalar : body.without_terminator())
    if (!accumulating.contains(&scalar) && failed(read(&scalar)))
      return failure();

  for (auto [index, init] : llvm::enumerate(op.getDpsInitsMutable())) {
    // The result's axes, as values for the loops. A reduced loop's value no longer matters.
    SmallVector<AffineExpr> loopValues(shape.size(), builder.getAffineConstantExpr(0));
    for (auto [axis, loop] : llvm::enumerate(indicesOf(init)))
      if (auto dim = dyn_cast<AffineDimExpr>(loop))
        loopValues[dim.getPosition()] = builder.getAffineDimExpr(axis);
    Shape resultShape = staticShapeOf(init.get().getType());

    Term result;
    if (const std::optional<Accumulation> &accumulation = accumulations[index]) {
      result = operandIn(accumulation->operands[0], shape);
      if (isa<math::FmaOp>(accumulation->op))
        result = terms.apply<arith::MulFOp>({result, operandIn(accumulation->operands[1], shape)});
      SmallVector<unsigned> axes;
      for (auto [loop, value] : llvm::enumerate(loopValues))
        if (isa<AffineConstantExpr>(value))
          axes.push_back(loop);
      result = terms.reindex(terms.reduce(accumulation->combiner, result, axes), resultShape,
                             loopValues);
      if (dynamicLoop && !dynamicAxisOf(init.get().getType())) {
        if (failed(requireMailbox(op)))
          return failure();
        result = terms.reduceMailbox(accumulation->combiner, result);
      }
      result = isa<arith::SubFOp>(accumulation->op)
                   ? terms.apply<arith::SubFOp>({lookup(init.get()), result})
                   : terms.combine(accumulation->combiner, lookup(init.get()), result);
    } else {
      result = terms.reindex(operandIn(yielded[index], shape), resultShape, loopValues);
    }
    if (failed(define(op->getResult(index), result)))
      return failure();
  }
  return success();
}

Term Normalizer::softmax(const Term &logits, std::optional<unsigned> axis) {
  auto reduce = [&](Combiner combiner, const Term &term) {
    return axis ? terms.reduce(combiner, term, *axis) : terms.reduceMailbox(combiner, term);
  };
  // The shift cancels, and so would its gradient.
  Term shift = terms.apply<graph::DetachOp>(reduce(Combiner::maximumf, logits));
  Term weights = terms.apply<math::ExpOp>(terms.apply<arith::SubFOp>({logits, shift}));
  return terms.apply<arith::DivFOp>({weights, reduce(Combiner::addf, weights)});
}

LogicalResult Normalizer::readSoftmax(linalg::SoftmaxOp op) {
  Value input = op.getInput(), result = op->getResult(0);
  if (!isa<FloatType>(elementOf(input)) || input.getType() != result.getType())
    return op.emitOpError("needs floating-point input of its result's type, got ")
           << input.getType();
  unsigned axis = op.getDimension();
  std::optional<unsigned> dynamicAxis = dynamicAxisOf(input.getType());
  if (dynamicAxis != axis)
    return define(result, softmax(lookup(input), axis - (dynamicAxis.value_or(axis) < axis)));
  if (failed(requireMailbox(op)))
    return failure();
  return define(result, softmax(lookup(input), std::nullopt));
}

} // namespace edgewise
