#include "edgewise/Pipelines.h"

#include "edgewise/Passes.h"
#include "lib/Pipelines/Compile.h"

#include "mlir/Conversion/AffineToStandard/AffineToStandard.h"
#include "mlir/Conversion/ConvertToLLVM/ToLLVMPass.h"
#include "mlir/Conversion/MathToFuncs/MathToFuncs.h"
#include "mlir/Conversion/ReconcileUnrealizedCasts/ReconcileUnrealizedCasts.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/Bufferization/Transforms/Passes.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/Passes.h"
#include "mlir/Dialect/MemRef/Transforms/Passes.h"
#include "mlir/Dialect/SparseTensor/Transforms/Passes.h"
#include "mlir/Pass/PassOptions.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;

namespace edgewise {
namespace {

struct PipelineFlags : PassPipelineOptions<PipelineFlags> {
  Option<ew_lowering> lowering{*this, "lowering", llvm::cl::desc("How to make kernels"),
                               loweringNames(), llvm::cl::init(EW_LOWERING_FUSED)};
  Option<std::string> cpu{*this, "cpu",
                          llvm::cl::desc("By LLVM's name; the default is this machine's")};
  Option<bool> remarks{*this, "remarks", llvm::cl::desc("Report each decision")};

  PipelineOptions toOptions() const {
    return {.lowering = lowering, .cpu = cpu, .remarks = remarks};
  }
};

} // namespace

void buildKernelPipeline(OpPassManager &passes, const PipelineOptions &options) {
  passes.addPass(createGraphNormalize());
  auto reorder = [&] {
    if (options.lowering != EW_LOWERING_REFERENCE)
      passes.addNestedPass<func::FuncOp>(createGraphReorder({options.remarks}));
  };
  reorder();
  for (const Gradient &gradient : options.gradients) {
    bool isLast = &gradient == &options.gradients.back();
    passes.addPass(createGraphDifferentiate({gradient.arguments, gradient.results,
                                             isLast && options.splitGradient, /*dropUnused=*/isLast,
                                             options.remarks}));
    reorder();
  }
  if (options.lowering == EW_LOWERING_REFERENCE)
    return passes.addPass(createConvertGraphToLoops());
  if (options.lowering == EW_LOWERING_SPARSIFIER)
    passes.addPass(createConvertGraphToLinalg());
  passes.addNestedPass<func::FuncOp>(createGraphFuse({options.remarks}));
  passes.addPass(createConvertGraphToSparse({options.cpu}));
}

void buildLlvmPipeline(OpPassManager &passes, const PipelineOptions &options) {
  if (options.lowering == EW_LOWERING_SPARSIFIER) {
    passes.addPass(createSparseReinterpretMapPass());
    passes.addPass(createSparsificationPass(
        SparsificationOptions(SparseParallelizationStrategy::kNone, /*enableRT=*/false)));
  }
  passes.addPass(createSparseTensorCodegenPass());
  passes.addPass(createStorageSpecifierToLLVMPass());
  passes.addPass(createConvertGraphToRuntime({options.cpu, options.symbol}));
  // By now no user function can shadow the C library, and no fold has merged two conversions.
  passes.addPass(createGraphExpandMath({/*vectorize=*/options.lowering != EW_LOWERING_REFERENCE}));
  if (options.lowering == EW_LOWERING_SPARSIFIER) {
    bufferization::OneShotBufferizePassOptions bufferize;
    // All that is left is to copy each result to where it already is, which needs no analysis.
    bufferize.copyBeforeWrite = true;
    passes.addPass(bufferization::createOneShotBufferizePass(bufferize));
    passes.addPass(createCanonicalizerPass());
  }

  passes.addPass(createConvertLinalgToLoopsPass());
  passes.addPass(createConvertMathToFuncs());
  passes.addPass(memref::createExpandStridedMetadataPass());
  passes.addPass(createLowerAffinePass());
  passes.addPass(createSCFToControlFlowPass());
  passes.addPass(createConvertToLLVMPass());
  passes.addPass(createReconcileUnrealizedCastsPass());
}

void registerPipelines() {
  PassPipelineRegistration<PipelineFlags>(
      "graph-lower-to-llvm", "Lower kernel functions and their launches to the LLVM dialect",
      [](OpPassManager &passes, const PipelineFlags &flags) {
        buildLlvmPipeline(passes, flags.toOptions());
      });
  PassPipelineRegistration<PipelineFlags>("graph-compile",
                                          "Lower the surface form to the LLVM dialect",
                                          [](OpPassManager &passes, const PipelineFlags &flags) {
                                            buildKernelPipeline(passes, flags.toOptions());
                                            buildLlvmPipeline(passes, flags.toOptions());
                                          });
}

} // namespace edgewise
