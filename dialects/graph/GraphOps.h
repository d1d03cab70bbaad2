#ifndef EDGEWISE_DIALECTS_GRAPH_GRAPHOPS_H
#define EDGEWISE_DIALECTS_GRAPH_GRAPHOPS_H

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

namespace edgewise::graph {

/// The most elements in one row or one static tensor, so that offsets within it cannot overflow.
constexpr int64_t kMaxRowElements = int64_t{1} << 31;

bool isElementType(mlir::Type type);
/// A dense tensor with a static shape: one node's or edge's value, or a weight.
bool isRowType(mlir::Type type);
/// A dense tensor whose first axis, and no other, is dynamic.
bool isRowsType(mlir::Type type);
mlir::RankedTensorType rowsType(llvm::ArrayRef<int64_t> rowShape, mlir::Type elementType);
mlir::RankedTensorType rowsType(mlir::Type row);
/// The type without its dynamic first axis, if it has one.
mlir::RankedTensorType rowType(mlir::Type type);

} // namespace edgewise::graph

#include "dialects/graph/GraphDialect.h.inc"
#include "dialects/graph/GraphEnums.h.inc"
#include "dialects/graph/GraphInterfaces.h.inc"
#define GET_TYPEDEF_CLASSES
#include "dialects/graph/GraphTypes.h.inc"
#define GET_ATTRDEF_CLASSES
#include "dialects/graph/GraphAttrs.h.inc"
#define GET_OP_CLASSES
#include "dialects/graph/GraphOps.h.inc"

namespace edgewise::graph {

/// What a verified region yields.
inline mlir::OperandRange yieldedValues(mlir::Region &region) {
  return region.front().getTerminator()->getOperands();
}

} // namespace edgewise::graph

#endif
