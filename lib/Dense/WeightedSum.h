#ifndef EDGEWISE_LIB_DENSE_WEIGHTEDSUM_H
#define EDGEWISE_LIB_DENSE_WEIGHTEDSUM_H

#include "lib/Dense/DenseOp.h"

namespace edgewise {

/// A floating-point sum over in-edges of `rows`, each perhaps times one number of its edge.
struct WeightedSum {
  Value graph, rows;
  /// Null for a plain sum.
  Value weights;

  static std::optional<WeightedSum> match(Value value) {
    auto reduce = value.getDefiningOp<graph::ReduceOp>();
    if (!reduce || reduce.getCombiner() != Combiner::addf)
      return std::nullopt;
    if (auto product = DenseOp::matchMap<arith::MulFOp>(reduce.getInput())) {
      for (unsigned side : {0, 1}) {
        Access rows = product->inputs[side];
        Value weights = product->inputs[1 - side].tensor;
        if (rows.tensor.getType() == value.getType() && rows.isInOrder(product->shape) &&
            hasRows(weights) && widthOf(weights) == 1)
          return WeightedSum{reduce.getGraph(), rows.tensor, weights};
      }
    }
    return WeightedSum{reduce.getGraph(), reduce.getInput(), {}};
  }
};

} // namespace edgewise

#endif
