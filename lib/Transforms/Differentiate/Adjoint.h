// Reverse-mode differentiation of the dataflow form.
#ifndef EDGEWISE_LIB_TRANSFORMS_DIFFERENTIATE_ADJOINT_H
#define EDGEWISE_LIB_TRANSFORMS_DIFFERENTIATE_ADJOINT_H

#include "lib/Dense/Dataflow.h"

namespace edgewise {

/// The values that change smoothly with any of `arguments`.
DenseSet<Value> findActiveValues(func::FuncOp function, ValueRange arguments);

/// Appends, before the function's return, what takes the cotangents of its results to those of
/// `arguments`, and returns these. A null cotangent is 0.
FailureOr<SmallVector<Value>> buildAdjoint(func::FuncOp function, ValueRange arguments,
                                           ArrayRef<Value> resultCotangents);

} // namespace edgewise

#endif
