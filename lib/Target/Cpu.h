#ifndef EDGEWISE_LIB_TARGET_CPU_H
#define EDGEWISE_LIB_TARGET_CPU_H

#include "mlir/IR/Location.h"
#include "mlir/Support/LLVM.h"

#include <memory>

namespace llvm {
class TargetMachine;
} // namespace llvm

namespace edgewise {

/// On a lowered module, the name of the CPU that it is for.
constexpr llvm::StringLiteral kCpuAttribute = "graph.cpu";

/// Makes every architecture known to LLVM. Any thread may call it, any number of times.
void registerTargets();

/// What code generation needs to know about an x86-64 or AArch64 CPU.
struct CpuTarget {
  std::string name;
  /// The instruction sets beyond the architecture's baseline, joined by commas.
  std::string features;
  int64_t vectorBytes = 16;
  int64_t vectorRegisters = 16;
  /// The narrowest element that one instruction loads under a mask.
  int64_t minMaskedLoadBytes = 16;
  /// AVX2 has masked stores too, but on AMD they are slower than several narrow ones.
  bool hasFastMaskedStores = false;
  bool hasFma = false;
  std::shared_ptr<llvm::TargetMachine> machine;

  /// An empty name, or "native", is this machine's CPU, and "aarch64" is any of that architecture.
  /// Reports an unknown one at `loc`.
  static mlir::FailureOr<CpuTarget> named(llvm::StringRef name, mlir::Location loc);
};

} // namespace edgewise

#endif
