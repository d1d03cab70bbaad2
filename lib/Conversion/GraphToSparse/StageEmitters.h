#ifndef EDGEWISE_LIB_CONVERSION_GRAPHTOSPARSE_STAGEEMITTERS_H
#define EDGEWISE_LIB_CONVERSION_GRAPHTOSPARSE_STAGEEMITTERS_H

#include "lib/Conversion/GraphToSparse/BlockContext.h"

namespace edgewise::cpu {

/// Emits a stage over the block's rows or over its edges.
void emitFlatStage(IndexBuilder &builder, const BlockContext &context, const Stage &stage);

enum class SweepPart {
  /// From each row's edges to its results.
  Whole,
  /// From one segment's edges to its partial record.
  Segment,
  /// From a cut row's partial records to its results.
  Finish
};
/// How many of the first stages, at least one, can run in one loop over each row. The end of a
/// short loop is mispredicted, which costs more than a narrow stage's own work.
size_t countSharingLoop(IndexBuilder &builder, const BlockContext &context, ArrayRef<Stage> stages);
void emitSweepStages(IndexBuilder &builder, const BlockContext &context, ArrayRef<Stage> stages,
                     SweepPart part);

} // namespace edgewise::cpu

#endif
