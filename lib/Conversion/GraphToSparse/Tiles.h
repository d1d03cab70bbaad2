// Cuts a stage's shape into pieces that fit in registers.
#ifndef EDGEWISE_LIB_CONVERSION_GRAPHTOSPARSE_TILES_H
#define EDGEWISE_LIB_CONVERSION_GRAPHTOSPARSE_TILES_H

#include "lib/Conversion/GraphToSparse/Evaluator.h"

namespace edgewise::cpu {

struct Tile {
  /// A variable for each loop of the stage, reduced ones included; null where there is no loop.
  SmallVector<Value> loops;
  /// The lanes of each vector.
  SmallVector<Lanes> vectors;
};

/// Emits loops that cover `slots` rows of the stage's shape with tiles of at most `maxVectors`
/// vectors a slot. Rows narrower than a vector share one.
void forEachTile(VectorBuilder &vectors, const Stage &stage, int64_t slots, int64_t maxVectors,
                 function_ref<void(const Tile &)> emitTile);

/// The length of a full vector of the stage's widest numbers.
int64_t lanesFor(const Stage &stage, const CpuTarget &target);

/// How many edges ahead to prefetch, when each edge reads this many bytes from scattered rows.
int64_t prefetchDistance(int64_t bytes);

} // namespace edgewise::cpu

#endif
