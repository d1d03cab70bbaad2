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

/// How many machine vectors the stage treats as one. LLVM splits each op on such a vector into
/// neighbouring instructions, so long chains of dependent ones, as in `exp`, overlap.
int64_t interleaving(const Stage &stage, const CpuTarget &target);
/// The length of a full vector of the stage's widest numbers.
int64_t lanesFor(const Stage &stage, const CpuTarget &target);

/// How many edges ahead the stage should prefetch.
int64_t prefetchDistance(const BlockContext &context, const Stage &stage);

} // namespace edgewise::cpu

#endif
