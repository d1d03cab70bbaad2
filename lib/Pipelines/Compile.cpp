#include "lib/Pipelines/Compile.h"

#include "edgewise/Passes.h"
#include "lib/Pipelines/TextChecks.h"
#include "lib/Target/Cpu.h"
#include "lib/Target/Gpu.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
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

void report(const Diagnostic &diagnostic, const Listeners &listeners) {
  auto position = diagnostic.getLocation()->findInstanceOf<FileLineColLoc>();
  std::string file = position ? position.getFilename().str() : "", message = diagnostic.str();
  DiagnosticSeverity severity = diagnostic.getSeverity();
  listeners.onDiagnostic({severity == DiagnosticSeverity::Error     ? EW_SEVERITY_ERROR
                          : severity == DiagnosticSeverity::Warning ? EW_SEVERITY_WARNING
                                                                    : EW_SEVERITY_NOTE,
                          file.c_str(), position ? int32_t(position.getLine()) : 0,
                          position ? int32_t(position.getColumn()) : 0, message.c_str()});
  for (const Diagnostic &note : diagnostic.getNotes())
    report(note, listeners);
}

bool isGpuCode(CodeFormat format) {
  return format == CodeFormat::Ptx || format == CodeFormat::Cubin;
}

/// Refuses what only the passes could have done.
LogicalResult checkLowered(ModuleOp module, const PipelineOptions &options, CodeFormat format) {
  auto refuse = [&] { return emitError(module.getLoc(), "the module is lowered already, so "); };
  if (!options.gradients.empty())
    return refuse() << "it cannot be differentiated";
  if (StringRef(options.cpu).contains(','))
    return refuse() << "it cannot be compiled for several CPUs";
  if (isGpuCode(format))
    return refuse() << "its kernels cannot be written alone";
  auto architectures = module->getAttrOfType<ArrayAttr>(kGpuAttribute);
  for (const std::string &name : options.gpus)
    if (!architectures ||
        !llvm::is_contained(architectures, StringAttr::get(module.getContext(), name)))
      return refuse() << "it cannot be compiled for " << name;
  return success();
}

LogicalResult lower(ModuleOp module, const PipelineOptions &options, CodeFormat format,
                    const Listeners &listeners) {
  PassManager passes(module.getContext());
  if (module.getOps<gpu::GPUModuleOp>().empty())
    buildKernelPipeline(passes, options);
  else if (!options.gradients.empty())
    return emitError(module.getLoc(), "the module has GPU kernels, so it cannot be differentiated");
  if (failed(passes.run(module)))
    return failure();
  if (listeners.onKernels)
    listeners.onKernels(module);
  passes.clear();
  if (isGpuCode(format))
    buildGpuBinaryPipeline(passes, options);
  else
    buildLlvmPipeline(passes, options);
  return passes.run(module);
}

/// The first architecture's PTX or cubin.
FailureOr<std::string> gpuCodeOf(ModuleOp module, CodeFormat format) {
  auto wanted =
      format == CodeFormat::Ptx ? gpu::CompilationTarget::Assembly : gpu::CompilationTarget::Binary;
  for (auto binary : module.getOps<gpu::BinaryOp>())
    for (auto object : binary.getObjects().getAsRange<gpu::ObjectAttr>())
      if (object.getFormat() == wanted)
        return object.getObject().str();
  return emitError(module.getLoc(), "the module has no such GPU code");
}

FailureOr<std::string> compileModule(ModuleOp module, PipelineOptions options, CodeFormat format,
                                     const Listeners &listeners) {
  if (module->hasAttrOfType<StringAttr>(kCpuAttribute)) {
    if (failed(checkLowered(module, options, format)))
      return failure();
    return emitCode(module, format);
  }
  std::string list = options.cpu;
  SmallVector<StringRef> cpus = llvm::to_vector(llvm::split(list, ','));
  SmallVector<OwningOpRef<ModuleOp>> copies;
  SmallVector<ModuleOp> lowered;
  for (auto [index, cpu] : llvm::enumerate(cpus)) {
    if (cpus.size() > 1 && (cpu.empty() || llvm::count(cpus, cpu) > 1))
      return emitError(module.getLoc(), "the CPUs '") << list << "' need a different name each";
    lowered.push_back(index + 1 == cpus.size() ? module : *copies.emplace_back(module.clone()));
    options.cpu = cpu;
    if (failed(lower(lowered.back(), options, format, listeners)))
      return failure();
    options.remarks = false; // They are the same for every CPU.
  }
  return isGpuCode(format) ? gpuCodeOf(module, format) : emitCode(lowered, format);
}

} // namespace

FailureOr<std::string> compile(std::unique_ptr<llvm::MemoryBuffer> source,
                               const PipelineOptions &options, CodeFormat format,
                               llvm::raw_ostream &errors, const Listeners &listeners) {
  if (llvm::Error error = checkOptions(options)) {
    std::string message = toString(std::move(error));
    errors << "error: " << message << "\n";
    if (listeners.onDiagnostic)
      listeners.onDiagnostic({EW_SEVERITY_ERROR, "", 0, 0, message.c_str()});
    return failure();
  }
  DialectRegistry registry;
  registerDialects(registry);
  MLIRContext context(registry, MLIRContext::Threading::DISABLED);
  context.printOpOnDiagnostic(false);
  llvm::SourceMgr sources;
  sources.AddNewSourceBuffer(std::move(source), {});
  SourceMgrDiagnosticHandler errorHandler(sources, &context, errors);
  ScopedDiagnosticHandler remarkHandler(&context, [&](Diagnostic &diagnostic) {
    bool isRemark = diagnostic.getSeverity() == DiagnosticSeverity::Remark;
    if (isRemark && listeners.onRemark)
      listeners.onRemark(withPosition(diagnostic));
    if (!isRemark && listeners.onDiagnostic)
      report(diagnostic, listeners);
    return success(isRemark);
  });

  if (failed(checkText(sources, context)))
    return failure();
  OwningOpRef<ModuleOp> module = parseSourceFile<ModuleOp>(sources, &context);
  if (!module)
    return failure();
  return compileModule(*module, options, format, listeners);
}

} // namespace edgewise
