// Takes what belongs to a node out of the sum of a cotangent over that node's edges.
//
// What is left of a destination's sum may not depend on any cotangent. The forward sweep then
// computes it beside its own sums, and backward needs no sweep in that direction. In a source's
// sum, a dot product for each edge becomes one for each node.
#ifndef EDGEWISE_LIB_TRANSFORMS_DIFFERENTIATE_FACTORING_H
#define EDGEWISE_LIB_TRANSFORMS_DIFFERENTIATE_FACTORING_H

#include "lib/Dense/Dataflow.h"
#include "lib/Dense/Terms.h"

namespace edgewise {

/// Tells the values that depend on a cotangent.
class BackwardValues {
public:
  explicit BackwardValues(ValueRange cotangents);
  bool contains(Value value);

private:
  DenseMap<Value, bool> known;
};

/// `sumOverEdges(term)`, which sums by `end`, in factors; nothing where that would not pay. Nodes
/// without edges may get any value.
std::optional<Term> factorSum(TermBuilder &terms, BackwardValues &backward, const Term &term,
                              End end, function_ref<Term(const Term &)> sumOverEdges);

} // namespace edgewise

#endif
