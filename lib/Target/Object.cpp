#include "lib/Target/Object.h"

#include "lib/Target/Cpu.h"

#include "mlir/IR/Diagnostics.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Target/TargetMachine.h"

namespace edgewise {
namespace {

/// Kernels arrive vectorised and unrolled. The standard pipeline would take several times as long,
/// and turn broadcasts from scratch into slower shuffles.
constexpr llvm::StringLiteral kPipeline =
    "always-inline,function(sroa,early-cse,instcombine<no-verify-fixpoint>,simplifycfg,"
    "loop-mssa(loop-rotate,licm),instcombine<no-verify-fixpoint>,simplifycfg),globaldce";

void optimize(llvm::Module &module, const CpuTarget &target) {
  for (llvm::Function &function : module) {
    if (function.isDeclaration())
      continue;
    function.setLinkage(llvm::GlobalValue::InternalLinkage);
    function.addFnAttr(llvm::Attribute::AlwaysInline);
    function.addFnAttr("prefer-vector-width", std::to_string(8 * target.vectorBytes));
  }
  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager components;
  llvm::ModuleAnalysisManager modules;
  llvm::PassBuilder builder(target.machine.get());
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(components);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, components, modules);
  llvm::ModulePassManager passes;
  llvm::cantFail(builder.parsePassPipeline(passes, kPipeline));
  passes.run(module, modules);
}

} // namespace

mlir::FailureOr<std::string> emitCode(mlir::ModuleOp module, CodeFormat format) {
  mlir::FailureOr<CpuTarget> target =
      CpuTarget::named(module->getAttrOfType<mlir::StringAttr>(kCpuAttribute), module.getLoc());
  if (mlir::failed(target))
    return mlir::failure();
  llvm::LLVMContext context;
  std::unique_ptr<llvm::Module> translated =
      mlir::translateModuleToLLVMIR(module, context, "edgewise");
  if (!translated)
    return mlir::failure();
  translated->setTargetTriple(target->machine->getTargetTriple());
  translated->setDataLayout(target->machine->createDataLayout());
  optimize(*translated, *target);

  llvm::SmallString<0> code;
  llvm::raw_svector_ostream stream(code);
  if (format == CodeFormat::LlvmIr) {
    stream << *translated;
    return std::string(code);
  }
  llvm::legacy::PassManager passes;
  if (target->machine->addPassesToEmitFile(passes, stream, nullptr,
                                           format == CodeFormat::Object
                                               ? llvm::CodeGenFileType::ObjectFile
                                               : llvm::CodeGenFileType::AssemblyFile))
    return mlir::emitError(module.getLoc(), "LLVM cannot write code for ") << target->name;
  passes.run(*translated);
  return std::string(code);
}

} // namespace edgewise
