#ifndef EDGEWISE_LIB_CONVERSION_EXPANDMATH_VECTORMATH_H
#define EDGEWISE_LIB_CONVERSION_EXPANDMATH_VECTORMATH_H

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/ImplicitLocOpBuilder.h"

namespace edgewise {
using namespace mlir;

/// Branch-free functions of f32 or f64 scalars or vectors, right for infinities and NaN.
class VectorMath {
public:
  /// Builds before `op`, on values of `type`.
  VectorMath(Operation *op, Type type);

  Value exp(Value x);
  Value expm1(Value x);
  Value tanh(Value x);
  Value log(Value x);
  Value log1p(Value x);
  /// For f32 only, as are the conversions.
  Value erf(Value x);
  Value fromBFloat(Value x);
  Value toBFloat(Value x);

private:
  using Predicate = arith::CmpFPredicate;

  template <typename OpTy, typename... Operands>
  Value op(Operands... operands) {
    return OpTy::create(builder, operands...);
  }
  Type typeOf(Type element) const;
  Value splat(TypedAttr value);
  Value constant(double value);
  /// A constant as wide as the floating-point type.
  Value integer(int64_t value) { return splat(builder.getIntegerAttr(bitsType, value)); }
  Value bitsOf(Value x) { return op<arith::BitcastOp>(typeOf(bitsType), x); }
  Value fromBits(Value bits) { return op<arith::BitcastOp>(type, bits); }
  Value mulAdd(Value lhs, Value rhs, Value addend);
  Value polynomial(Value x, ArrayRef<double> coefficients);
  /// `x <predicate> bound ? then : otherwise`
  Value where(Value x, Predicate predicate, double bound, Value then, Value otherwise);
  /// NaN stays NaN.
  Value atMost(Value x, double limit) {
    return where(x, Predicate::OGT, limit, constant(limit), x);
  }

  std::pair<Value, Value> reduceExponent(Value x, double least);
  Value expm1UpToSign(Value x);

  ImplicitLocOpBuilder builder;
  Type type;
  bool isSingle;
  IntegerType bitsType;
  int mantissaBits;
};

} // namespace edgewise

#endif
