#include "lib/Target/Cpu.h"

#include "mlir/IR/Diagnostics.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/SubtargetFeature.h"
#include "llvm/TargetParser/X86TargetParser.h"

namespace edgewise {

void registerTargets() {
  static const bool isDone = [] {
#define EW_REGISTER(architecture)                                                                  \
  LLVMInitialize##architecture##TargetInfo();                                                      \
  LLVMInitialize##architecture##Target();                                                          \
  LLVMInitialize##architecture##TargetMC();                                                        \
  LLVMInitialize##architecture##AsmPrinter()
    EW_REGISTER(X86);
    EW_REGISTER(AArch64);
    EW_REGISTER(NVPTX);
#undef EW_REGISTER
    return true;
  }();
  std::ignore = isDone;
}

namespace {

constexpr llvm::StringLiteral kBaselineX86Features[] = {"64bit", "cmov", "cx8",  "fxsr",
                                                        "mmx",   "sse",  "sse2", "x87"};
constexpr llvm::StringLiteral kTestedX86Features[] = {
#define EW_X86_FEATURE(name) name,
#include "edgewise/cpu_features.def"
#undef EW_X86_FEATURE
};

const llvm::Target &architectureOf(const llvm::Triple &triple) {
  registerTargets();
  std::string error;
  return *llvm::TargetRegistry::lookupTarget(triple, error);
}

/// This machine's own, if it has a CPU of that name.
std::optional<llvm::Triple> tripleWithCpu(llvm::StringRef name) {
  for (const std::string &text : {llvm::sys::getProcessTriple(), std::string("x86_64-linux-gnu"),
                                  std::string("aarch64-linux-gnu")}) {
    llvm::Triple triple(llvm::Triple::normalize(text));
    std::unique_ptr<llvm::MCSubtargetInfo> subtarget(
        architectureOf(triple).createMCSubtargetInfo(triple, "", ""));
    if (subtarget->isCPUStringValid(name) || (name == "aarch64" && triple.isAArch64()))
      return triple;
  }
  return std::nullopt;
}

/// Turns off what the loader cannot test for, and what a virtual machine hides.
std::string x86Overrides(llvm::StringRef name, bool isNative) {
  llvm::SubtargetFeatures overrides;
  llvm::SmallVector<llvm::StringRef> implied;
  if (llvm::X86::parseArchX86(name) != llvm::X86::CK_None)
    llvm::X86::getFeaturesForCPU(name, implied);
  // This lists every instruction set that LLVM can detect, present or not.
  llvm::StringMap<bool> host = llvm::sys::getHostCPUFeatures();
  if (llvm::Triple(llvm::sys::getProcessTriple()).isX86())
    llvm::append_range(implied, host.keys());
  if (isNative)
    for (llvm::StringRef feature : kTestedX86Features)
      if (host.lookup(feature))
        overrides.AddFeature(feature);
  for (llvm::StringRef feature : implied)
    if (!llvm::is_contained(kBaselineX86Features, feature) &&
        (!llvm::is_contained(kTestedX86Features, feature) || (isNative && !host.lookup(feature))))
      overrides.AddFeature(feature, false);
  return overrides.getString();
}

} // namespace

mlir::FailureOr<CpuTarget> CpuTarget::named(llvm::StringRef name, mlir::Location loc) {
  CpuTarget target;
  bool isNative = name.empty() || name == "native";
  target.name = isNative ? llvm::sys::getHostCPUName() : name;
  std::optional<llvm::Triple> triple = tripleWithCpu(target.name);
  if (!triple)
    return mlir::emitError(loc, "unknown CPU '") << name << "' for x86-64 or AArch64";
  // Kernels use no more of AArch64 than every such CPU has.
  target.machine.reset(architectureOf(*triple).createTargetMachine(
      *triple, triple->isX86() ? target.name : "generic",
      triple->isX86() ? x86Overrides(target.name, isNative) : "", {}, llvm::Reloc::PIC_,
      llvm::CodeModel::Small));

  llvm::SmallVector<llvm::StringRef> enabled;
  bool has64Bits = !triple->isX86();
  for (const llvm::SubtargetFeatureKV &feature :
       target.machine->getMCSubtargetInfo()->getEnabledProcessorFeatures()) {
    llvm::StringRef key = feature.Key;
    has64Bits |= key == "64bit";
    if (key == "neon" || llvm::is_contained(kTestedX86Features, key))
      enabled.push_back(key);
  }
  if (!has64Bits)
    return mlir::emitError(loc, "the CPU '") << name << "' has no 64-bit mode";
  auto has = [&](llvm::StringRef feature) { return llvm::is_contained(enabled, feature); };
  target.features = llvm::join(enabled, ",");
  target.hasFma = has("fma") || has("neon");
  if (has("avx512vl") && has("avx512bw")) {
    target.vectorBytes = 64;
    target.vectorRegisters = 32;
    target.minMaskedLoadBytes = 1;
    target.hasFastMaskedStores = true;
  } else if (has("avx")) {
    target.vectorBytes = 32;
    target.minMaskedLoadBytes = 4;
  } else if (has("neon")) {
    target.vectorRegisters = 32;
  }
  return target;
}

} // namespace edgewise
