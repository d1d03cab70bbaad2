#ifndef EDGEWISE_LIB_TARGET_OBJECT_H
#define EDGEWISE_LIB_TARGET_OBJECT_H

#include "mlir/IR/BuiltinOps.h"

namespace edgewise {

enum class CodeFormat { Object, Assembly, LlvmIr };

/// Optimises a module in the LLVM dialect for the CPU that it was lowered for. The JIT and a file
/// on disk both come from here, so they hold the same code.
mlir::FailureOr<std::string> emitCode(mlir::ModuleOp module, CodeFormat format);

} // namespace edgewise

#endif
