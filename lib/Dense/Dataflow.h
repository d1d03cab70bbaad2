// Questions about a whole function in dataflow form.
#ifndef EDGEWISE_LIB_DENSE_DATAFLOW_H
#define EDGEWISE_LIB_DENSE_DATAFLOW_H

#include "lib/Dense/DenseOp.h"

namespace edgewise {

/// Whether the op computes tensor elements, and so needs a kernel or a loop nest.
bool isComputation(Operation *op);
/// The tensors whose elements a computation reads.
SmallVector<Value> inputsOf(Operation *op);

/// Reports the first op that neither is a computation nor can run on the host as it stands.
LogicalResult verifyDataflowForm(func::FuncOp function);
bool isStraightLine(func::FuncOp function);
/// Whether the function is one that users call, rather than a kernel.
bool isEntry(func::FuncOp function);
/// Those functions, as a list that adding others leaves alone.
SmallVector<func::FuncOp> entriesOf(ModuleOp module);

/// Merges equal ops and erases unused ones, without the folds that would leave the form.
void cleanUp(Operation *op);

/// Erases checks that cannot fail or that repeat an earlier one. Also cleans up.
void eraseRedundantChecks(func::FuncOp function);
/// Once gradients are built, `graph.detach` does nothing. Also cleans up.
void eraseDetaches(func::FuncOp function);

/// The roots and the tensors that they are computed from, going through the values that `passes`.
SetVector<Value>
coneOf(ValueRange roots, function_ref<bool(Value)> passes = [](Value) { return true; });

/// One end of a graph's edges.
struct End {
  Value graph;
  graph::Key key;
  bool operator==(const End &) const = default;
};

/// Finds the graph whose edges a tensor's rows are, going by the gathers that it comes from.
class EdgeGraphs {
public:
  /// Null for rows that come from no gather.
  Value of(Value tensor);

private:
  DenseMap<Value, Value> known;
};

/// A product of rows with a static matrix that a BLAS can do on the tensors as they are stored.
struct MatrixProduct {
  Value rows, matrix;
  /// Matrix rows for each tensor row, and the other two sizes.
  int64_t m, n, k;
  bool transposed;

  static std::optional<MatrixProduct> match(Value value);
};

} // namespace edgewise

#endif
