#include "lib/Target/Gpu.h"

#include "lib/Target/Cpu.h"
#include "lib/Target/Llvm.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/DiagnosticPrinter.h"
#include "llvm/IR/Module.h"
#include "llvm/Linker/Linker.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Target/TargetMachine.h"

namespace edgewise {
namespace {

constexpr std::array kTargets{GpuTarget{"sm_80", 80, "+ptx70"}, GpuTarget{"sm_90", 90, "+ptx78"},
                              GpuTarget{"sm_100", 100, "+ptx86"}};

/// lib/DeviceMath, as bitcode.
constexpr unsigned char kDeviceMath[] = {
#include "DeviceMath.inc"
};

/// Kernels arrive vectorised and unrolled as far as their registers allow, so this does neither.
/// Equal calls merge before they are inlined. The back end infers address spaces.
constexpr llvm::StringLiteral kPipeline =
    "function(sroa,early-cse),always-inline,globaldce,"
    "function(instcombine<no-verify-fixpoint>,simplifycfg,loop-mssa(loop-rotate,licm),"
    "early-cse<memssa>,instcombine<no-verify-fixpoint>,adce,simplifycfg),globaldce";

std::unique_ptr<llvm::TargetMachine> createMachine(const GpuTarget &target) {
  llvm::Triple triple("nvptx64-nvidia-cuda");
  static const llvm::Target *nvptx = [&] {
    registerTargets();
    std::string error;
    return llvm::TargetRegistry::lookupTarget(triple, error);
  }();
  // By default only ops with the `contract` flag fuse. The others get `.rn`, which binds ptxas too.
  return std::unique_ptr<llvm::TargetMachine>(
      nvptx->createTargetMachine(triple, target.name, target.ptxVersion, {}, std::nullopt));
}

bool isUndefined(const llvm::GlobalValue &value) {
  return value.isDeclaration() && !value.use_empty() && !value.getName().starts_with("llvm.");
}

void linkDeviceMath(llvm::Module &module) {
  if (llvm::none_of(module, isUndefined))
    return;
  llvm::MemoryBufferRef bitcode(llvm::toStringRef(llvm::ArrayRef(kDeviceMath)), "DeviceMath");
  llvm::Linker::linkModules(
      module, llvm::cantFail(llvm::getLazyBitcodeModule(bitcode, module.getContext())),
      llvm::Linker::LinkOnlyNeeded);
}

/// Leaves only the kernels visible.
void internalize(llvm::Module &module) {
  for (llvm::GlobalVariable &variable : module.globals())
    if (!variable.isDeclaration())
      variable.setLinkage(llvm::GlobalValue::InternalLinkage);
  for (llvm::Function &function : module) {
    if (function.isDeclaration() || function.hasKernelCallingConv())
      continue;
    function.setLinkage(llvm::GlobalValue::InternalLinkage);
    if (!function.hasFnAttribute(llvm::Attribute::NoInline))
      function.addFnAttr(llvm::Attribute::AlwaysInline);
  }
}

/// LLVM's own handler would end the process.
void collectError(const llvm::DiagnosticInfo *diagnostic, void *errors) {
  if (diagnostic->getSeverity() != llvm::DS_Error)
    return;
  llvm::raw_string_ostream stream(*static_cast<std::string *>(errors));
  llvm::DiagnosticPrinterRawOStream printer(stream);
  diagnostic->print(printer << "\n");
}

} // namespace

llvm::Expected<GpuTarget> GpuTarget::named(llvm::StringRef name) {
  for (const GpuTarget &target : kTargets)
    if (target.name == name)
      return target;
  auto names = llvm::map_range(kTargets, [](const GpuTarget &target) { return target.name; });
  return llvm::createStringError("unknown GPU architecture '" + name + "'; choose from " +
                                 llvm::join(names, ", "));
}

mlir::FailureOr<std::string> emitPtx(mlir::Operation *kernels, const GpuTarget &target) {
  mlir::Location loc = kernels->getLoc();
  std::unique_ptr<llvm::TargetMachine> machine = createMachine(target);
  // The translation takes unstated alignments from this.
  kernels->setAttr(mlir::LLVM::LLVMDialect::getDataLayoutAttrName(),
                   mlir::StringAttr::get(kernels->getContext(),
                                         machine->createDataLayout().getStringRepresentation()));
  std::string errors;
  llvm::LLVMContext context;
  context.setDiagnosticHandlerCallBack(collectError, &errors);
  std::unique_ptr<llvm::Module> module =
      mlir::translateModuleToLLVMIR(kernels, context, "edgewise");
  if (!module)
    return mlir::failure();
  module->setTargetTriple(machine->getTargetTriple());
  linkDeviceMath(*module);
  internalize(*module);
  runPasses(*module, *machine, kPipeline);
  for (const llvm::GlobalValue &value : module->global_values())
    if (isUndefined(value))
      return mlir::emitError(loc, "the kernels use '")
             << value.getName() << "', which has no definition on the GPU";

  mlir::FailureOr<std::string> ptx =
      generateCode(*module, *machine, llvm::CodeGenFileType::AssemblyFile, loc);
  if (!errors.empty())
    return mlir::emitError(loc, "LLVM cannot write code for ") << target.name << ":" << errors;
  return ptx;
}

} // namespace edgewise
