// Edgewise's passes, for MLIR pipelines. Passes.td describes them.
#ifndef EDGEWISE_PASSES_H
#define EDGEWISE_PASSES_H

#include "mlir/Pass/Pass.h"

namespace edgewise {

/// The name around the location of every op in a backward function.
constexpr llvm::StringLiteral kBackwardLocation = "backward";

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "edgewise/Passes.h.inc"

} // namespace edgewise

#endif
