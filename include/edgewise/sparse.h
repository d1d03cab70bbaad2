/* The runtime's sparse tensors: checks and conversions, on the CPU or a GPU.
 *
 * The rules of runtime.h apply. Each function checks its input, runs on that input's device with
 * the threads, stream and allocators of `context`, which may be NULL, and has finished on return.
 */
#ifndef EDGEWISE_SPARSE_H
#define EDGEWISE_SPARSE_H

#include "edgewise/runtime.h"

#ifdef __cplusplus
extern "C" {
#endif

#define EW_SPARSE_MAX_RANK 64

typedef enum ew_layout EW_ANY_INT {
  /** `values` alone, with the tensor's shape. */
  EW_LAYOUT_DENSE,
  /** A vector of indices for each of the leading axes. The other axes are those of each value. */
  EW_LAYOUT_COO,
  /** Offsets for the rows, and a vector of columns. At rank 3 there is a matrix for each index of
   *  the first axis: their offsets follow each other, and each starts at 0. */
  EW_LAYOUT_CSR,
  /** Offsets for the columns, and a vector of rows. Of rank 2. */
  EW_LAYOUT_CSC,
  /** A vector of row ids, and those rows. */
  EW_LAYOUT_ROW_SPARSE
} ew_layout;

/** A view of arrays that are on one device, with any strides. Entries may come in any order, and
 *  those with equal indices add up. */
typedef struct ew_sparse {
  ew_layout layout;
  int32_t rank;
  const int64_t *shape;
  /** NULL unless the layout is CSR or CSC. Of the same dtype as the indices. */
  const DLTensor *offsets;
  /** `num_indices` vectors, all int32 or all int64, with an element for each entry. */
  const DLTensor *indices;
  int32_t num_indices;
  /** A row for each entry: booleans, integers, or floats of 16, 32 or 64 bits. */
  const DLTensor *values;
} ew_sparse;

/** A tensor with its own dense arrays, which come from the context's allocator. */
typedef struct ew_sparse_result {
  ew_sparse tensor;
  /** NULL where the layout has none. `indices` is a matrix with a row for each sparse axis in COO,
   *  and otherwise a vector. To keep one after the release, set its member to NULL. */
  DLManagedTensorVersioned *offsets, *indices, *values;
} ew_sparse_result;

EW_API void ew_sparse_release(ew_sparse_result *result);

/** Fails with EW_WRONG_TYPE for a wrong dtype, which is checked first, and with EW_INVALID_ARGUMENT
 *  for anything else. `is_coalesced`, unless NULL, gets whether the entries strictly ascend. */
EW_API ew_status ew_sparse_check(ew_context *context, const ew_sparse *tensor,
                                 int32_t *is_coalesced);

/** Finds and checks the smallest shape that holds the entries, ignoring the tensor's own. `shape`
 *  has room for EW_SPARSE_MAX_RANK. CSR offsets that can be read in two ways are refused. */
EW_API ew_status ew_sparse_infer_shape(ew_context *context, const ew_sparse *tensor, int32_t *rank,
                                       int64_t *shape);

/** Zero-initialise it, then set `size`. Later releases only append members. */
typedef struct ew_conversion {
  size_t size; /**< sizeof(ew_conversion) */
  ew_layout layout;
  /** For COO, how many leading axes get indices; 0 for all. */
  int32_t sparse_rank;
  /** 32 or 64; 0 for the input's, which is 64 for a dense one. */
  int32_t index_bits;
  /** Leaves entries with equal indices apart, in their order, unless an axis becomes dense. */
  int32_t keep_duplicates;
  /** The input's axis for each of the result's; NULL for the same order. */
  const int32_t *axes;
} ew_conversion;

/** The result's entries ascend: by column first in CSC, and otherwise by the first axis first.
 *  Equal ones are summed in their order: booleans by `or`, integers modulo their width, and halves
 *  in float. Stored zeros stay, but an axis that becomes sparse gets no entries for its zeros. */
EW_API ew_status ew_sparse_convert(ew_context *context, const ew_sparse *tensor,
                                   const ew_conversion *conversion, ew_sparse_result **out);

/** Conversions that keep the layout, the number of sparse axes and the type of the indices. Sorting
 *  keeps duplicates. Transposing with NULL `axes` swaps the last two. */
EW_API ew_status ew_sparse_coalesce(ew_context *context, const ew_sparse *tensor,
                                    ew_sparse_result **out);
EW_API ew_status ew_sparse_sort(ew_context *context, const ew_sparse *tensor,
                                ew_sparse_result **out);
EW_API ew_status ew_sparse_transpose(ew_context *context, const ew_sparse *tensor,
                                     const int32_t *axes, ew_sparse_result **out);

/** The elements of `tensor` at each entry of `pattern`, as values for that pattern, whose own may
 *  be NULL. After `axes`, as in a conversion, the two have one shape. The adjoint of this, and of a
 *  conversion, is this function with the two patterns swapped. Free `*values` by its `deleter`. */
EW_API ew_status ew_sparse_mask(ew_context *context, const ew_sparse *tensor, const int32_t *axes,
                                const ew_sparse *pattern, DLManagedTensorVersioned **values);

#ifdef __cplusplus
}
#endif
#endif
