#ifndef EDGEWISE_LIB_CONVERSION_KERNELSIZE_H
#define EDGEWISE_LIB_CONVERSION_KERNELSIZE_H

#include "mlir/IR/Operation.h"

namespace edgewise {

/// Refuses a kernel function in `module` that LLVM, whose time and memory grow with the square of a
/// function's size, could take hours over.
mlir::LogicalResult checkKernelSizes(mlir::Operation *module);

} // namespace edgewise

#endif
