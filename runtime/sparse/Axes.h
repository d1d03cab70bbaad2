// Moves the border between the sparse axes and the dense ones.
#ifndef EDGEWISE_RUNTIME_SPARSE_AXES_H
#define EDGEWISE_RUNTIME_SPARSE_AXES_H

#include "Entries.h"

namespace edgewise::runtime {

/// Adds a column for each of the values' leading axes, which have these extents. There is an entry
/// for each part of a value, in the same order. A part that is all zeros has one if `keepsZeros`.
Entries makeAxesSparse(Processor &processor, const Entries &from, Shape extents, DLDataType dtype,
                       bool keepsZeros, const MakeRoom &room);

/// Keeps the first `numKept` columns of coalesced entries, and moves the others into the values.
Entries makeAxesDense(Processor &processor, const Entries &from, size_t numKept,
                      const MakeRoom &room);

} // namespace edgewise::runtime

#endif
