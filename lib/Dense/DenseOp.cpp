#include "lib/Dense/DenseOp.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "llvm/ADT/TypeSwitch.h"

namespace edgewise {
namespace {

/// Undoes what DenseBuilder adds to a map: the row axis, and the `mod` that marks a leading slice.
std::optional<Access> readAccess(Value tensor, AffineMap map, bool rows, ArrayRef<int64_t> loops) {
  MLIRContext *context = tensor.getContext();
  if (!graph::isRowType(tensor.getType()) && !(rows && hasRows(tensor)))
    return std::nullopt;
  if (hasRows(tensor)) {
    if (map.getResult(0) != getAffineDimExpr(0, context))
      return std::nullopt;
    map = map.dropResult(0);
  }
  if (rows && map.isFunctionOfDim(0))
    return std::nullopt;
  SmallVector<AffineExpr> results;
  for (AffineExpr result : map.getResults()) {
    if (rows)
      result = result.replaceDims(
          llvm::map_to_vector(llvm::seq<unsigned>(map.getNumDims()), [&](unsigned loop) {
            return getAffineDimExpr(loop == 0 ? 0 : loop - 1, context);
          }));
    for (auto [loop, extent] : llvm::enumerate(loops))
      if (result.getKind() == AffineExprKind::Mod &&
          result == getAffineDimExpr(loop, context) % extent)
        result = getAffineDimExpr(loop, context);
    results.push_back(result);
  }
  return Access{tensor, AffineMap::get(loops.size(), 0, results, context)};
}

bool startsFromIdentity(linalg::GenericOp generic, Combiner combiner) {
  auto fill = generic.getOutputs()[0].getDefiningOp<linalg::FillOp>();
  Attribute value;
  return fill && fill.output().getDefiningOp<tensor::EmptyOp>() &&
         matchPattern(fill.value(), m_Constant(&value)) &&
         value == identityOf(combiner, fill.value().getType());
}

bool readBody(linalg::GenericOp generic, DenseOp &op) {
  Block &body = *generic.getBody();
  ValueRange inputs = body.getArguments().drop_back();
  Value yielded = body.getTerminator()->getOperand(0);
  size_t count = body.getOperations().size() - 1;
  Operation *last = yielded.getDefiningOp();

  if (op.reduced.empty()) {
    op.kind = count == 0 ? DenseOp::Kind::Copy : DenseOp::Kind::Map;
    op.scalar = dyn_cast<OpResult>(yielded);
    if (!generic.getOutputs()[0].getDefiningOp<tensor::EmptyOp>())
      return false;
    if (count == 0)
      return inputs.size() == 1 && yielded == inputs[0];
    return count == 1 && last == &body.front() && last->hasTrait<OpTrait::Elementwise>() &&
           llvm::equal(last->getOperands(), inputs);
  }

  std::optional<Combiner> combiner = last ? combinerOf(last) : std::nullopt;
  if (!combiner || last->getOperand(0) != body.getArguments().back() || count != inputs.size() ||
      !startsFromIdentity(generic, *combiner))
    return false;
  op.combiner = *combiner;
  op.kind = count == 1 ? DenseOp::Kind::Reduction : DenseOp::Kind::Product;
  if (count == 1)
    return last->getOperand(1) == inputs[0];
  return isa<arith::AddFOp>(last) && isa<arith::MulFOp>(body.front()) &&
         last->getOperand(1) == body.front().getResult(0) &&
         llvm::equal(body.front().getOperands(), inputs);
}

std::optional<DenseOp> matchGeneric(linalg::GenericOp generic) {
  if (generic.getNumResults() != 1)
    return std::nullopt;
  DenseOp op{};
  op.result = generic.getResult(0);
  bool rows = hasRows(op.result);
  if (!rows && !graph::isRowType(op.result.getType()))
    return std::nullopt;
  op.shape = Shape(shapeOf(op.result));

  SmallVector<AffineMap> maps = generic.getIndexingMapsArray();
  unsigned rank = op.shape.size() + rows;
  if (rank > generic.getNumLoops() ||
      maps.back() != AffineMap::getMultiDimIdentityMap(generic.getNumLoops(), generic.getContext())
                         .getSliceMap(0, rank))
    return std::nullopt;
  llvm::append_range(op.reduced, llvm::drop_begin(generic.getStaticLoopRanges(), rank));
  if (ShapedType::isDynamicShape(op.reduced))
    return std::nullopt;

  for (auto [input, map] : llvm::zip(generic.getInputs(), maps)) {
    std::optional<Access> access = readAccess(input, map, rows, op.loops());
    if (!access)
      return std::nullopt;
    op.inputs.push_back(*access);
  }
  return readBody(generic, op) ? std::optional(op) : std::nullopt;
}

std::optional<DenseOp> matchConcat(tensor::ConcatOp concat) {
  DenseOp op{};
  op.kind = DenseOp::Kind::Concat;
  op.result = concat;
  bool rows = hasRows(op.result);
  auto isAlike = [&](Type type) { return rows ? graph::isRowsType(type) : graph::isRowType(type); };
  if (!isAlike(concat.getType()) || !llvm::all_of(concat.getOperandTypes(), isAlike) ||
      (rows && concat.getDim() == 0))
    return std::nullopt;
  op.shape = Shape(shapeOf(op.result));
  op.axis = concat.getDim() - rows;
  op.inputs = llvm::map_to_vector(concat.getInputs(), Access::whole);
  return op;
}

int64_t scalarCost(Operation *op) {
  if (isa<arith::ExtFOp, arith::BitcastOp, graph::DetachOp>(op))
    return 0;
  if (isa<arith::DivFOp, math::SqrtOp, math::RsqrtOp>(op))
    return kExpensiveCost;
  if (isa<math::AbsFOp, math::AbsIOp, math::CopySignOp, math::FmaOp, math::FloorOp, math::CeilOp,
          math::TruncOp, math::RoundEvenOp, math::IsNaNOp, math::IsInfOp, math::IsFiniteOp>(op))
    return 1;
  if (isa<math::MathDialect>(op->getDialect()) ||
      isa<arith::RemFOp, arith::DivSIOp, arith::DivUIOp, arith::RemSIOp, arith::RemUIOp>(op))
    return kTranscendentalCost;
  return 1;
}

} // namespace

bool isLinear(AffineExpr index) {
  auto binary = dyn_cast<AffineBinaryOpExpr>(index);
  return !binary ||
         (llvm::is_contained({AffineExprKind::Add, AffineExprKind::Mul}, index.getKind()) &&
          isLinear(binary.getLHS()) && isLinear(binary.getRHS()));
}

Access Access::whole(Value tensor) {
  return {tensor, AffineMap::getMultiDimIdentityMap(shapeOf(tensor).size(), tensor.getContext())};
}

Access Access::scalar(Value tensor, unsigned rank) {
  SmallVector<AffineExpr> zeros(shapeOf(tensor).size(),
                                getAffineConstantExpr(0, tensor.getContext()));
  return {tensor, AffineMap::get(rank, 0, zeros, tensor.getContext())};
}

AffineExpr Access::offset(ArrayRef<int64_t> extents) const {
  MLIRContext *context = tensor.getContext();
  AffineExpr sum = getAffineConstantExpr(0, context);
  for (auto [index, stride] : llvm::zip(map.getResults(), computeStrides(shapeOf(tensor))))
    sum = sum + index * stride;
  for (auto [loop, extent] : llvm::enumerate(extents))
    if (extent == 1)
      sum = sum.replace(getAffineDimExpr(loop, context), getAffineConstantExpr(0, context));
  return simplifyAffineExpr(sum, map.getNumDims(), 0);
}

bool Access::isInOrder(ArrayRef<int64_t> extents) const {
  AffineExpr inOrder = getAffineConstantExpr(0, tensor.getContext());
  for (auto [loop, stride] : llvm::enumerate(computeStrides(extents)))
    if (extents[loop] != 1)
      inOrder = inOrder + getAffineDimExpr(loop, tensor.getContext()) * stride;
  return widthOf(tensor) == sizeOf(extents) &&
         offset(extents) == simplifyAffineExpr(inOrder, extents.size(), 0);
}

std::optional<DenseOp> DenseOp::match(Value value) {
  if (auto generic = value.getDefiningOp<linalg::GenericOp>())
    return matchGeneric(generic);
  if (auto concat = value.getDefiningOp<tensor::ConcatOp>())
    return matchConcat(concat);
  return std::nullopt;
}

bool DenseOp::isReshape() const {
  return kind == Kind::Copy && hasRows(result) == hasRows(inputs[0].tensor) &&
         inputs[0].isInOrder(shape);
}

Shape DenseOp::loops() const {
  Shape all = shape;
  all.append(reduced);
  return all;
}

SmallVector<Value> DenseOp::tensors() const {
  return llvm::map_to_vector(inputs, [](const Access &input) { return input.tensor; });
}

int64_t DenseOp::costPerElement() const {
  if (reduces())
    return sizeOf(reduced);
  return kind == Kind::Map ? scalarCost(scalar.getOwner()) : 0;
}

std::string DenseOp::describe() const {
  switch (kind) {
  case Kind::Copy:
    return "a copy";
  case Kind::Map:
    return scalar.getOwner()->getName().getStringRef().str();
  case Kind::Reduction:
    return "a reduction over features";
  case Kind::Product:
    return "a product";
  case Kind::Concat:
    return "a concatenation";
  }
  llvm_unreachable("unknown kind");
}

TypedAttr splatOf(Value tensor) {
  SplatElementsAttr splat;
  return matchPattern(tensor, m_Constant(&splat)) ? splat.getSplatValue<TypedAttr>() : TypedAttr();
}

bool isZero(Value tensor) {
  TypedAttr splat = splatOf(tensor);
  return splat && splat == Builder(tensor.getContext()).getZeroAttr(splat.getType());
}

TypedAttr identityOf(Combiner combiner, Type element) {
  OpBuilder builder(element.getContext());
  return arith::getIdentityValueAttr(combiner, element, builder, builder.getUnknownLoc());
}

std::optional<Combiner> combinerOf(Operation *op) {
  return TypeSwitch<Operation *, std::optional<Combiner>>(op)
      .Case([](arith::AddFOp) { return Combiner::addf; })
      .Case([](arith::AddIOp) { return Combiner::addi; })
      .Case([](arith::MulFOp) { return Combiner::mulf; })
      .Case([](arith::MulIOp) { return Combiner::muli; })
      .Case([](arith::MaximumFOp) { return Combiner::maximumf; })
      .Case([](arith::MinimumFOp) { return Combiner::minimumf; })
      .Case([](arith::MaxNumFOp) { return Combiner::maxnumf; })
      .Case([](arith::MinNumFOp) { return Combiner::minnumf; })
      .Case([](arith::MaxSIOp) { return Combiner::maxs; })
      .Case([](arith::MinSIOp) { return Combiner::mins; })
      .Case([](arith::MaxUIOp) { return Combiner::maxu; })
      .Case([](arith::MinUIOp) { return Combiner::minu; })
      .Case([](arith::AndIOp) { return Combiner::andi; })
      .Case([](arith::OrIOp) { return Combiner::ori; })
      .Case([](arith::XOrIOp) { return Combiner::xori; })
      .Default([](Operation *) { return std::nullopt; });
}

bool isInitializer(Operation *op) {
  if (!isa<tensor::EmptyOp, linalg::FillOp>(op))
    return false;
  return llvm::all_of(op->getUses(), [](OpOperand &use) {
    auto user = dyn_cast<DestinationStyleOpInterface>(use.getOwner());
    return user && user.isDpsInit(&use);
  });
}

} // namespace edgewise
