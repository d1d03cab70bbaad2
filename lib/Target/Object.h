#ifndef EDGEWISE_LIB_TARGET_OBJECT_H
#define EDGEWISE_LIB_TARGET_OBJECT_H

#include "mlir/IR/BuiltinOps.h"

namespace edgewise {

/// The last two are a module's GPU kernels alone, which `emitCode` does not write.
enum class CodeFormat { Object, Assembly, LlvmIr, Ptx, Cubin };

/// Optimises modules in the LLVM dialect, each for the CPU that it was lowered for, and makes each
/// the fallback of a more demanding one. The JIT and a file on disk both come from here, so they
/// hold the same code.
mlir::FailureOr<std::string> emitCode(llvm::ArrayRef<mlir::ModuleOp> modules, CodeFormat format);

} // namespace edgewise

#endif
