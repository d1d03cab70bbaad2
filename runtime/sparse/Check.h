// Checks a caller's `ew_sparse`, and reads it as entries.
#ifndef EDGEWISE_RUNTIME_SPARSE_CHECK_H
#define EDGEWISE_RUNTIME_SPARSE_CHECK_H

#include "Entries.h"
#include "edgewise/sparse.h"

namespace edgewise::runtime {

using Axes = std::vector<int32_t>;

inline Shape shapeOf(const ew_sparse &tensor) { return {tensor.shape, size_t(tensor.rank)}; }
inline bool hasOffsets(ew_layout layout) {
  return layout == EW_LAYOUT_CSR || layout == EW_LAYOUT_CSC;
}
/// Fails for a number that is no layout.
const char *nameOf(ew_layout layout);
/// Fails unless the layout can have that rank.
void checkRank(ew_layout layout, int64_t rank);

enum class Needs { Values, Pattern };

/// Checks all but the shape and the arrays' elements.
void checkArrays(const ew_sparse &tensor, Needs needs = Needs::Values);
/// After `checkArrays`.
void checkShape(const ew_sparse &tensor, Needs needs = Needs::Values);

inline DLDevice deviceOf(const ew_sparse &tensor) {
  return deviceOf(tensor.layout == EW_LAYOUT_DENSE ? *tensor.values : *tensor.indices);
}

/// The number of axes that are not the values' own.
int32_t sparseRankOf(const ew_sparse &tensor);
/// All the axes in the order in which the layout nests them.
Axes storageOrder(ew_layout layout, int32_t rank);

/// Checks everything, and returns the columns in storage order, without values.
Entries readPattern(Processor &processor, const ew_sparse &tensor, Needs needs = Needs::Values);
/// Adds the values, with the dense axes in the order given.
void readValues(Processor &processor, const ew_sparse &tensor, std::span<const int32_t> denseAxes,
                Entries &entries);
/// The vector, or a dense copy that the entries hold.
IdSpan readIds(Processor &processor, const DLTensor &ids, const Entries &entries);

/// Fails unless the axes are a permutation. Null gives them in order.
Axes readAxes(const int32_t *axes, int32_t rank);
std::vector<int64_t> extentsOf(Shape shape, std::span<const int32_t> axes);

} // namespace edgewise::runtime

#endif
