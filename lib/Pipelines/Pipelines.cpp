#include "edgewise/Pipelines.h"

#include "edgewise/Passes.h"
#include "lib/Conversion/GpuToNvvm/GpuToBinary.h"
#include "lib/Pipelines/Compile.h"
#include "lib/Target/Gpu.h"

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
  ListOption<std::string> gpus{*this, "gpu", llvm::cl::desc("GPU architectures, such as sm_90")};
  Option<std::string> gpuSchedule{*this, "gpu-schedule",
                                  llvm::cl::desc("The options of --convert-graph-to-gpu")};
  Option<std::string> cpuSchedule{*this, "cpu-schedule", llvm::cl::desc("Tunes the CPU's kernels")};

  PipelineOptions toOptions() const {
    return {.lowering = lowering,
            .cpu = cpu,
            .remarks = remarks,
            .gpus = {gpus.begin(), gpus.end()},
            .gpuSchedule = gpuSchedule,
            .cpuSchedule = cpuSchedule};
  }
};

/// What two passes let a user tune for a CPU.
struct CpuSchedule : PassPipelineOptions<CpuSchedule> {
  static inline const ConvertGraphToSparseOptions kDefaults;
  Option<unsigned> prefetchBytes{*this, "prefetch-bytes", llvm::cl::init(kDefaults.prefetchBytes)};
  Option<unsigned> blockBytes{*this, "block-bytes", llvm::cl::init(kDefaults.blockBytes)};
  Option<unsigned> streamBytes{*this, "stream-bytes", llvm::cl::init(kDefaults.streamBytes)};
  Option<unsigned> fusedMatrix{*this, "fused-matrix",
                               llvm::cl::init(GraphFuseOptions().fusedMatrix)};

  llvm::Error read(const std::string &text) {
    std::string defaults;
    llvm::raw_string_ostream stream(defaults);
    print(stream);
    if (succeeded(parseFromString(text, llvm::nulls())))
      return llvm::Error::success();
    return llvm::createStringError("cannot read the CPU schedule '" + text + "'; the default is '" +
                                   StringRef(defaults).trim("{} ") + "'");
  }
};

llvm::Expected<std::unique_ptr<Pass>> createScheduledGpuPass(const PipelineOptions &options) {
  std::unique_ptr<Pass> pass = createConvertGraphToGpu({.remarks = options.remarks});
  if (succeeded(
          pass->initializeOptions(options.gpuSchedule, [](const Twine &) { return failure(); })))
    return pass;
  std::string example;
  llvm::raw_string_ostream stream(example);
  createConvertGraphToGpu({.remarks = options.remarks})->printAsTextualPipeline(stream);
  return llvm::createStringError("cannot read the GPU schedule '" + options.gpuSchedule +
                                 "'; the default is '" +
                                 StringRef(example).split('{').second.rtrim("} ") + "'");
}

/// Unlike upstream's PassPipelineRegistration, this can refuse options.
void registerPipeline(StringRef name, StringRef summary,
                      void (*build)(OpPassManager &, const PipelineOptions &)) {
  registerPassPipeline(
      name, summary,
      [build](OpPassManager &passes, StringRef text,
              function_ref<LogicalResult(const Twine &)> fail) {
        PipelineFlags flags;
        if (failed(flags.parseFromString(text)))
          return failure();
        if (llvm::Error error = checkOptions(flags.toOptions()))
          return fail(toString(std::move(error)));
        build(passes, flags.toOptions());
        return success();
      },
      [](function_ref<void(const detail::PassOptions &)> describe) { describe(PipelineFlags()); });
}

} // namespace

llvm::Error checkOptions(const PipelineOptions &options) {
  if (options.gpus.empty() && !options.gpuSchedule.empty())
    return llvm::createStringError("the GPU schedule '" + options.gpuSchedule +
                                   "' needs a GPU architecture, such as sm_90");
  if (options.gpus.empty())
    return CpuSchedule().read(options.cpuSchedule);
  if (!options.cpuSchedule.empty())
    return llvm::createStringError("the CPU schedule '" + options.cpuSchedule +
                                   "' does not apply to " + options.gpus[0]);
  for (const std::string &name : options.gpus) {
    if (llvm::Error error = GpuTarget::named(name).takeError())
      return error;
    if (llvm::count(options.gpus, name) > 1)
      return llvm::createStringError("the GPU architecture '" + name + "' is named twice");
  }
  if (options.lowering != EW_LOWERING_FUSED)
    return llvm::createStringError(
        Twine("the ") + (options.lowering == EW_LOWERING_REFERENCE ? "reference" : "sparsifier") +
        " lowering is for CPUs only; " + options.gpus[0] + " needs the fused one");
  return createScheduledGpuPass(options).takeError();
}

void buildKernelPipeline(OpPassManager &passes, const PipelineOptions &options) {
  passes.addPass(createGraphNormalize());
  auto reorder = [&] {
    if (options.lowering != EW_LOWERING_REFERENCE)
      passes.addNestedPass<func::FuncOp>(
          createGraphReorder({options.remarks, /*forGpu=*/!options.gpus.empty()}));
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
  CpuSchedule schedule;
  llvm::cantFail(schedule.read(options.cpuSchedule));
  passes.addNestedPass<func::FuncOp>(createGraphFuse({options.remarks, schedule.fusedMatrix}));
  passes.addPass(options.gpus.empty()
                     ? createConvertGraphToSparse({options.cpu, schedule.prefetchBytes,
                                                   schedule.blockBytes, schedule.streamBytes})
                     : llvm::cantFail(createScheduledGpuPass(options)));
}

void buildGpuBinaryPipeline(OpPassManager &passes, const PipelineOptions &options) {
  passes.addPass(createGraphLowerGpuKernels());
  passes.addPass(createGpuToBinary(options.gpus, options.ptxas));
}

void buildLlvmPipeline(OpPassManager &passes, const PipelineOptions &options) {
  if (!options.gpus.empty()) {
    buildGpuBinaryPipeline(passes, options);
    // The host only calls the runtime, so it needs no more passes, and no particular CPU.
    return passes.addPass(createConvertGraphToRuntime(
        {options.cpu.empty() ? "generic" : options.cpu, options.symbol}));
  }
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
  registerPipeline("graph-lower-to-llvm",
                   "Lower kernel functions and their launches to the LLVM dialect",
                   buildLlvmPipeline);
  registerPipeline("graph-compile", "Lower the surface form to the LLVM dialect",
                   [](OpPassManager &passes, const PipelineOptions &options) {
                     buildKernelPipeline(passes, options);
                     buildLlvmPipeline(passes, options);
                   });
}

} // namespace edgewise
