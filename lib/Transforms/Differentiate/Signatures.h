// What a backward function takes from its caller and from the forward function.
#ifndef EDGEWISE_LIB_TRANSFORMS_DIFFERENTIATE_SIGNATURES_H
#define EDGEWISE_LIB_TRANSFORMS_DIFFERENTIATE_SIGNATURES_H

#include "lib/Dense/Dataflow.h"

namespace edgewise {

/// The values, independent of `cotangents`, that `gradients` should read rather than compute again:
/// those that take a sweep or a reduction on the nodes. Of edge values, only a fragile comparison
/// is among them.
SetVector<Value> chooseSavedValues(ValueRange gradients, ValueRange cotangents);

/// Fails the call, at the builder's place, unless `argument` has as many rows as `like`.
void requireRowsOf(OpBuilder &builder, BlockArgument argument, Value like, const Twine &rule);

/// Gives the type `none` to each tensor argument whose elements are not read, unless it is in
/// `kept` or its row count is needed and no other argument tells it. Callers then need not keep it.
void dropUnusedArguments(func::FuncOp function, const SetVector<Value> &kept);

/// Makes the function return these values, and its type agree with its block.
void setResults(func::FuncOp function, ValueRange results);

} // namespace edgewise

#endif
