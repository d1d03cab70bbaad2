// Lowers the math ops that LLVM has no instruction for, or only an inexact expansion.
#include "lib/Dense/DenseOp.h"

#include "edgewise/Passes.h"

#include "mlir/Conversion/MathToLibm/MathToLibm.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Math/Transforms/Passes.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/ImplicitLocOpBuilder.h"
#include "mlir/Transforms/DialectConversion.h"

#include <numbers>

namespace edgewise {
#define GEN_PASS_DEF_GRAPHEXPANDMATH
#include "edgewise/Passes.h.inc"

namespace {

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
    const SmallVector<double> fit{1, 0.999999706, 0.499991473, 0.166676387, 0.0418982302, 0.00829025901};
    SmallVector<double> doubled = isSingle ? fit : taylorFrom(0, 12);
    for (double &coefficient : doubled)
      coefficient *= 2;
    return mul(polynomial(r, doubled), halfPower);
  }

  Value expm1(Value x) { return math::CopySignOp::create(builder, expm1UpToSign(x), x); }

  Value tanh(Value x) {
    Value magnitude = atMost(math::AbsFOp::create(builder, x), 20);
    Value grown = expm1UpToSign(mul(magnitude, constant(2)));
    Value ratio = arith::DivFOp::create(builder, grown, arith::AddFOp::create(builder, grown, constant(2)));
    return math::CopySignOp::create(builder, ratio, x);
  }

private:
  Value constantOf(Type of, TypedAttr value) {
    auto vector = dyn_cast<VectorType>(of);
    return arith::ConstantOp::create(builder, vector ? DenseElementsAttr::get(vector, Attribute(value)) : value);
  }
  Value constant(double value) { return constantOf(type, builder.getFloatAttr(getElementTypeOrSelf(type), value)); }
  Value mul(Value lhs, Value rhs) { return arith::MulFOp::create(builder, lhs, rhs); }
  Value mulAdd(Value lhs, Value rhs, Value addend) {
    // One instruction where the CPU has it, and no call to the C library where it has not.
    auto flags = arith::FastMathFlags::contract;
    return arith::AddFOp::create(builder, arith::MulFOp::create(builder, lhs, rhs, flags), addend, flags);
  }
  /// NaN stays NaN.
  Value bound(arith::CmpFPredicate beyond, Value x, double limit) {
    Value value = constant(limit);
    return arith::SelectOp::create(builder, arith::CmpFOp::create(builder, beyond, x, value), value, x);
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
    auto vector = dyn_cast<VectorType>(type);
    Type bits = vector ? vector.clone(integer) : integer;
    Value power = arith::ShLIOp::create(builder, arith::BitcastOp::create(builder, bits, shifted),
                                        constantOf(bits, builder.getIntegerAttr(integer, mantissaBits)));
    return {arith::BitcastOp::create(builder, type, power), r};
  }

  /// 2 (h (e^r - 1) + (h - 1/2)) with h = 2^(n - 1), which cancels nothing near 0.
  Value expm1UpToSign(Value x) {
    auto [halfPower, r] = reduce(x, -40);
    Value nearZero = mul(r, polynomial(r, taylorFrom(1, isSingle ? 7 : 13)));
    Value half = mulAdd(halfPower, nearZero, arith::SubFOp::create(builder, halfPower, constant(0.5)));
    return mul(half, constant(2));
  }

  ImplicitLocOpBuilder builder;
  Type type;
  bool isSingle;
};

void expandExponentials(ModuleOp module) {
  module.walk([](Operation *op) {
    if (!isa<math::ExpOp, math::ExpM1Op, math::TanhOp>(op) ||
        !isa<Float32Type, Float64Type>(elementOf(op->getResult(0))))
      return;
    Exponentials exponentials(op);
    Value x = op->getOperand(0);
    op->getResult(0).replaceAllUsesWith(isa<math::ExpOp>(op)    ? exponentials.exp(x)
                                        : isa<math::TanhOp>(op) ? exponentials.tanh(x)
                                                                : exponentials.expm1(x));
    op->erase();
  });
}

struct GraphExpandMath : impl::GraphExpandMathBase<GraphExpandMath> {
  using Base::Base;

  void runOnOperation() override {
    if (vectorize)
      expandExponentials(getOperation());
    RewritePatternSet patterns(&getContext());
    populateMathToLibmConversionPatterns(patterns);
    math::populateExpansionPatterns(patterns, {"clampf"});
    arith::populateCeilFloorDivExpandOpsPatterns(patterns);
    // LLVM would call a helper that older C runtimes lack, for each element.
    arith::populateExpandBFloat16Patterns(patterns);
    ConversionTarget target(getContext());
    target.addIllegalOp<arith::CeilDivSIOp, arith::CeilDivUIOp, arith::FloorDivSIOp>();
    target.addDynamicallyLegalOp<arith::ExtFOp, arith::TruncFOp>([](Operation *op) {
      return !elementOf(op->getOperand(0)).isBF16() && !elementOf(op->getResult(0)).isBF16();
    });
    target.markUnknownOpDynamicallyLegal([](Operation *) { return true; });
    target.addIllegalOp<math::AcoshOp, math::AsinhOp, math::AtanhOp, math::CbrtOp, math::ClampFOp,
                        math::ErfOp, math::ErfcOp, math::ExpM1Op, math::Log1pOp>();
    if (failed(applyPartialConversion(getOperation(), target, std::move(patterns))))
      signalPassFailure();
  }
};

} // namespace
} // namespace edgewise
