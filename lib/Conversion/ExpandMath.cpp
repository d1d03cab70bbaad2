// Lowers the math ops that LLVM has no instruction for, or only an inexact expansion.
#include "lib/Dense/DenseOp.h"

#include "edgewise/Passes.h"

#include "mlir/Conversion/MathToLibm/MathToLibm.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/ImplicitLocOpBuilder.h"
#include "mlir/Transforms/DialectConversion.h"

#include <numbers>

namespace edgewise {
#define GEN_PASS_DEF_GRAPHEXPANDMATH
#include "edgewise/Passes.h.inc"

namespace {

Type withElement(Type type, Type element) {
  auto vector = dyn_cast<VectorType>(type);
  return vector ? vector.clone(element) : element;
}

Value splat(ImplicitLocOpBuilder &builder, Type type, TypedAttr value) {
  auto vector = dyn_cast<VectorType>(type);
  return arith::ConstantOp::create(
      builder, vector ? DenseElementsAttr::get(vector, Attribute(value)) : value);
}

/// Converts between f32 and bf16 in integers. LLVM would call a helper that older C runtimes lack
/// for each element, and does so for upstream's expansion too, which selects between bf16 values.
Value convertBFloat(Operation *op) {
  ImplicitLocOpBuilder builder(op->getLoc(), op);
  Value input = op->getOperand(0);
  Type result = op->getResult(0).getType();
  Type wide = withElement(result, builder.getI32Type()),
       narrow = withElement(result, builder.getI16Type());
  auto constant = [&](int32_t value) {
    return splat(builder, wide, builder.getI32IntegerAttr(value));
  };
  if (isa<arith::ExtFOp>(op)) {
    Value bits =
        arith::ExtUIOp::create(builder, wide, arith::BitcastOp::create(builder, narrow, input));
    return arith::BitcastOp::create(builder, result,
                                    arith::ShLIOp::create(builder, bits, constant(16)));
  }
  // Adding just under a half, and one more if the result is odd, rounds to nearest even.
  Value bits = arith::BitcastOp::create(builder, wide, input);
  Value isOdd = arith::AndIOp::create(builder, arith::ShRUIOp::create(builder, bits, constant(16)),
                                      constant(1));
  Value rounded =
      arith::AddIOp::create(builder, bits, arith::AddIOp::create(builder, isOdd, constant(0x7fff)));
  Value isNan = arith::CmpFOp::create(builder, arith::CmpFPredicate::UNO, input, input);
  Value high = arith::SelectOp::create(builder, isNan, constant(0x7fc0),
                                       arith::ShRUIOp::create(builder, rounded, constant(16)));
  return arith::BitcastOp::create(builder, result, arith::TruncIOp::create(builder, narrow, high));
}

/// Exponentials of f32 or f64 scalars or vectors, from e^x = 2^n e^r with |r| <= ln(2) / 2.
class Exponentials {
public:
  explicit Exponentials(Operation *op)
      : builder(op->getLoc(), op), type(op->getResult(0).getType()),
        isSingle(getElementTypeOrSelf(type).isF32()) {}

  Value exp(Value x) {
    // At the lower bound the power of two is 0, so results below twice the smallest normal number
    // are flushed. At the upper bound the product overflows.
    auto [halfPower, r] = reduce(x, isSingle ? -87.4 : -708.5);
    // A fit that minimises the relative error, which is 1e-7.
    const SmallVector<double> fit{1,           0.999999706,  0.499991473,
                                  0.166676387, 0.0418982302, 0.00829025901};
    SmallVector<double> doubled = isSingle ? fit : taylorFrom(0, 12);
    for (double &coefficient : doubled)
      coefficient *= 2;
    return mul(polynomial(r, doubled), halfPower);
  }

  Value expm1(Value x) { return math::CopySignOp::create(builder, expm1UpToSign(x), x); }

  Value tanh(Value x) {
    Value magnitude = atMost(math::AbsFOp::create(builder, x), 20);
    Value grown = expm1UpToSign(mul(magnitude, constant(2)));
    Value ratio =
        arith::DivFOp::create(builder, grown, arith::AddFOp::create(builder, grown, constant(2)));
    return math::CopySignOp::create(builder, ratio, x);
  }

private:
  Value constant(double value) {
    return splat(builder, type, builder.getFloatAttr(getElementTypeOrSelf(type), value));
  }
  Value mul(Value lhs, Value rhs) { return arith::MulFOp::create(builder, lhs, rhs); }
  Value mulAdd(Value lhs, Value rhs, Value addend) {
    // One instruction where the CPU has it, and no call to the C library where it has not.
    auto flags = arith::FastMathFlags::contract;
    return arith::AddFOp::create(builder, arith::MulFOp::create(builder, lhs, rhs, flags), addend,
                                 flags);
  }
  /// NaN stays NaN.
  Value bound(arith::CmpFPredicate beyond, Value x, double limit) {
    Value value = constant(limit);
    return arith::SelectOp::create(builder, arith::CmpFOp::create(builder, beyond, x, value), value,
                                   x);
  }
  Value atMost(Value x, double limit) { return bound(arith::CmpFPredicate::OGT, x, limit); }

