// The CPU's short cut from compressed rows to a dense matrix.
#ifndef EDGEWISE_RUNTIME_SPARSE_DENSEROWS_H
#define EDGEWISE_RUNTIME_SPARSE_DENSEROWS_H

#include "Entries.h"

namespace edgewise::runtime {

/// Halves cannot be summed in place, since their sums are floats.
bool canAddUpRows(const Processor &processor, const Entries &from, DLDataType dtype);

/// Clears the matrix and adds the entries, which need not be coalesced.
void addUpRows(Processor &processor, const Entries &from, DLDataType dtype, void *to);

} // namespace edgewise::runtime

#endif
