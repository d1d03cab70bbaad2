// The list of all steps, each of which is also a CUDA kernel.
#ifndef EDGEWISE_RUNTIME_STEPS_STEPS_H
#define EDGEWISE_RUNTIME_STEPS_STEPS_H

#include "IdSteps.h"
#include "MarkSteps.h"
#include "OffsetSteps.h"
#include "StoreSteps.h"
#include "ValueSteps.h"

#define EDGEWISE_STEPS(STEP)                                                                       \
  STEP(NumberIds)                                                                                  \
  STEP(CopyIndices)                                                                                \
  STEP(GatherIds)                                                                                  \
  STEP(FindOutside)                                                                                \
  STEP(FindDifference)                                                                             \
  STEP(FindExtent)                                                                                 \
  STEP(AddAxis)                                                                                    \
  STEP(SplitAxis)                                                                                  \
  STEP(NarrowRanges)                                                                               \
  STEP(FindOffsets)                                                                                \
  STEP(FindBadOffset)                                                                              \
  STEP(CountEntries)                                                                               \
  STEP(StackMatrices)                                                                              \
  STEP(UnstackMatrices)                                                                            \
  STEP(MarkChanges)                                                                                \
  STEP(MarkNonzeros)                                                                               \
  STEP(CountMarks)                                                                                 \
  STEP(ListMarks)                                                                                  \
  STEP(GatherRows)                                                                                 \
  STEP(ScatterRows)                                                                                \
  STEP(SumRuns)                                                                                    \
  STEP(WriteSums)                                                                                  \
  STEP(CountUpdates)                                                                               \
  STEP(UpdateRows)

#endif
