// Upstream's patterns, but with calls of lib/DeviceMath where they would call libdevice.
#include "dialects/graph/GraphOps.h"
#include "lib/Conversion/ExpandMath/VectorMath.h"
#include "lib/Conversion/KernelSize.h"
#include "lib/Target/Gpu.h"

#include "edgewise/Passes.h"
#include "edgewise/module_abi.h"

#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/GPUToNVVM/GPUToNVVMPass.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Conversion/UBToLLVM/UBToLLVM.h"
#include "mlir/Conversion/VectorToLLVM/ConvertVectorToLLVM.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/Support/Regex.h"

namespace edgewise {
#define GEN_PASS_DEF_GRAPHLOWERGPUKERNELS
#include "edgewise/Passes.h.inc"

namespace {

constexpr size_t kLaunchCounts = offsetof(ew_device_launch, pieces) / sizeof(int64_t);
constexpr size_t kLaunchFields = sizeof(ew_device_launch) / sizeof(int64_t);

/// The driver would read whatever parameters a kernel declares.
LogicalResult verifyCallee(graph::DeviceLaunchOp launch, SymbolTableCollection &symbols) {
  Operation *symbol = symbols.lookupNearestSymbolFrom(launch, launch.getCallee());
  if (isa_and_present<LLVM::LLVMFuncOp>(symbol) &&
      symbol->hasAttr(NVVM::NVVMDialect::getKernelFuncAttrName()))
    return success(); // This pass has run already.
  auto callee = dyn_cast_if_present<gpu::GPUFuncOp>(symbol);
  if (!callee || !callee.isKernel())
    return launch.emitOpError("needs a gpu.func that is a kernel, got ") << launch.getCallee();
  size_t numPointers =
      kLaunchFields - kLaunchCounts + launch.getInputs().size() + launch.getNumResults();
  SmallVector<Type> expected(kLaunchCounts, IntegerType::get(launch.getContext(), 64));
  expected.append(numPointers, LLVM::LLVMPointerType::get(launch.getContext(), 1));
  if (!llvm::equal(callee.getArgumentTypes(), expected))
    return launch.emitOpError("needs a kernel that takes ")
           << kLaunchCounts << " i64 and " << numPointers << " !llvm.ptr<1>, got ("
           << callee.getArgumentTypes() << ")";
  int32_t threads = launch.getSchedule().getThreads();
  if (auto size = callee.getKnownBlockSize(); size && *size != ArrayRef{threads, 1, 1})
    return launch.emitOpError("has blocks of ")
           << threads << " threads, but its kernel is for " << callee.getKnownBlockSizeAttr();
  return success();
}

LogicalResult verifyName(gpu::GPUFuncOp function) {
  StringRef name = function.getName();
  if (llvm::Regex("^[A-Za-z][A-Za-z0-9_]*$").match(name) && !name.starts_with(kDeviceMathPrefix))
    return success();
  return function.emitOpError("needs a name of letters, digits and underscores that starts with a "
                              "letter and not with '")
         << kDeviceMathPrefix << "', got '" << name << "'";
}

/// Whether NVPTX has no instructions for the op, or only inexact ones.
bool needsFormula(Operation *op) {
  if (!isa_and_present<math::MathDialect>(op->getDialect()))
    return isa<arith::RemFOp>(op);
  return !isa<math::AbsFOp, math::AbsIOp, math::CeilOp, math::CopySignOp, math::CountLeadingZerosOp,
              math::CountTrailingZerosOp, math::CtPopOp, math::FloorOp, math::FmaOp,
              math::IsFiniteOp, math::IsNaNOp, math::RoundEvenOp, math::RoundOp, math::RsqrtOp,
              math::SqrtOp, math::TruncOp>(op);
}

/// The CPU's formula, where that suits a GPU too; otherwise null.
Value expandAsOnCpu(Operation *op) {
  Value x = op->getOperand(0);
  if (!isa<Float32Type, Float64Type>(x.getType()))
    return {};
  VectorMath functions(op, x.getType());
  if (isa<math::ExpM1Op>(op))
    return functions.expm1(x);
  if (isa<math::TanhOp>(op))
    return functions.tanh(x);
  return isa<math::ErfOp>(op) && x.getType().isF32() ? functions.erf(x) : Value();
}

/// `math.exp` on f32 calls `ew_exp_f32`.
LogicalResult replaceByCall(Operation *op, SymbolTable &symbols) {
  Type type = op->getResult(0).getType();
  if (!type.isIntOrFloat() || !op->hasTrait<OpTrait::SameOperandsAndResultType>())
    return op->emitOpError("has no lowering for GPUs in this form");
  std::string name;
  llvm::raw_string_ostream(name) << kDeviceMathPrefix << op->getName().stripDialect() << "_"
                                 << type;
  IRRewriter rewriter(op->getContext());
  auto callee = symbols.lookup<LLVM::LLVMFuncOp>(name);
  if (!callee) {
    callee = LLVM::LLVMFuncOp::create(
        rewriter, op->getLoc(), name,
        LLVM::LLVMFunctionType::get(type, llvm::to_vector(op->getOperandTypes())));
    symbols.insert(callee);
  }
  rewriter.setInsertionPoint(op);
  rewriter.replaceOpWithNewOp<LLVM::CallOp>(op, callee, op->getOperands());
  return success();
}

/// NVPTX's conversion of a float to i1 gives true for 0 and false for 1.
void replaceByComparison(Operation *conversion) {
  IRRewriter rewriter(conversion);
  Location loc = conversion->getLoc();
  Value x = conversion->getOperand(0);
  Value magnitude = math::AbsFOp::create(rewriter, loc, x);
  Value one = arith::ConstantOp::create(rewriter, loc, rewriter.getOneAttr(x.getType()));
  rewriter.replaceOpWithNewOp<arith::CmpFOp>(conversion, arith::CmpFPredicate::OGE, magnitude, one);
}

LogicalResult lower(gpu::GPUModuleOp kernels) {
  MLIRContext *context = kernels.getContext();
  SymbolTable symbols(kernels);
  WalkResult walk = kernels.walk([&](Operation *op) -> WalkResult {
    if (auto function = dyn_cast<gpu::GPUFuncOp>(op))
      return verifyName(function);
    if (isa<arith::FPToSIOp, arith::FPToUIOp>(op) && op->getResult(0).getType().isInteger(1)) {
      replaceByComparison(op);
      return success();
    }
    if (!needsFormula(op))
      return success();
    Value expanded = expandAsOnCpu(op);
    if (!expanded)
      return replaceByCall(op, symbols);
    IRRewriter(context).replaceOp(op, expanded);
    return success();
  });
  if (walk.wasInterrupted())
    return failure();

  RewritePatternSet expansions(context);
  populateSCFToControlFlowConversionPatterns(expansions);
  arith::populateCeilFloorDivExpandOpsPatterns(expansions);
  ConversionTarget expanded(*context);
  expanded.addIllegalDialect<scf::SCFDialect>();
  expanded.addIllegalOp<arith::CeilDivSIOp, arith::CeilDivUIOp, arith::FloorDivSIOp>();
  expanded.markUnknownOpDynamicallyLegal([](Operation *) { return true; });
  if (failed(applyPartialConversion(kernels, expanded, std::move(expansions))))
    return failure();

  LLVMTypeConverter converter(context);
  configureGpuToNVVMTypeConverter(converter);
  RewritePatternSet patterns(context);
  // These include libdevice's for such ops as math.sqrt, so they come last.
  populateGpuToNVVMConversionPatterns(converter, patterns, /*benefit=*/0);
  arith::populateArithToLLVMConversionPatterns(converter, patterns);
  cf::populateControlFlowToLLVMConversionPatterns(converter, patterns);
  populateMathToLLVMConversionPatterns(converter, patterns);
  ub::populateUBToLLVMConversionPatterns(converter, patterns);
  populateVectorToLLVMConversionPatterns(converter, patterns);
  ConversionTarget lowered(*context);
  lowered.addLegalDialect<LLVM::LLVMDialect, NVVM::NVVMDialect>();
  lowered.addLegalOp<gpu::GPUModuleOp>();
  return applyFullConversion(kernels, lowered, std::move(patterns));
}

struct GraphLowerGpuKernels : impl::GraphLowerGpuKernelsBase<GraphLowerGpuKernels> {
  using Base::Base;

  void runOnOperation() override {
    SymbolTableCollection symbols;
    WalkResult walk = getOperation().walk(
        [&](graph::DeviceLaunchOp launch) -> WalkResult { return verifyCallee(launch, symbols); });
    if (walk.wasInterrupted())
      return signalPassFailure();
    for (auto kernels : getOperation().getOps<gpu::GPUModuleOp>())
      if (failed(checkKernelSizes(kernels)) || failed(lower(kernels)))
        return signalPassFailure();
  }
};

} // namespace
} // namespace edgewise
