#ifndef EDGEWISE_LIB_DEPLOY_HEADER_H
#define EDGEWISE_LIB_DEPLOY_HEADER_H

#include "mlir/IR/BuiltinOps.h"

namespace edgewise {

/// A C header for the public functions of a normalised module, whose `ew_module_info` is `symbol`.
/// Its other identifiers start with `name`.
std::string writeHeader(mlir::ModuleOp module, llvm::StringRef name, llvm::StringRef symbol);

} // namespace edgewise

#endif
