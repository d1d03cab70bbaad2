// Writes entries as a caller's `ew_sparse_result`.
#ifndef EDGEWISE_RUNTIME_SPARSE_RESULT_H
#define EDGEWISE_RUNTIME_SPARSE_RESULT_H

#include "Entries.h"
#include "Sparse.h"

namespace edgewise::runtime {

struct ResultType {
  ew_layout layout;
  std::vector<int64_t> shape;
  int32_t sparseRank;
  int64_t indexBits;
  DLDataType dtype;

  /// The result's own arrays, as entries in its storage order.
  Entries makeRoom(Processor &processor, const AllocateTensor &allocate, int64_t count) const;
  /// Takes such entries, once they are filled.
  std::unique_ptr<SparseResult> finish(Processor &processor, const Entries &entries) const;
};

} // namespace edgewise::runtime

#endif
