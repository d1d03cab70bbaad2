// Normalisation of arith and math ops, on scalars and on tensors.
#include "lib/Transforms/Normalize/Normalizer.h"

#include "mlir/Dialect/Math/IR/Math.h"

namespace edgewise {
namespace {

bool isIntegerDivision(Operation *op) {
  return isa<arith::DivSIOp, arith::DivUIOp, arith::RemSIOp, arith::RemUIOp, arith::CeilDivSIOp,
             arith::CeilDivUIOp, arith::FloorDivSIOp>(op);
}

Term cloneOnto(TermBuilder &terms, Operation *op, unsigned resultNumber, ArrayRef<Term> operands,
               ArrayRef<Type> resultTypes) {
  return terms.apply(resultTypes[resultNumber], operands,
                     [&](OpBuilder &b, Location loc, ValueRange values) -> Value {
                       OperationState state(loc, op->getName(), values, resultTypes);
                       // Flags such as fastmath and nsw would let the back ends disagree.
                       if (Attribute predicate = op->getAttr("predicate"))
                         state.addAttribute("predicate", predicate);
                       return b.create(state)->getResult(resultNumber);
                     });
}

/// Division traps on x86, and it also runs on rows that no result reads. So dividing by zero gives
/// 0, and the smallest integer divided by -1 wraps.
Term divideSafely(TermBuilder &terms, Operation *op, const Term &dividend, const Term &divisor) {
  Type element = divisor.element();
  auto constant = dyn_cast_if_present<IntegerAttr>(splatOf(divisor.access.tensor));
  if (constant && constant.getValue().isStrictlyPositive())
    return cloneOnto(terms, op, 0, {dividend, divisor}, element);

  unsigned bits = element.getIntOrFloatBitWidth();
  auto splat = [&](const APInt &value) {
    return terms.splat(IntegerAttr::get(element, value), divisor.shape);
  };
  Term zero = splat(APInt::getZero(bits));
  Term byZero = terms.equal(divisor, zero), traps = byZero;
  if (!isa<arith::DivUIOp, arith::RemUIOp, arith::CeilDivUIOp>(op)) {
    Term overflows =
        terms.apply<arith::AndIOp>({terms.equal(dividend, splat(APInt::getSignedMinValue(bits))),
                                    terms.equal(divisor, splat(APInt::getAllOnes(bits)))});
    traps = terms.apply<arith::OrIOp>({byZero, overflows});
  }
  Term safe = terms.apply<arith::SelectOp>({traps, splat(APInt(bits, 1)), divisor});
  return terms.apply<arith::SelectOp>(
      {byZero, zero, cloneOnto(terms, op, 0, {dividend, safe}, element)});
}

/// LLVM leaves a shift by the width or more undefined. Here it shifts every bit out.
Term shiftSafely(TermBuilder &terms, Operation *op, const Term &value, const Term &amount) {
  Type element = value.element();
  Term most =
      terms.splat(IntegerAttr::get(element, element.getIntOrFloatBitWidth() - 1), value.shape);
  Term shifted =
      cloneOnto(terms, op, 0, {value, terms.apply<arith::MinUIOp>({amount, most})}, element);
  if (isa<arith::ShRSIOp>(op))
    return shifted;
  return terms.apply<arith::SelectOp>(
      {terms.compare<arith::CmpIOp>(arith::CmpIPredicate::ule, amount, most), shifted,
       terms.zeros(element, value.shape)});
}

/// A negative power of 0 is a division by zero, and so 0, which is its first power.
Term raiseSafely(TermBuilder &terms, const Term &base, const Term &exponent) {
  Term zero = terms.zeros(base.element(), base.shape);
  Term traps = terms.apply<arith::AndIOp>(
      {terms.equal(base, zero),
       terms.compare<arith::CmpIOp>(arith::CmpIPredicate::slt, exponent, zero)});
  return terms.apply<math::IPowIOp>(
      {base,
       terms.apply<arith::SelectOp>(
           {traps, terms.splat(terms.builder.getOneAttr(base.element()), base.shape), exponent})});
}

/// In f64, which unlike f32 keeps a large exponent odd or even.
Term raiseToInteger(TermBuilder &terms, const Term &base, const Term &exponent) {
  Type f64 = terms.builder.getF64Type();
  bool isWide = base.element() == f64;
  Term power = terms.apply<math::PowFOp>({isWide ? base : terms.convert<arith::ExtFOp>(f64, base),
                                          terms.convert<arith::SIToFPOp>(f64, exponent)});
  return isWide ? power : terms.convert<arith::TruncFOp>(base.element(), power);
}

Term castInteger(TermBuilder &terms, const Term &term, Type to, bool isSigned) {
  if (term.element() == to)
    return term;
  if (term.element().getIntOrFloatBitWidth() > to.getIntOrFloatBitWidth())
    return terms.convert<arith::TruncIOp>(to, term);
  return isSigned ? terms.convert<arith::ExtSIOp>(to, term)
                  : terms.convert<arith::ExtUIOp>(to, term);
}

/// What is normal depends on the declared type, not on the one that it is computed in.
Term classify(TermBuilder &terms, Operation *op, const Term &term) {
  Term magnitude = terms.apply<math::AbsFOp>(term);
  auto splat = [&](double value) {
    return terms.splat(FloatAttr::get(term.element(), value), term.shape);
  };
  Term infinity = splat(std::numeric_limits<double>::infinity());
  if (isa<math::IsInfOp>(op))
    return terms.equal(magnitude, infinity);
  auto declared = cast<FloatType>(elementOf(op->getOperand(0)));
  Term least =
      splat(APFloat::getSmallestNormalized(declared.getFloatSemantics()).convertToDouble());
  return terms.apply<arith::AndIOp>(
      {terms.compare<arith::CmpFOp>(arith::CmpFPredicate::OGE, magnitude, least),
       terms.compare<arith::CmpFOp>(arith::CmpFPredicate::OLT, magnitude, infinity)});
}

DenseElementsAttr toComputeType(DenseElementsAttr elements) {
  Type element = computeType(elements.getElementType());
  if (element == elements.getElementType())
    return elements;
  if (isa<IntegerType>(element))
    return elements.mapValues(element, [](const APInt &value) { return value; });
  return elements.mapValues(element, [](const APFloat &value) {
    return APFloat(value.convertToFloat()).bitcastToAPInt();
  });
}

} // namespace

Term Normalizer::operandIn(Value operand, ArrayRef<int64_t> shape) {
  Term term = lookup(operand);
  return term.shape.empty() && !shape.empty() ? terms.broadcast(term, shape) : term;
}

LogicalResult Normalizer::readConstant(arith::ConstantOp op) {
  auto elements = dyn_cast<DenseElementsAttr>(op.getValue());
  if (isa<IntegerAttr, FloatAttr>(op.getValue()))
    elements =
        DenseElementsAttr::get(RankedTensorType::get({}, op.getType()), Attribute(op.getValue()));
  if (!elements)
    return op.emitOpError("needs a number or a dense<...> value");
  Shape shape = staticShapeOf(op.getType());
  if (elements.empty())
    return define(op, terms.zeros(computeType(elements.getElementType()), shape));
  elements = toComputeType(elements);
  if (elements.isSplat())
    return define(op, terms.splat(elements.getSplatValue<TypedAttr>(), shape));
  return define(op, Term::whole(arith::ConstantOp::create(terms.builder, terms.loc, elements)));
}

Term Normalizer::applyScalarOp(Operation *op, unsigned resultNumber, SmallVector<Term> operands) {
  Type declared = elementOf(op->getResult(resultNumber)), element = computeType(declared);
  if (isIntegerDivision(op))
    return divideSafely(terms, op, operands[0], operands[1]);
  if (isa<arith::IndexCastOp, arith::IndexCastUIOp>(op))
    return castInteger(terms, operands[0], element, isa<arith::IndexCastOp>(op));
  if (isa<arith::BitcastOp>(op))
    return terms.widen(terms.convert<arith::BitcastOp>(
        declared, terms.narrow(operands[0], elementOf(op->getOperand(0)))));
  if (isa<math::SincosOp>(op))
    return resultNumber == 0 ? terms.apply<math::SinOp>(operands)
                             : terms.apply<math::CosOp>(operands);
  if (isa<math::IsInfOp, math::IsNormalOp>(op))
    return classify(terms, op, operands[0]);
  if (isa<math::ClampFOp>(op))
    return terms.apply<arith::MaximumFOp>(
        {terms.apply<arith::MinimumFOp>({operands[0], operands[2]}), operands[1]});
  if (isa<arith::ShLIOp, arith::ShRSIOp, arith::ShRUIOp>(op))
    return shiftSafely(terms, op, operands[0], operands[1]);
  if (isa<math::IPowIOp>(op))
    return raiseSafely(terms, operands[0], operands[1]);
  if (isa<math::FPowIOp>(op))
    return raiseToInteger(terms, operands[0], operands[1]);

  Term result = operands[0];
  if (!isa<arith::ExtFOp, arith::TruncFOp>(op) || result.element() != element)
    result = cloneOnto(terms, op, resultNumber, operands,
                       llvm::map_to_vector(op->getResults(), [](Value value) {
                         return computeType(elementOf(value));
                       }));
  // Half precision is computed in f32, but a cast to it rounds.
  return isa<CastOpInterface>(op) ? terms.widen(terms.narrow(result, declared)) : result;
}

LogicalResult Normalizer::readElementwise(Operation *op) {
  if (!op->hasTrait<OpTrait::Elementwise>() ||
      isa<arith::ScalingExtFOp, arith::ScalingTruncFOp>(op))
    return op->emitOpError("is not compiled");
  if (auto truncation = dyn_cast<arith::TruncFOp>(op);
      truncation && truncation.getRoundingmode().value_or(arith::RoundingMode::to_nearest_even) !=
                        arith::RoundingMode::to_nearest_even)
    return op->emitOpError("is compiled only when it rounds to nearest even");
  Type type = op->getResult(0).getType();
  for (Type operand : op->getOperandTypes())
    if (auto tensor = dyn_cast<RankedTensorType>(operand);
        tensor && tensor.getShape() != cast<RankedTensorType>(type).getShape())
      return op->emitOpError("needs operands of its result's shape, got ")
             << operand << " for " << type;

  Shape shape = loops ? loops->shape : staticShapeOf(type);
  SmallVector<Term> operands =
      llvm::map_to_vector(op->getOperands(), [&](Value value) { return operandIn(value, shape); });
  for (OpResult result : op->getResults())
    if (failed(define(result, applyScalarOp(op, result.getResultNumber(), operands))))
      return failure();
  return success();
}

} // namespace edgewise
