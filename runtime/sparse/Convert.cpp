// Every conversion is at most three moves: make axes sparse, put entries in order, make axes dense.
#include "../Ids.h"
#include "Axes.h"
#include "Check.h"
#include "Coalesce.h"
#include "DenseRows.h"
#include "Result.h"

#include <algorithm>

namespace edgewise::runtime {

static int32_t sparseRankFor(const ew_conversion &conversion, int32_t rank) {
  checkRank(conversion.layout, rank);
  if (conversion.layout != EW_LAYOUT_COO)
    return hasOffsets(conversion.layout) ? rank : conversion.layout == EW_LAYOUT_ROW_SPARSE;
  if (conversion.sparse_rank < 0 || conversion.sparse_rank > rank)
    fail(EW_INVALID_ARGUMENT, "a tensor of rank ", rank, " can have 1 to ", rank,
         " sparse axes, got ", conversion.sparse_rank);
  return conversion.sparse_rank == 0 ? rank : conversion.sparse_rank;
}

static int64_t indexBitsFor(const ew_conversion &conversion, const ew_sparse &tensor) {
  if (conversion.index_bits == 0)
    return tensor.layout == EW_LAYOUT_DENSE ? 64 : tensor.indices->dtype.bits;
  if (conversion.index_bits != 32 && conversion.index_bits != 64)
    fail(EW_INVALID_ARGUMENT, "indices must have 32 or 64 bits, got ", conversion.index_bits);
  return conversion.index_bits;
}

/// `axes` are the input's, in the result's storage order.
static void requireIndicesFit(const ew_sparse &tensor, const ResultType &type, const Axes &axes) {
  Axes stored = storageOrder(tensor.layout, tensor.rank);
  std::span indexed = std::span(stored).first(sparseRankOf(tensor)).last(tensor.num_indices);
  for (int32_t axis : std::span(axes).first(type.sparseRank)) {
    bool isNarrow = std::ranges::count(indexed, axis) && tensor.indices->dtype.bits == 32;
    if (!isNarrow && bitsFor(tensor.shape[axis] - 1) > type.indexBits)
      fail(EW_INVALID_ARGUMENT, "int32 indices cannot reach the end of axis ", axis,
           " in the shape ", describe(shapeOf(tensor)));
  }
}

/// The input's dense axes, in the order in which to read them.
static Axes denseOrder(const ew_sparse &tensor, const Axes &axes, bool allBecomeSparse) {
  int32_t sparseRank = sparseRankOf(tensor);
  Axes dense = axes;
  std::erase_if(dense, [&](int32_t axis) { return axis < sparseRank; });
  if (!allBecomeSparse)
    return dense;
  // Sorting the entries afterwards costs less than transposing all the zeros.
  const DLTensor &values = *tensor.values;
  std::ranges::sort(dense, {}, [&](int32_t axis) {
    int64_t stride = values.strides ? values.strides[axis - tensor.rank + values.ndim] : 0;
    return std::pair(~stride, axis);
  });
  return dense;
}

static Entries convert(Processor &processor, const ew_sparse &tensor, Entries entries,
                       const Axes &axes, size_t sparseRank, bool keepsDuplicates,
                       const MakeRoom &room) {
  DLDataType dtype = tensor.values->dtype;
  Axes order = storageOrder(tensor.layout, tensor.rank);
  size_t hadColumns = entries.columns.size();
  // Every axis that is stored outside a sparse one needs a column for the sort.
  size_t numColumns = sparseRank;
  for (size_t level = sparseRank; level < axes.size(); ++level)
    if (size_t(axes[level]) < hadColumns)
      numColumns = level + 1;
  Axes dense = denseOrder(tensor, axes, numColumns == axes.size());
  readValues(processor, tensor, dense, entries);
  std::ranges::copy(dense, order.begin() + hadColumns);

  if (numColumns == 0) {
    Entries copy = room(1);
    processor.copy(copy.values.data, entries.values.data, entries.values.rowBytes);
    return copy;
  }
  // Stored zeros stay unless the result has a new sparse axis. A dense result shows no difference.
  bool keepsZeros = sparseRank > 0 &&
                    std::ranges::all_of(std::span(axes).first(sparseRank),
                                        [&](int32_t axis) { return size_t(axis) < hadColumns; });
  if (numColumns > hadColumns && keepsZeros && entries.values.rowBytes == 0) {
    numColumns = sparseRank; // Empty values have no parts that could stand for their entries.
  } else if (numColumns > hadColumns) {
    std::vector<int64_t> extents = extentsOf(shapeOf(tensor), order);
    Shape outer = Shape(extents).first(numColumns), added = outer.subspan(hadColumns);
    if (hadColumns == 0 && order == axes)
      return makeAxesSparse(processor, entries, added, dtype, keepsZeros, room);
    // Duplicates that cancel leave no entry, as in the dense tensor.
    entries =
        makeAxesSparse(processor, keepsDuplicates ? entries : coalesce(processor, entries, dtype),
                       added, dtype, keepsZeros,
                       scratchRoom(processor, {outer.begin(), outer.end()},
                                   denseBytes(dtype, Shape(extents).subspan(numColumns))));
  }
  Vector<Column> columns = entries.columns;
  for (size_t level = 0; level < numColumns; ++level)
    entries.columns[level] = columns[std::ranges::find(order, axes[level]) - order.begin()];
  entries.columns.resize(numColumns);

  if (sparseRank == 0 && canAddUpRows(processor, entries, dtype)) {
    Entries matrix = room(1);
    addUpRows(processor, entries, dtype, matrix.values.data);
    return matrix;
  }
  if (sparseRank < numColumns)
    return makeAxesDense(processor, coalesce(processor, entries, dtype), sparseRank, room);
  return keepsDuplicates ? sortInto(processor, entries, room)
                         : coalesceInto(processor, entries, dtype, room);
}

std::unique_ptr<SparseResult> convertSparse(Processor &processor, const AllocateTensor &allocate,
                                            const ew_sparse &tensor,
                                            const ew_conversion &conversion) {
  Entries entries = readPattern(processor, tensor);
  Axes permutation = readAxes(conversion.axes, tensor.rank);
  ResultType type{conversion.layout, extentsOf(shapeOf(tensor), permutation),
                  sparseRankFor(conversion, tensor.rank), indexBitsFor(conversion, tensor),
                  tensor.values->dtype};
  Axes axes = storageOrder(type.layout, tensor.rank);
  for (int32_t &axis : axes)
    axis = permutation[axis];
  requireIndicesFit(tensor, type, axes);
  auto room = [&](int64_t count) { return type.makeRoom(processor, allocate, count); };
  return type.finish(processor, convert(processor, tensor, std::move(entries), axes,
                                        type.sparseRank, conversion.keep_duplicates, room));
}

bool checkSparse(Processor &processor, const ew_sparse &tensor) {
  return isCoalesced(
      processor, readPattern(processor, tensor, tensor.values ? Needs::Values : Needs::Pattern));
}

} // namespace edgewise::runtime
