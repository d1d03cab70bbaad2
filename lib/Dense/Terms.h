// Values as normalisation and differentiation see them: whole-graph tensors behind a lazy broadcast
// or transpose.
#ifndef EDGEWISE_LIB_DENSE_TERMS_H
#define EDGEWISE_LIB_DENSE_TERMS_H

#include "lib/Dense/DenseBuilder.h"

namespace edgewise {

/// A scalar or tensor of the source program, for all nodes or edges at once.
///
/// Only the axes that the value varies along are stored, so work is never done on a broadcast.
/// Half precision is stored as f32, and `index` as i64.
struct Term {
  /// From the value's static axes to the stored ones: distinct loops and constants only.
  Access access;
  Shape shape;
  /// Whether the stored rows are the current graph's edges, rather than its destinations.
  bool onEdges = false;
  /// The length of a tensor's dynamic axis, or the value of a scalar that is such a length: an
  /// `index` on the host, or the current graph itself for a node's degree.
  Value extent;

  static Term whole(Value tensor, bool onEdges = false) {
    return {Access::whole(tensor), Shape(shapeOf(tensor)), onEdges, {}};
  }
  Type element() const { return elementOf(access.tensor); }
};

/// The type in which values of `type` are computed.
Type computeType(Type type);

class TermBuilder : public DenseBuilder {
public:
  using DenseBuilder::DenseBuilder;

  Term splat(TypedAttr value, ArrayRef<int64_t> shape);
  Term zeros(Type element, ArrayRef<int64_t> shape) {
    return splat(builder.getZeroAttr(element), shape);
  }
  /// A number of the same type and shape as `like`.
  Term number(double value, const Term &like) {
    Type element = like.element();
    return splat(isa<FloatType>(element) ? TypedAttr(FloatAttr::get(element, value))
                                         : IntegerAttr::get(element, static_cast<int64_t>(value)),
                 like.shape);
  }
  /// Each element's index along `axis`.
  Term iota(ArrayRef<int64_t> shape, unsigned axis);

  /// The term whose element `i` is `term[indices(i)]`.
  Term reindex(const Term &term, ArrayRef<int64_t> shape, ArrayRef<AffineExpr> indices);
  /// By NumPy's rule.
  Term broadcast(const Term &term, ArrayRef<int64_t> shape);
  Term reshape(const Term &term, ArrayRef<int64_t> shape);
  Term slice(const Term &term, ArrayRef<int64_t> offsets, ArrayRef<int64_t> sizes,
             ArrayRef<int64_t> strides);
  /// `into`, with `term` written at `offsets`.
  Term insert(const Term &term, const Term &into, ArrayRef<int64_t> offsets);
  /// The same with positive strides, at the cost of a selection for each element.
  Term interleave(const Term &term, const Term &into, ArrayRef<int64_t> offsets,
                  ArrayRef<int64_t> strides);
  Term join(unsigned axis, ArrayRef<Term> pieces);

  /// Applies a scalar op to terms of one shape.
  Term apply(Type element, ArrayRef<Term> operands, ScalarFn scalar);
  template <typename OpTy>
  Term apply(ArrayRef<Term> operands) {
    return convert<OpTy>(operands.back().element(), operands);
  }
  template <typename OpTy>
  Term convert(Type element, ArrayRef<Term> operands) {
    return apply(element, operands, [&](OpBuilder &b, Location loc, ValueRange values) -> Value {
      return OpTy::create(b, loc, element, values);
    });
  }
  Term combine(Combiner combiner, const Term &lhs, const Term &rhs);
  template <typename OpTy, typename Predicate>
  Term compare(Predicate predicate, const Term &lhs, const Term &rhs) {
    return apply(builder.getI1Type(), {lhs, rhs},
                 [&](OpBuilder &b, Location loc, ValueRange values) -> Value {
                   return OpTy::create(b, loc, predicate, values[0], values[1]);
                 });
  }
  Term equal(const Term &lhs, const Term &rhs);
  /// From the type in memory to its compute type, and back.
  Term widen(const Term &term);
  Term narrow(const Term &term, Type element);

  /// Reduces along static `axes`. The result keeps the shape, and is constant along them.
  Term reduce(Combiner combiner, const Term &term, ArrayRef<unsigned> axes);
  /// Reduces each mailbox of the current graph. `first` is as in `graph.reduce`.
  Term reduceMailbox(Combiner combiner, const Term &term, bool first = false);
  Term degrees(ArrayRef<int64_t> shape);
  Term positions(ArrayRef<int64_t> shape);
  Term toEdges(const Term &term);

  /// A tensor with the term's own shape. With `rows`, one that has rows.
  Value materialize(const Term &term, Value rows = {});
  Value count(graph::Key key) { return graph::CountOp::create(builder, loc, graph, key); }

  /// The graph whose message, reduce or apply region is being read, or null.
  Value graph;

private:
  /// Builds a value over only those axes of `shape` that `inputs` vary along, then `reducedAxes`.
  using BuildFn = function_ref<Value(ArrayRef<int64_t> shape, ArrayRef<Access> inputs)>;
  Access overUsedAxes(ArrayRef<int64_t> shape, ArrayRef<Access> inputs,
                      ArrayRef<unsigned> reducedAxes, BuildFn build);
  SmallVector<Term> onCommonRows(ArrayRef<Term> terms);
};

} // namespace edgewise

#endif
