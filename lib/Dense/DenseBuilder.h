#ifndef EDGEWISE_LIB_DENSE_DENSEBUILDER_H
#define EDGEWISE_LIB_DENSE_DENSEBUILDER_H

#include "lib/Dense/DenseOp.h"

namespace edgewise {

/// Builds the ops that DenseOp matches. A result has rows if an input has.
class DenseBuilder {
public:
  using ScalarFn = function_ref<Value(OpBuilder &, Location, ValueRange)>;

  DenseBuilder(OpBuilder &builder, Location loc) : builder(builder), loc(loc) {}

  /// A constant of rank 0, read by loops of this rank.
  Access constant(TypedAttr value, unsigned rank = 0);
  /// With `rows`, repeats a static input for that many rows. Returns the input if nothing moves.
  Value copy(ArrayRef<int64_t> shape, Access input, Value rows = {});
  Value map(ArrayRef<int64_t> shape, Type element, ArrayRef<Access> inputs, ScalarFn scalar);
  /// Applies the scalar op of `like`, which must be a map, to other inputs.
  Value map(ArrayRef<int64_t> shape, const DenseOp &like, ArrayRef<Access> inputs);
  template <typename OpTy>
  Value map(ArrayRef<int64_t> shape, ArrayRef<Access> inputs) {
    return map(shape, elementOf(inputs.back().tensor), inputs,
               [](OpBuilder &b, Location loc, ValueRange operands) -> Value {
                 return OpTy::create(b, loc, operands.back().getType(), operands);
               });
  }
  Value reduction(Combiner combiner, ArrayRef<int64_t> shape, ArrayRef<int64_t> reduced,
                  Access input);
  Value product(ArrayRef<int64_t> shape, ArrayRef<int64_t> reduced, Access lhs, Access rhs);
  Value concat(unsigned axis, ValueRange inputs);
  /// The same op on other tensors, which may have gained or lost their rows.
  Value rebuild(const DenseOp &op, ValueRange tensors);

  /// Whether each destination has an in-edge.
  Value hasInEdges(Value graph);
  /// `value` where its destination has an in-edge, and 0 elsewhere.
  Value zeroIfEmpty(Value graph, Value value);
  /// Each destination's degree as a floating-point number.
  Value degreesAs(Value graph, Type element);
  /// The length of the dynamic axis, in terms of a graph or an argument.
  Value rowCount(Value tensor);

  OpBuilder &builder;
  Location loc;

private:
  Value generic(ArrayRef<int64_t> shape, ArrayRef<int64_t> reduced, Type element,
                ArrayRef<Access> inputs, Value rows, TypedAttr initial, ScalarFn body);
};

} // namespace edgewise

#endif
