#include "lib/Pipelines/Compile.h"

#include "edgewise/Passes.h"
#include "lib/Target/Cpu.h"

#include "mlir/IR/Diagnostics.h"
#include "mlir/Parser/Parser.h"
#include "llvm/Support/SourceMgr.h"

using namespace mlir;

namespace edgewise {
namespace {

std::string withPosition(const Diagnostic &remark) {
  auto position = remark.getLocation()->findInstanceOf<FileLineColLoc>();
  auto name = remark.getLocation()->findInstanceOf<NameLoc>();
  std::string text =
      (name && name.getName() == kBackwardLocation ? "backward: " : "") + remark.str();
  if (!position)
    return text;
  return (position.getFilename().getValue() + ":" + Twine(position.getLine()) + ":" +
          Twine(position.getColumn()) + ": " + text)
      .str();
}

} // namespace

FailureOr<std::string> compile(std::unique_ptr<llvm::MemoryBuffer> source,
                               const PipelineOptions &options, CodeFormat format,
                               llvm::raw_ostream &errors,
                               llvm::function_ref<void(const std::string &)> onRemark) {
  DialectRegistry registry;
  registerDialects(registry);
  MLIRContext context(registry, MLIRContext::Threading::DISABLED);
  context.printOpOnDiagnostic(false);
  llvm::SourceMgr sources;
  sources.AddNewSourceBuffer(std::move(source), {});
  SourceMgrDiagnosticHandler errorHandler(sources, &context, errors);
  ScopedDiagnosticHandler remarkHandler(&context, [&](Diagnostic &diagnostic) {
    if (diagnostic.getSeverity() != DiagnosticSeverity::Remark)
      return failure();
    onRemark(withPosition(diagnostic));
    return success();
  });

  OwningOpRef<ModuleOp> module = parseSourceFile<ModuleOp>(sources, &context);
  if (!module)
    return failure();
  if (!(*module)->hasAttrOfType<StringAttr>(kCpuAttribute)) {
    PassManager passes(&context);
    buildKernelPipeline(passes, options);
    buildLlvmPipeline(passes, options);
    if (failed(passes.run(*module)))
      return failure();
  } else if (!options.gradients.empty()) {
    return emitError(module->getLoc(),
                     "the module is lowered already, so it cannot be differentiated");
  }
  return emitCode(*module, format);
}

} // namespace edgewise
