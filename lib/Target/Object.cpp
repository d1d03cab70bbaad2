#include "lib/Target/Object.h"

#include "lib/Target/Cpu.h"
#include "lib/Target/Llvm.h"

#include "edgewise/module_abi.h"

#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/IR/ConstantFold.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/Module.h"
#include "llvm/Linker/Linker.h"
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
  runPasses(module, *target.machine, kPipeline);
}

struct Variant {
  CpuTarget target;
  std::unique_ptr<llvm::Module> code;

  size_t numFeatures() const {
    return target.features.empty() ? 0 : 1 + llvm::count(target.features, ',');
  }
  /// The `ew_module_info` is all that a module exports.
  llvm::GlobalVariable &info() const {
    return *llvm::find_if(code->globals(), [](const llvm::GlobalVariable &global) {
      return global.hasExternalLinkage() && global.hasInitializer();
    });
  }
};

mlir::FailureOr<Variant> translate(mlir::ModuleOp module, llvm::LLVMContext &context) {
  mlir::FailureOr<CpuTarget> target =
      CpuTarget::named(module->getAttrOfType<mlir::StringAttr>(kCpuAttribute), module.getLoc());
  if (mlir::failed(target))
    return mlir::failure();
  std::unique_ptr<llvm::Module> code = mlir::translateModuleToLLVMIR(module, context, "edgewise");
  if (!code)
    return mlir::failure();
  code->setTargetTriple(target->machine->getTargetTriple());
  code->setDataLayout(target->machine->createDataLayout());
  optimize(*code, *target);
  return Variant{std::move(*target), std::move(code)};
}

/// Lets functions for several CPUs share one object.
void markFunctions(const Variant &variant) {
  for (llvm::Function &function : *variant.code) {
    if (function.isDeclaration())
      continue;
    function.addFnAttr("target-cpu", variant.target.machine->getTargetCPU());
    function.addFnAttr("target-features", variant.target.machine->getTargetFeatureString());
  }
}

/// Moves `better` into `variant`, whose own code becomes the fallback.
void prepend(Variant &variant, Variant better) {
  llvm::GlobalVariable &fallback = variant.info();
  std::string symbol = fallback.getName().str();
  fallback.setLinkage(llvm::GlobalValue::InternalLinkage);
  fallback.setName("fallback");
  llvm::Linker::linkModules(*variant.code, std::move(better.code));
  llvm::GlobalVariable &info = *variant.code->getNamedGlobal(symbol);
  unsigned field = offsetof(ew_module_info, fallback) / sizeof(int64_t);
  llvm::Constant *address =
      llvm::ConstantExpr::getPtrToInt(&fallback, llvm::Type::getInt64Ty(info.getContext()));
  info.setInitializer(
      llvm::ConstantFoldInsertValueInstruction(info.getInitializer(), address, field));
}

} // namespace

mlir::FailureOr<std::string> emitCode(llvm::ArrayRef<mlir::ModuleOp> modules, CodeFormat format) {
  mlir::Location loc = modules.front()->getLoc();
  llvm::LLVMContext context;
  std::vector<Variant> variants;
  for (mlir::ModuleOp module : modules) {
    mlir::FailureOr<Variant> variant = translate(module, context);
    if (mlir::failed(variant))
      return mlir::failure();
    variants.push_back(std::move(*variant));
  }
  llvm::stable_sort(variants, [](const Variant &left, const Variant &right) {
    return left.numFeatures() < right.numFeatures();
  });
  Variant &all = variants.front();
  if (variants.size() > 1)
    llvm::for_each(variants, markFunctions);
  for (Variant &better : llvm::drop_begin(variants)) {
    if (better.code->getTargetTriple() != all.code->getTargetTriple())
      return mlir::emitError(loc, "one file cannot hold code for both '")
             << all.target.name << "' and '" << better.target.name
             << "', which are of different architectures";
    prepend(all, std::move(better));
  }

  if (format == CodeFormat::LlvmIr) {
    std::string text;
    llvm::raw_string_ostream(text) << *all.code;
    return text;
  }
  return generateCode(*all.code, *all.target.machine,
                      format == CodeFormat::Object ? llvm::CodeGenFileType::ObjectFile
                                                   : llvm::CodeGenFileType::AssemblyFile,
                      loc);
}

} // namespace edgewise
