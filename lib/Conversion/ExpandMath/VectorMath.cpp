#include "lib/Conversion/ExpandMath/VectorMath.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/TypeUtilities.h"

#include <numbers>

namespace edgewise {
namespace {

/// ln(2) in two parts, the first so short that its product with an exponent is exact.
constexpr double kLn2High = 0x1.62e4p-1, kLn2Low = 0x1.7f7d1cf79abcap-20;
constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// 1 / k!, for k from `first` to `last`.
SmallVector<double> inverseFactorials(int first, int last) {
  SmallVector<double> coefficients{1};
  for (int k = 1; k <= last; ++k)
    coefficients.push_back(coefficients.back() / k);
  coefficients.erase(coefficients.begin(), coefficients.begin() + first);
  return coefficients;
}

} // namespace

VectorMath::VectorMath(Operation *op, Type type)
    : builder(op->getLoc(), op), type(type), isSingle(getElementTypeOrSelf(type).isF32()),
      bitsType(builder.getIntegerType(isSingle ? 32 : 64)), mantissaBits(isSingle ? 23 : 52) {}

Type VectorMath::typeOf(Type element) const {
  auto vector = dyn_cast<VectorType>(type);
  return vector ? vector.clone(element) : element;
}

Value VectorMath::splat(TypedAttr value) {
  auto vector = dyn_cast<VectorType>(typeOf(value.getType()));
  return op<arith::ConstantOp>(vector ? DenseElementsAttr::get(vector, Attribute(value)) : value);
}

Value VectorMath::constant(double value) {
  return splat(builder.getFloatAttr(getElementTypeOrSelf(type), value));
}

Value VectorMath::mulAdd(Value lhs, Value rhs, Value addend) {
  // One instruction where the CPU has it, and no call to the C library where it has not.
  auto flags = arith::FastMathFlags::contract;
  return op<arith::AddFOp>(op<arith::MulFOp>(lhs, rhs, flags), addend, flags);
}

Value VectorMath::polynomial(Value x, ArrayRef<double> coefficients) {
  Value sum = constant(coefficients.back());
  for (double coefficient : llvm::reverse(coefficients.drop_back()))
    sum = mulAdd(sum, x, constant(coefficient));
  return sum;
}

Value VectorMath::where(Value x, Predicate predicate, double bound, Value then, Value otherwise) {
  return op<arith::SelectOp>(op<arith::CmpFOp>(predicate, x, constant(bound)), then, otherwise);
}

/// Writes e^x as 2^n e^r with |r| <= ln(2) / 2. Returns 2^(n - 1), which unlike 2^n is finite
/// wherever e^x is, and r.
std::pair<Value, Value> VectorMath::reduceExponent(Value x, double least) {
  x = atMost(where(x, Predicate::OLT, least, constant(least), x), isSingle ? 89 : 710);
  // Adding this rounds to an integer, and leaves the exponent field in the lowest bits.
  Value shifter = constant(std::ldexp(1.5, mantissaBits) + (isSingle ? 126 : 1022));
  Value shifted = mulAdd(x, constant(std::numbers::log2e), shifter);
  Value n = op<arith::SubFOp>(shifted, shifter);
  Value r = mulAdd(n, constant(-kLn2Low), mulAdd(n, constant(-kLn2High), x));
  return {fromBits(op<arith::ShLIOp>(bitsOf(shifted), integer(mantissaBits))), r};
}

Value VectorMath::exp(Value x) {
  // At the lower bound the power of two is 0, so results below twice the smallest normal number are
  // flushed. At the upper bound the product overflows.
  auto [halfPower, r] = reduceExponent(x, isSingle ? -87.4 : -708.5);
  // A fit that minimises the relative error, which is 1e-7.
  const SmallVector<double> fit{1,           0.999999706,  0.499991473,
                                0.166676387, 0.0418982302, 0.00829025901};
  SmallVector<double> doubled = isSingle ? fit : inverseFactorials(0, 12);
  for (double &coefficient : doubled)
    coefficient *= 2;
  return op<arith::MulFOp>(polynomial(r, doubled), halfPower);
}

/// 2 (h (e^r - 1) + (h - 1/2)) with h = 2^(n - 1), which cancels nothing near 0.
Value VectorMath::expm1UpToSign(Value x) {
  auto [halfPower, r] = reduceExponent(x, -40);
  Value nearZero = op<arith::MulFOp>(r, polynomial(r, inverseFactorials(1, isSingle ? 7 : 13)));
  Value half = mulAdd(halfPower, nearZero, op<arith::SubFOp>(halfPower, constant(0.5)));
  return op<arith::AddFOp>(half, half);
}

Value VectorMath::expm1(Value x) { return op<math::CopySignOp>(expm1UpToSign(x), x); }

Value VectorMath::tanh(Value x) {
  Value magnitude = atMost(op<math::AbsFOp>(x), 20);
  Value grown = expm1UpToSign(op<arith::AddFOp>(magnitude, magnitude));
  return op<math::CopySignOp>(op<arith::DivFOp>(grown, op<arith::AddFOp>(grown, constant(2))), x);
}

/// Writes x as 2^n m with m within a factor of sqrt(2) of 1; then ln(m) = 2 atanh((m - 1) / (m +
/// 1)).
Value VectorMath::log(Value x) {
  double smallestNormal = std::ldexp(1, isSingle ? -126 : -1022);
  Value normal = where(x, Predicate::OLT, smallestNormal,
                       op<arith::MulFOp>(x, constant(std::ldexp(1, mantissaBits))), x);
  Value bits = bitsOf(normal);
  Value exponent = op<arith::ShRSIOp>(
      op<arith::SubIOp>(bits, bitsOf(constant(std::numbers::sqrt2 / 2))), integer(mantissaBits));
  Value m = fromBits(op<arith::SubIOp>(bits, op<arith::ShLIOp>(exponent, integer(mantissaBits))));
  Value n = op<arith::SIToFPOp>(
      type, builder.createOrFold<arith::TruncIOp>(typeOf(builder.getI16Type()), exponent));
  n = where(x, Predicate::OLT, smallestNormal, op<arith::SubFOp>(n, constant(mantissaBits)), n);

  Value s = op<arith::DivFOp>(op<arith::SubFOp>(m, constant(1)), op<arith::AddFOp>(m, constant(1)));
  SmallVector<double> series;
  for (int k = 0; k < (isSingle ? 5 : 11); ++k)
    series.push_back(2.0 / (2 * k + 1));
  Value result = op<arith::MulFOp>(s, polynomial(op<arith::MulFOp>(s, s), series));
  result = mulAdd(n, constant(kLn2High), mulAdd(n, constant(kLn2Low), result));

  result = where(x, Predicate::OEQ, 0, constant(-kInfinity), result);
  result = where(x, Predicate::OLT, 0, constant(std::numeric_limits<double>::quiet_NaN()), result);
  return where(x, Predicate::UEQ, kInfinity, x, result);
}

/// The logarithm of the rounded sum, times the ratio that undoes the rounding.
Value VectorMath::log1p(Value x) {
  Value sum = op<arith::AddFOp>(x, constant(1));
  Value result =
      op<arith::MulFOp>(log(sum), op<arith::DivFOp>(x, op<arith::SubFOp>(sum, constant(1))));
  return where(sum, Predicate::OEQ, 1, x, where(x, Predicate::OEQ, kInfinity, x, result));
}

/// Two fits: of erf(x) / x in x^2 below 1, and of ln(1 - erf(x)) from there to 4, where erf is 1.
Value VectorMath::erf(Value x) {
  Value magnitude = atMost(op<math::AbsFOp>(x), 4);
  Value small = op<arith::MulFOp>(
      x, polynomial(op<arith::MulFOp>(x, x), {1.12837917, -0.376126258, 0.112835852, -0.0268538134,
                                              0.00518833011, -0.000801021175, 7.8539098e-05}));
  Value tail = exp(polynomial(magnitude, {-0.000568725606, -1.12613924, -0.639770637, -0.10165029,
                                          0.0211184093, -0.00276185509, 0.000166810823}));
  return where(magnitude, Predicate::OLT, 1, small,
               op<math::CopySignOp>(op<arith::SubFOp>(constant(1), tail), x));
}

// LLVM would convert bf16 through a helper that older C runtimes lack, once for each element. It
// also does so to select between bf16 values, which rules out upstream's expansion.

Value VectorMath::fromBFloat(Value x) {
  Value half = op<arith::BitcastOp>(typeOf(builder.getI16Type()), x);
  return fromBits(op<arith::ShLIOp>(op<arith::ExtUIOp>(typeOf(bitsType), half), integer(16)));
}

Value VectorMath::toBFloat(Value x) {
  // Adding just under a half, and one more if the result is odd, rounds to nearest even.
  Value bits = bitsOf(x);
  Value isOdd = op<arith::AndIOp>(op<arith::ShRUIOp>(bits, integer(16)), integer(1));
  Value rounded = op<arith::AddIOp>(bits, op<arith::AddIOp>(isOdd, integer(0x7fff)));
  Value quietNan = op<arith::OrIOp>(bits, integer(0x400000));
  Value high = op<arith::ShRUIOp>(where(x, Predicate::UNO, 0, quietNan, rounded), integer(16));
  return op<arith::BitcastOp>(typeOf(builder.getBF16Type()),
                              op<arith::TruncIOp>(typeOf(builder.getI16Type()), high));
}

} // namespace edgewise
