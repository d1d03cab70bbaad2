// The cotangents of a function's values while they are being summed.
//
// The dataflow form computes node values for all nodes, also for those whose values nothing reads:
// a node without edges, or a row that a partial update leaves alone. Such a row's cotangent is 0,
// but its slope may be infinite. So a cotangent carries the rows that are read, and is forced to 0
// elsewhere before it meets other rows or leaves the function.
#ifndef EDGEWISE_LIB_TRANSFORMS_DIFFERENTIATE_COTANGENTS_H
#define EDGEWISE_LIB_TRANSFORMS_DIFFERENTIATE_COTANGENTS_H

#include "lib/Dense/Dataflow.h"
#include "lib/Dense/Terms.h"

namespace edgewise {

struct Cotangent {
  /// In the value's compute type. It may lack rows, and is then the same for all.
  Term term;
  /// A boolean for each row; null if all are read.
  Value readRows = {};
  /// Whether `term` is known to be 0 in the other rows.
  bool isMasked = false;
};

class Cotangents {
public:
  explicit Cotangents(TermBuilder &terms) : terms(terms) {}

  void add(Value value, Cotangent cotangent);
  std::optional<Cotangent> of(Value value) const;

  /// `term` in the given rows, and 0 in the others.
  Term mask(const Term &term, Value rows);
  Term masked(const Cotangent &cotangent) {
    return cotangent.isMasked ? cotangent.term : mask(cotangent.term, cotangent.readRows);
  }
  /// The same value each time, so that masks can be compared.
  Value hasInEdges(Value graph);
  /// If the condition of a selection only says which rows have edges, those of `rows` that it
  /// keeps.
  Value narrowRows(Value rows, Value condition);

  /// The term's own tensor with rows: its own, or as many as `like` has.
  Term withRows(Term term, Value like);
  /// Marks rows that come from no gather as the edges of `graph`.
  Term onEdgesOf(Value graph, Term term);

private:
  Value combineRows(Combiner combiner, Value lhs, Value rhs);

  TermBuilder &terms;
  EdgeGraphs edgeGraphs;
  DenseMap<Value, Cotangent> sums;
  DenseMap<Value, Value> receivingRows;
};

} // namespace edgewise

#endif
