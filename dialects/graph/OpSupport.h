// Syntax and verification that several of the dialect's files share.
#ifndef EDGEWISE_DIALECTS_GRAPH_OPSUPPORT_H
#define EDGEWISE_DIALECTS_GRAPH_OPSUPPORT_H

#include "dialects/graph/GraphOps.h"

namespace edgewise::graph {

mlir::ParseResult parseFunction(mlir::OpAsmParser &parser, mlir::Region &region);
void printFunction(mlir::OpAsmPrinter &printer, mlir::Operation *op, mlir::Region &region);
mlir::ParseResult parseMessage(mlir::OpAsmParser &parser, mlir::Region &region, mlir::TypeRange src,
                               mlir::TypeRange dst, mlir::TypeRange edge);
void printMessage(mlir::OpAsmPrinter &printer, mlir::Operation *op, mlir::Region &region,
                  mlir::TypeRange src, mlir::TypeRange dst, mlir::TypeRange edge);
mlir::ParseResult parseReduce(mlir::OpAsmParser &parser, mlir::Region &region,
                              mlir::Region &message);
void printReduce(mlir::OpAsmPrinter &printer, mlir::Operation *op, mlir::Region &region,
                 mlir::Region &message);
mlir::ParseResult parseCombiners(mlir::OpAsmParser &parser, mlir::ArrayAttr &combiners);
void printCombiners(mlir::OpAsmPrinter &printer, mlir::Operation *op, mlir::ArrayAttr combiners);

/// Checks that a region ends in `graph.yield` of at least one value.
mlir::LogicalResult verifyYield(mlir::Operation *op, mlir::Region &region, llvm::StringRef name);
mlir::LogicalResult verifyResultTypes(mlir::Operation *op, mlir::TypeRange expected);
mlir::LogicalResult verifySelection(mlir::Operation *op, mlir::Value graph, Selection selection,
                                    mlir::ValueRange ids);
mlir::LogicalResult verifyCombiner(mlir::Operation *op, mlir::arith::AtomicRMWKind combiner,
                                   mlir::Type elementType);

} // namespace edgewise::graph

#endif