  /// 1 / k!, for k from `first` to `last`.
  static SmallVector<double> taylorFrom(int first, int last) {
    SmallVector<double> coefficients{1};
    for (int k = 1; k <= last; ++k)
      coefficients.push_back(coefficients.back() / k);
    coefficients.erase(coefficients.begin(), coefficients.begin() + first);
    return coefficients;
  }

  Value polynomial(Value x, ArrayRef<double> coefficients) {
    Value sum = constant(coefficients.back());
    for (double coefficient : llvm::reverse(coefficients.drop_back()))
      sum = mulAdd(sum, x, constant(coefficient));
    return sum;
  }

  /// Returns 2^(n - 1), which unlike 2^n is finite wherever e^x is, and r.
  std::pair<Value, Value> reduce(Value x, double least) {
    x = atMost(bound(arith::CmpFPredicate::OLT, x, least), isSingle ? 89 : 710);
    int mantissaBits = isSingle ? 23 : 52, exponentBias = isSingle ? 127 : 1023;
    // Adding this rounds to an integer, and leaves the exponent field in the lowest bits.
    Value shifter = constant(std::ldexp(1.5, mantissaBits) + exponentBias - 1);
    Value shifted = mulAdd(x, constant(std::numbers::log2e), shifter);
    Value n = arith::SubFOp::create(builder, shifted, shifter);
    // ln(2) in two parts, the first so short that its product with n is exact.
    constexpr double kLn2High = 0x1.62e4p-1, kLn2Low = 0x1.7f7d1cf79abcap-20;
    Value r = mulAdd(n, constant(-kLn2Low), mulAdd(n, constant(-kLn2High), x));

    Type integer = builder.getIntegerType(isSingle ? 32 : 64);
    Type bits = withElement(type, integer);
    Value power =
        arith::ShLIOp::create(builder, arith::BitcastOp::create(builder, bits, shifted),
                              splat(builder, bits, builder.getIntegerAttr(integer, mantissaBits)));
    return {arith::BitcastOp::create(builder, type, power), r};
  }

  /// 2 (h (e^r - 1) + (h - 1/2)) with h = 2^(n - 1), which cancels nothing near 0.
  Value expm1UpToSign(Value x) {
    auto [halfPower, r] = reduce(x, -40);
    Value nearZero = mul(r, polynomial(r, taylorFrom(1, isSingle ? 7 : 13)));
    Value half =
        mulAdd(halfPower, nearZero, arith::SubFOp::create(builder, halfPower, constant(0.5)));
    return mul(half, constant(2));
  }

  ImplicitLocOpBuilder builder;
  Type type;
  bool isSingle;
};

/// What replaces the op, or null.
Value expand(Operation *op, bool vectorize) {
  if (isa<arith::ExtFOp, arith::TruncFOp>(op)) {
    Type from = elementOf(op->getOperand(0)), to = elementOf(op->getResult(0));
    return (from.isBF16() && to.isF32()) || (from.isF32() && to.isBF16()) ? convertBFloat(op)
                                                                          : Value();
  }
  if (!vectorize || !isa<math::ExpOp, math::ExpM1Op, math::TanhOp>(op) ||
      !isa<Float32Type, Float64Type>(elementOf(op->getResult(0))))
    return {};
  Exponentials exponentials(op);
  Value x = op->getOperand(0);
  if (isa<math::ExpOp>(op))
    return exponentials.exp(x);
  return isa<math::TanhOp>(op) ? exponentials.tanh(x) : exponentials.expm1(x);
}

struct GraphExpandMath : impl::GraphExpandMathBase<GraphExpandMath> {
  using Base::Base;

  void runOnOperation() override {
    getOperation().walk([&](Operation *op) {
      if (Value expanded = expand(op, vectorize)) {
        op->getResult(0).replaceAllUsesWith(expanded);
        op->erase();
      }
    });
    RewritePatternSet patterns(&getContext());
    populateMathToLibmConversionPatterns(patterns);
    arith::populateCeilFloorDivExpandOpsPatterns(patterns);
    ConversionTarget target(getContext());
    target.addIllegalOp<arith::CeilDivSIOp, arith::CeilDivUIOp, arith::FloorDivSIOp>();
    target.markUnknownOpDynamicallyLegal([](Operation *) { return true; });
    target.addIllegalOp<math::AcoshOp, math::AsinhOp, math::AtanhOp, math::CbrtOp, math::ErfOp,
                        math::ErfcOp, math::ExpM1Op, math::Log1pOp>();
    if (failed(applyPartialConversion(getOperation(), target, std::move(patterns))))
      signalPassFailure();
  }
};

} // namespace
} // namespace edgewise
