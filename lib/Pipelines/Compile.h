#ifndef EDGEWISE_LIB_PIPELINES_COMPILE_H
#define EDGEWISE_LIB_PIPELINES_COMPILE_H

#include "edgewise/Pipelines.h"
#include "lib/Pipelines/LargeStack.h"
#include "lib/Target/Object.h"

#include "llvm/Support/CommandLine.h"
#include "llvm/Support/MemoryBuffer.h"

namespace edgewise {

inline llvm::cl::ValuesClass loweringNames() {
  return llvm::cl::values(
      clEnumValN(EW_LOWERING_FUSED, "fused", "Reordered, fused, vectorised and threaded"),
      clEnumValN(EW_LOWERING_REFERENCE, "reference", "One plain loop nest for each op"),
      clEnumValN(EW_LOWERING_SPARSIFIER, "sparsifier",
                 "Weighted sums through upstream's sparsifier"));
}

/// How the LLVM pipeline starts for a GPU: from a `gpu.module` to a `gpu.binary`.
void buildGpuBinaryPipeline(mlir::OpPassManager &passes, const PipelineOptions &options);

/// Each may be empty.
struct Listeners {
  /// Gets each remark, after its position.
  std::function<void(const std::string &)> onRemark = {};
  std::function<void(const ew_diagnostic &)> onDiagnostic = {};
  /// Sees the module while its public functions still have their types.
  std::function<void(mlir::ModuleOp)> onKernels = {};
};

/// Compiles IR text: the surface form, a module with GPU kernels, or what the pipeline made of
/// either in the LLVM dialect. Errors go to `errors`, with their source lines. The options may name
/// several CPUs, joined by commas.
mlir::FailureOr<std::string> compile(std::unique_ptr<llvm::MemoryBuffer> source,
                                     const PipelineOptions &options, CodeFormat format,
                                     llvm::raw_ostream &errors, const Listeners &listeners);

} // namespace edgewise

#endif
