// The functions of edgewise/sparse.h, for the C API and for compiled code. Their work may be
// unfinished on return.
#ifndef EDGEWISE_RUNTIME_SPARSE_SPARSE_H
#define EDGEWISE_RUNTIME_SPARSE_SPARSE_H

#include "../Tensor.h"
#include "edgewise/sparse.h"

#include <vector>

namespace edgewise::runtime {

/// Makes a dense tensor on the processor's device. Not every one becomes a result.
using AllocateTensor = std::function<OwnedTensor(DLDataType, Shape)>;

struct SparseResult : ew_sparse_result {
  SparseResult() : ew_sparse_result{} {}
  SparseResult(const SparseResult &) = delete;
  SparseResult &operator=(const SparseResult &) = delete;
  ~SparseResult();

  /// What `tensor` points to.
  std::vector<int64_t> shape;
  int64_t count = 0;
  std::vector<DLTensor> indexVectors;
};

/// Returns whether the tensor is coalesced. Without values, it checks the pattern alone.
bool checkSparse(Processor &processor, const ew_sparse &tensor);
std::vector<int64_t> inferShape(Processor &processor, const ew_sparse &tensor);
std::unique_ptr<SparseResult> convertSparse(Processor &processor, const AllocateTensor &allocate,
                                            const ew_sparse &tensor,
                                            const ew_conversion &conversion);
OwnedTensor maskSparse(Processor &processor, const AllocateTensor &allocate,
                       const ew_sparse &tensor, const int32_t *axes, const ew_sparse &pattern);

} // namespace edgewise::runtime

#endif
