include "dialects/graph/GraphBase.td"
include "mlir/Dialect/Arith/IR/ArithBase.td"
include "mlir/IR/SymbolInterfaces.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

include "dialects/graph/SurfaceOps.td"
include "dialects/graph/DataflowOps.td"
include "dialects/graph/FusedOps.td"
