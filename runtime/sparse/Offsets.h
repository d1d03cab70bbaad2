// The offsets of CSR and CSC, for one matrix or for a batch.
#ifndef EDGEWISE_RUNTIME_SPARSE_OFFSETS_H
#define EDGEWISE_RUNTIME_SPARSE_OFFSETS_H

#include "Entries.h"
#include "edgewise/sparse.h"

namespace edgewise::runtime {

/// Checks them, and adds the columns that they stand for: a compressed one, or two for a batch.
void readOffsets(Processor &processor, const ew_sparse &tensor, Entries &entries);
/// The offsets of a batch, from ascending entries.
void writeBatchOffsets(Processor &processor, IdSpan offsets, Column matrices, Column rows);

} // namespace edgewise::runtime

#endif
