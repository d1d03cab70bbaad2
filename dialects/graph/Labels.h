// The names that a public function's attributes give to its arguments and results.
#ifndef EDGEWISE_DIALECTS_GRAPH_LABELS_H
#define EDGEWISE_DIALECTS_GRAPH_LABELS_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace edgewise {

struct Label {
  llvm::StringRef name, description;
};

/// As `ew_function_labels`.
struct Labels {
  llvm::SmallVector<Label> arguments, results;
  int64_t numWeights = 0;
  llvm::SmallVector<llvm::StringRef> unreadWeights;

  /// Reports attributes that make no sense.
  static mlir::FailureOr<Labels> of(mlir::func::FuncOp function);
};

void copyLabels(mlir::func::FuncOp from, mlir::func::FuncOp to);
void dropLabels(mlir::func::FuncOp function);

} // namespace edgewise

#endif
