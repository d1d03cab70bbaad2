// The dense ops of the dataflow and fused forms.
//
// They are `tensor.concat` and four shapes of `linalg.generic`. A generic's loops are the row axis,
// if its result has one, then the result's static axes, then the reduced ones. The row axis always
// maps to itself, so this interface leaves it out and serves both forms alike.
#ifndef EDGEWISE_LIB_DENSE_DENSEOP_H
#define EDGEWISE_LIB_DENSE_DENSEOP_H

#include "dialects/graph/GraphOps.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/IR/TypeUtilities.h"

namespace edgewise {
using namespace mlir;

using Shape = SmallVector<int64_t, 4>;
using Combiner = arith::AtomicRMWKind;

inline bool hasRows(Value tensor) { return graph::isRowsType(tensor.getType()); }
/// The static axes.
inline ArrayRef<int64_t> shapeOf(Value tensor) {
  return graph::rowType(tensor.getType()).getShape();
}
inline int64_t sizeOf(ArrayRef<int64_t> shape) { return ShapedType::getNumElements(shape); }
/// The elements in one row, or in all of a static tensor.
inline int64_t widthOf(Value tensor) { return sizeOf(shapeOf(tensor)); }
inline Type elementOf(Value tensor) { return getElementTypeOrSelf(tensor); }
inline int64_t byteSize(Type element) { return (element.getIntOrFloatBitWidth() + 7) / 8; }
inline int64_t rowBytes(Value tensor) { return widthOf(tensor) * byteSize(elementOf(tensor)); }

/// Whether the index has no division and no remainder.
bool isLinear(AffineExpr index);

/// A tensor as some loops read it: `map` takes the loops to its static axes.
struct Access {
  Value tensor;
  AffineMap map;

  static Access whole(Value tensor);
  /// The one element of each row, read by loops of this rank.
  static Access scalar(Value tensor, unsigned rank);
  /// The same tensor, read from outer loops that `outer` takes to these.
  Access through(AffineMap outer) const { return {tensor, map.compose(outer)}; }
  /// The row-major offset within a row, for loops with these extents.
  AffineExpr offset(ArrayRef<int64_t> extents) const;
  /// Whether loops with these extents read every element once, in memory order.
  bool isInOrder(ArrayRef<int64_t> extents) const;
  bool usesLoop(unsigned loop) const { return map.isFunctionOfDim(loop); }
};

struct DenseOp {
  enum class Kind {
    /// Moves elements: a broadcast, transpose, slice or reshape. Only a copy's map may be more
    /// than loops and constants.
    Copy,
    /// Applies one scalar op.
    Map,
    /// Combines one input along the reduced loops.
    Reduction,
    /// Sums the products of two inputs along the reduced loops.
    Product,
    /// Joins whole inputs along `axis`.
    Concat
  };

  Kind kind;
  Value result;
  Shape shape;
  Shape reduced;
  SmallVector<Access> inputs;
  /// In a map, the result of the scalar op, whose operands are the inputs in order.
  OpResult scalar;
  Combiner combiner = Combiner::assign;
  unsigned axis = 0;

  static std::optional<DenseOp> match(Value value);
  /// Matches a map whose scalar op is one of `OpTys`.
  template <typename... OpTys>
  static std::optional<DenseOp> matchMap(Value value) {
    std::optional<DenseOp> op = match(value);
    return op && op->applies<OpTys...>() ? op : std::nullopt;
  }

  template <typename... OpTys>
  bool applies() const {
    return kind == Kind::Map && isa<OpTys...>(scalar.getOwner());
  }
  bool reduces() const { return kind == Kind::Reduction || kind == Kind::Product; }
  /// A copy that leaves every element where it is in memory.
  bool isReshape() const;
  /// The extents of all loops.
  Shape loops() const;
  SmallVector<Value> tensors() const;
  /// Roughly the vector instructions for each element of the result.
  int64_t costPerElement() const;
  int64_t cost() const { return costPerElement() * sizeOf(shape); }
  /// For remarks: "math.exp", "a product".
  std::string describe() const;
};

/// The cost per element from which an op is worth a trip through memory to do it less often.
constexpr int64_t kExpensiveCost = 4;
constexpr int64_t kTranscendentalCost = 16;

/// The value of a constant whose elements are all the same, or null.
TypedAttr splatOf(Value tensor);
bool isZero(Value tensor);
TypedAttr identityOf(Combiner combiner, Type element);
/// The combiner that a scalar op is, if it is one.
std::optional<Combiner> combinerOf(Operation *op);

/// Whether the op only provides a generic's `outs` operand.
bool isInitializer(Operation *op);

} // namespace edgewise

#endif
