// Lowers the math ops that LLVM has no instruction for, or only an inexact expansion.
#include "lib/Conversion/ExpandMath/VectorMath.h"
#include "lib/Conversion/KernelSize.h"
#include "lib/Dense/DenseOp.h"

#include "edgewise/Passes.h"

#include "mlir/Conversion/MathToLibm/MathToLibm.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Transforms/DialectConversion.h"
#include "llvm/ADT/TypeSwitch.h"

namespace edgewise {
#define GEN_PASS_DEF_GRAPHEXPANDMATH
#include "edgewise/Passes.h.inc"

namespace {

/// --graph-lower-gpu-kernels sees to these.
bool isOnGpu(Operation *op) { return op->getParentOfType<gpu::GPUModuleOp>(); }

/// What replaces the op, or null.
Value expand(Operation *op, bool vectorize) {
  if (op->getNumOperands() != 1 || op->getNumResults() != 1)
    return {};
  Value x = op->getOperand(0);
  Type from = elementOf(x), to = elementOf(op->getResult(0));
  if (isa<arith::ExtFOp>(op) && from.isBF16() && to.isF32())
    return VectorMath(op, op->getResult(0).getType()).fromBFloat(x);
  if (isa<arith::TruncFOp>(op) && from.isF32() && to.isBF16())
    return VectorMath(op, x.getType()).toBFloat(x);
  if (!vectorize || !isa<Float32Type, Float64Type>(from))
    return {};
  VectorMath functions(op, x.getType());
  return TypeSwitch<Operation *, Value>(op)
      .Case([&](math::ExpOp) { return functions.exp(x); })
      .Case([&](math::ExpM1Op) { return functions.expm1(x); })
      .Case([&](math::TanhOp) { return functions.tanh(x); })
      .Case([&](math::LogOp) { return functions.log(x); })
      .Case([&](math::Log1pOp) { return functions.log1p(x); })
      .Case([&](math::ErfOp) { return from.isF32() ? functions.erf(x) : Value(); })
      .Default(Value());
}

struct GraphExpandMath : impl::GraphExpandMathBase<GraphExpandMath> {
  using Base::Base;

  void runOnOperation() override {
    // Expanding can multiply a kernel's size by fifty, so that is checked on the way too.
    constexpr int64_t kExpansionsPerCheck = 2048;
    int64_t expansions = 0;
    WalkResult walk = getOperation().walk([&](Operation *op) -> WalkResult {
      Value expanded = isOnGpu(op) ? Value() : expand(op, vectorize);
      if (!expanded)
        return success();
      op->getResult(0).replaceAllUsesWith(expanded);
      op->erase();
      return ++expansions % kExpansionsPerCheck == 0 ? checkKernelSizes(getOperation()) : success();
    });
    if (walk.wasInterrupted() || failed(checkKernelSizes(getOperation())))
      return signalPassFailure();
    RewritePatternSet patterns(&getContext());
    populateMathToLibmConversionPatterns(patterns);
    arith::populateCeilFloorDivExpandOpsPatterns(patterns);
    ConversionTarget target(getContext());
    target.addIllegalOp<arith::CeilDivSIOp, arith::CeilDivUIOp, arith::FloorDivSIOp>();
    target.markUnknownOpDynamicallyLegal([](Operation *) { return true; });
    target.addLegalOp<gpu::GPUModuleOp>();
    target.markOpRecursivelyLegal<gpu::GPUModuleOp>();
    target.addIllegalOp<math::AcoshOp, math::AsinhOp, math::AtanhOp, math::CbrtOp, math::ErfOp,
                        math::ErfcOp, math::ExpM1Op, math::Log1pOp>();
    if (failed(applyPartialConversion(getOperation(), target, std::move(patterns))))
      signalPassFailure();
  }
};

} // namespace
} // namespace edgewise
