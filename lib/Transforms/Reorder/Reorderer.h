#ifndef EDGEWISE_LIB_TRANSFORMS_REORDER_REORDERER_H
#define EDGEWISE_LIB_TRANSFORMS_REORDER_REORDERER_H

#include "lib/Dense/Dataflow.h"
#include "lib/Dense/DenseBuilder.h"

namespace edgewise {

/// A product of rows with static weights.
struct LinearMap {
  DenseOp op;
  Access input, weights;

  static std::optional<LinearMap> match(Value value);
  /// The same weights on another input.
  Value applyTo(DenseBuilder &dense, Access other) const {
    return dense.product(op.shape, op.reduced, other, weights);
  }
};

/// Runs all that a graph's edges compute on its `graph.number_pairs`, so that they share kernels.
void moveToNumberedPairs(func::FuncOp function);

/// The weights with the axis of neighbouring results last, if that takes a transposition.
std::optional<Access> packedWeights(DenseBuilder &dense, const DenseOp &product,
                                    const Access &input, const Access &weights);

/// The rewrites of --graph-reorder. Each builds an equal value, or returns null and builds nothing
/// that matters. One Reorderer serves one sweep over a function, during which nothing is erased.
class Reorderer {
public:
  using Rule = Value (Reorderer::*)(Value);

  Reorderer(OpBuilder &builder, bool remarks)
      : dense(builder, builder.getUnknownLoc()), remarks(remarks) {}
  Value apply(Rule rule, Value value);

  // Products.cpp
  Value splitProduct(Value value);
  Value groupProducts(Value value);
  Value packWeights(Value value);

  // Sums.cpp
  Value moveReshapePastReduce(Value value);
  Value moveScalePastSum(Value value);
  Value moveProductPastSum(Value value);
  Value moveProductBeforeSum(Value value);

  // Extremes.cpp
  Value movePastExtreme(Value value);

  // Ends.cpp
  Value moveToNodes(Value value);
  Value moveToEdges(Value value);

  // Types.cpp
  Value splitOverMatrices(Value value);
  Value multiplyByEdgeType(Value value);
  Value multiplyByRowType(Value value);
  Value packMatrices(Value value);

  // Views.cpp
  Value recomputeOnView(Value value);
  Value moveResultToReverse(Value value);

private:
  /// The end that an edge value depends on, if it depends on no more.
  std::optional<End> endOf(Value value);
  bool isAt(Value value, Value graph, graph::Key key) { return endOf(value) == End{graph, key}; }
  /// For a value that has an end, or no rows: the tensor that it is a gather of.
  Value onNodes(Value value);
  Access onNodes(Access access) { return {onNodes(access.tensor), access.map}; }
  /// An edge value, built again on another graph that has the same edges.
  Value onView(Value value, Value view);
  bool canRecompute(Value value, Value view);
  bool mustBeStored(Value value);
  /// In a product on a graph whose destinations are types, the input that is the type's matrix.
  std::optional<unsigned> matrixOfSegment(const DenseOp &op);
  Value onPairs(Value value, Value pairs);
  Value onTable(Value value);
  bool isWorthMoving(Value value);
  bool leavesItsEnd(Value value);
  bool isLinearInNodes(Value value);
  Value splitOverConcat(const LinearMap &linear, const DenseOp &concat);

  struct Scale {
    Access rest, factor;
    bool divides;
  };
  std::optional<Scale> takeDestinationFactor(Value value, Value graph);
  Value applyBeforeSum(const LinearMap &linear, Value value);

  void remark(const Twine &message);

  DenseBuilder dense;
  bool remarks;
  EdgeGraphs edgeGraphs;
  DenseMap<Value, std::optional<End>> ends;
  DenseMap<Value, bool> leaves;
  /// What the current rule has built for each value.
  DenseMap<Value, Value> rebuilt;
};

} // namespace edgewise

#endif
