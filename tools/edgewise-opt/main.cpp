#include "edgewise/Passes.h"
#include "edgewise/Pipelines.h"
#include "lib/Pipelines/Compile.h"
#include "lib/Pipelines/TextChecks.h"

#include "mlir/Dialect/SparseTensor/Transforms/Passes.h"
#include "mlir/IR/Diagnostics.h"
#include "mlir/Support/FileUtilities.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "mlir/Transforms/Passes.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/ToolOutputFile.h"

using namespace mlir;

namespace {

LogicalResult checkText(const llvm::MemoryBuffer &input) {
  llvm::SourceMgr sources;
  sources.AddNewSourceBuffer(llvm::MemoryBuffer::getMemBuffer(input.getMemBufferRef()), {});
  MLIRContext context(MLIRContext::Threading::DISABLED);
  SourceMgrDiagnosticHandler printer(sources, &context);
  return edgewise::checkText(sources, context);
}

/// Upstream's driver, with the text checked before it is parsed.
LogicalResult run(int argc, char **argv, DialectRegistry &registry) {
  auto [inputPath, outputPath] =
      registerAndParseCLIOptions(argc, argv, "Runs Edgewise's passes on IR\n", registry);
  MlirOptMainConfig config = MlirOptMainConfig::createFromCLOptions();
  if (config.shouldShowDialects() || config.shouldListPasses())
    return MlirOptMain(argc, argv, inputPath, outputPath, registry);

  llvm::InitLLVM signalHandlers(argc, argv);
  std::string error;
  std::unique_ptr<llvm::MemoryBuffer> input = openInputFile(inputPath, &error);
  std::unique_ptr<llvm::ToolOutputFile> output =
      input ? openOutputFile(outputPath, &error) : nullptr;
  if (!output) {
    llvm::errs() << error << "\n";
    return failure();
  }
  if (failed(checkText(*input)) ||
      failed(MlirOptMain(output->os(), std::move(input), registry, config)))
    return failure();
  output->keep();
  return success();
}

} // namespace

int main(int argc, char **argv) try {
  DialectRegistry registry;
  edgewise::registerDialects(registry);
  edgewise::registerEdgewisePasses();
  edgewise::registerPipelines();
  registerTransformsPasses();
  registerSparseTensorPasses();
  return edgewise::withLargeStack([&] { return asMainReturnCode(run(argc, argv, registry)); });
} catch (const std::bad_alloc &) {
  llvm::errs() << "edgewise-opt: error: out of memory\n";
  return 1;
}
