// The sparse functions of `ew_host`: those of Sparse.h, on a call's buffers and workspace.
#ifndef EDGEWISE_RUNTIME_SPARSE_SPARSEHOST_H
#define EDGEWISE_RUNTIME_SPARSE_SPARSEHOST_H

#include "../Call.h"

namespace edgewise::runtime {

void checkPattern(Call &call, const ew_sparse_arrays &tensor);
void convertArrays(Call &call, const ew_sparse_arrays &from, const int64_t *axes,
                   const ew_sparse_arrays &to, bool keepDuplicates);
void maskArrays(Call &call, const ew_sparse_arrays &from, const int64_t *axes,
                const ew_sparse_arrays &to);

} // namespace edgewise::runtime

#endif
