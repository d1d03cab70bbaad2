// Operations on a few lanes. A value that is the same in every lane stays a scalar until it meets
// one that is not.
#ifndef EDGEWISE_LIB_CONVERSION_GRAPHTOSPARSE_VECTORS_H
#define EDGEWISE_LIB_CONVERSION_GRAPHTOSPARSE_VECTORS_H

#include "lib/Conversion/GraphToSparse/BlockContext.h"

namespace edgewise::cpu {

class VectorBuilder {
public:
  /// `lanes` is the length of a full vector.
  VectorBuilder(IndexBuilder &builder, const CpuTarget &target, int64_t lanes)
      : builder(builder), target(target), lanes(lanes) {}

  Value splat(Value value, int64_t length);
  Value splatLike(Value value, Value like);
  Value identity(Combiner combiner, Type element, int64_t length);
  /// A vector with `mask`'s lanes of `lhs` and then `rhs`; -1 is a lane that does not matter.
  Value shuffle(Value lhs, Value rhs, ArrayRef<int64_t> mask);

  /// One element for each lane, from wherever it is, in as few loads as their addresses allow.
  Value load(Value memref, Type element, ArrayRef<Offset> addresses);
  /// A streaming store bypasses the caches, and needs its rows to start on a cache line.
  void store(Value memref, Value value, ArrayRef<Offset> addresses, bool streaming = false);

  /// Applies the op of `scalar` to each lane.
  Value apply(OpResult scalar, ArrayRef<Value> operands);
  /// Folds one value, or the product of two, into an accumulator.
  Value accumulate(Combiner combiner, Value accumulator, ArrayRef<Value> inputs);
  /// Whether the input replaces a maximum or a minimum: the first NaN does, and an equal does not.
  Value beats(Combiner combiner, Value input, Value extreme);
  /// Combines each run of `segment` lanes, a power of two, across full vectors. Lane i of the
  /// result is run i, and `count` runs are wanted. A run's result does not depend on its place.
  Value reduceSegments(Combiner combiner, SmallVector<Value> vectors, int64_t segment,
                       int64_t count);

  IndexBuilder &builder;
  const CpuTarget &target;
  const int64_t lanes;

private:
  Value loadRun(Value memref, Offset start, int64_t length);
  void storeRun(Value memref, Value value, Offset start, bool streaming);
  Value tailMask(int64_t length);
  Value resize(Value vector, int64_t length);
};

} // namespace edgewise::cpu

#endif
