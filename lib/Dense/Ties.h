#ifndef EDGEWISE_LIB_DENSE_TIES_H
#define EDGEWISE_LIB_DENSE_TIES_H

#include "lib/Dense/Dataflow.h"

namespace edgewise {

/// Whether the value compares messages with their maximum or minimum, where the messages hold a sum
/// over features. Another kernel might sum in another order, and then find no message equal to the
/// extreme. So this is the one edge value that is never recomputed elsewhere.
inline bool isFragileComparison(Value value, EdgeGraphs &edgeGraphs) {
  auto comparison = DenseOp::matchMap<arith::CmpFOp>(value);
  if (!comparison || llvm::any_of(comparison->tensors(), splatOf))
    return false;
  auto isOnEdges = [&](Value input) { return static_cast<bool>(edgeGraphs.of(input)); };
  auto isFeatureSum = [&](Value input) {
    std::optional<DenseOp> op = DenseOp::match(input);
    return op && op->reduces() && isOnEdges(input);
  };
  SetVector<Value> cone = coneOf(value, isOnEdges);
  auto isExtreme = [&](Value input) {
    auto reduce = input.getDefiningOp<graph::ReduceOp>();
    return reduce && !llvm::is_contained({Combiner::addf, Combiner::mulf}, reduce.getCombiner()) &&
           cone.contains(reduce.getInput());
  };
  auto isNoReduction = [](Value input) { return !input.getDefiningOp<graph::ReduceOp>(); };
  return llvm::any_of(cone, isFeatureSum) && llvm::any_of(coneOf(value, isNoReduction), isExtreme);
}

} // namespace edgewise

#endif
