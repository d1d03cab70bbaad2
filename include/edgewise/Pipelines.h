// The one pipeline behind edgewise-opt, edgewise-compile, the JIT and Python.
#ifndef EDGEWISE_PIPELINES_H
#define EDGEWISE_PIPELINES_H

#include "edgewise/jit.h"

#include "mlir/IR/DialectRegistry.h"
#include "mlir/Pass/PassManager.h"

namespace edgewise {

/// The options of one --graph-differentiate.
struct Gradient {
  llvm::SmallVector<int64_t> arguments, results;
};

struct PipelineOptions {
  ew_lowering lowering = EW_LOWERING_FUSED;
  /// By LLVM's name. Empty is this machine's or, beside a GPU, any of its architecture.
  std::string cpu;
  std::string symbol = EW_MODULE_SYMBOL;
  bool remarks = false;
  /// Each differentiates what the one before made.
  std::vector<Gradient> gradients = {};
  /// Whether the last makes a forward and a backward function.
  bool splitGradient = true;
  /// Architectures such as "sm_90"; none for the CPU.
  std::vector<std::string> gpus = {};
  /// The options of --convert-graph-to-gpu.
  std::string gpuSchedule = {};
  /// The path of the program that makes cubins; empty for PTX alone.
  std::string ptxas = {};
  /// The options of --convert-graph-to-sparse but `cpu`, and `fused-matrix` of --graph-fuse.
  std::string cpuSchedule = {};
};

/// The pipelines below take only options that pass this.
llvm::Error checkOptions(const PipelineOptions &options);

/// The dialects that programs use and lowerings make.
void registerDialects(mlir::DialectRegistry &registry);

/// From the surface form to kernel functions and their launches.
void buildKernelPipeline(mlir::OpPassManager &passes, const PipelineOptions &options);
/// From there to the LLVM dialect.
void buildLlvmPipeline(mlir::OpPassManager &passes, const PipelineOptions &options);

/// Offers them to an opt tool: `graph-lower-to-llvm` is the second, and `graph-compile` both.
void registerPipelines();

} // namespace edgewise

#endif
