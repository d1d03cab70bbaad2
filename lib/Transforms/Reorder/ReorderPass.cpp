#include "lib/Transforms/Reorder/Reorderer.h"

#include "edgewise/Passes.h"

#include "mlir/Dialect/Math/IR/Math.h"

namespace edgewise {
#define GEN_PASS_DEF_GRAPHREORDER
#include "edgewise/Passes.h.inc"

Value Reorderer::apply(Rule rule, Value value) {
  dense.builder.setInsertionPointAfterValue(value);
  dense.loc = value.getLoc();
  // Values built for one rule need not dominate the next one's.
  rebuilt.clear();
  return (this->*rule)(value);
}

void Reorderer::remark(const Twine &message) {
  if (remarks)
    emitRemark(dense.loc, message);
}

namespace {

struct GraphReorder : impl::GraphReorderBase<GraphReorder> {
  using Base::Base;

  void runOnOperation() override {
    if (!isEntry(getOperation()))
      return;
    if (failed(verifyDataflowForm(getOperation())))
      return signalPassFailure();
    rewrite({&Reorderer::recomputeOnView});
    // Algebra comes first, while the edges still show all that a message does.
    rewrite({&Reorderer::moveToEdges, &Reorderer::splitProduct, &Reorderer::moveReshapePastReduce});
    rewrite({&Reorderer::groupProducts});
    rewrite({&Reorderer::moveScalePastSum, &Reorderer::moveProductPastSum});
    rewrite({&Reorderer::moveProductBeforeSum, &Reorderer::movePastExtreme});
    rewrite({&Reorderer::splitOverMatrices});
    if (sweep(&Reorderer::multiplyByEdgeType))
      moveToNumberedPairs(getOperation());
    rewrite({&Reorderer::moveToNodes});
    rewrite({&Reorderer::multiplyByRowType});
    rewrite({&Reorderer::packWeights, &Reorderer::packMatrices});
    // On a CPU, storing the result out of order costs more than the gather that it saves.
    if (forGpu)
      rewrite({&Reorderer::moveResultToReverse});
  }

  /// Applies the rules until none fires. The greedy driver would also fold, and leave the form.
  void rewrite(ArrayRef<Reorderer::Rule> rules) {
    for (bool changed = true; changed;) {
      changed = false;
      for (Reorderer::Rule rule : rules)
        changed |= sweep(rule);
    }
  }

  bool sweep(Reorderer::Rule rule) {
    func::FuncOp function = getOperation();
    OpBuilder builder(function);
    Reorderer reorderer(builder, remarks);
    SmallVector<Value> values;
    for (Operation &op : function.front())
      if (isComputation(&op))
        values.push_back(op.getResult(0));
    SmallVector<std::pair<Value, Value>> replacements;
    for (Value value : values)
      if (Value replacement = reorderer.apply(rule, value))
        replacements.emplace_back(value, replacement);
    // Last first, because a later replacement may be an earlier value.
    for (auto [value, replacement] : llvm::reverse(replacements))
      value.replaceAllUsesWith(replacement);
    if (!replacements.empty())
      cleanUp(function);
    return !replacements.empty();
  }
};

} // namespace
} // namespace edgewise
