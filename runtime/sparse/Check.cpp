#include "Check.h"

#include "../Ids.h"
#include "../Transfer.h"
#include "Offsets.h"

#include <algorithm>
#include <numeric>

namespace edgewise::runtime {

const char *nameOf(ew_layout layout) {
  constexpr const char *names[] = {"dense", "COO", "CSR", "CSC", "row-sparse"};
  if (unsigned(layout) >= std::size(names))
    fail(EW_INVALID_ARGUMENT, "expected an ew_layout, got ", int(layout));
  return names[layout];
}

void checkRank(ew_layout layout, int64_t rank) {
  const char *name = nameOf(layout);
  int64_t least = hasOffsets(layout) ? 2 : layout != EW_LAYOUT_DENSE;
  int64_t most = layout == EW_LAYOUT_CSR ? 3 : layout == EW_LAYOUT_CSC ? 2 : EW_SPARSE_MAX_RANK;
  if (rank >= least && rank <= most)
    return;
  std::string range =
      least == most ? "" : std::to_string(least) + (least + 1 == most ? " or " : " to ");
  fail(EW_INVALID_ARGUMENT, "a ", name, " tensor must have rank ", range, most, ", got ", rank);
}

static bool isValueType(DLDataType dtype) {
  bool isWide = dtype.bits == 16 || dtype.bits == 32 || dtype.bits == 64;
  if (dtype.lanes != 1)
    return false;
  if (dtype.code == kDLInt || dtype.code == kDLUInt)
    return isWide || dtype.bits == 8;
  return (dtype.code == kDLFloat && isWide) || (dtype.code == kDLBfloat && dtype.bits == 16) ||
         (dtype.code == kDLBool && dtype.bits == 8);
}

static void checkArrayCounts(const ew_sparse &tensor) {
  const char *layout = nameOf(tensor.layout);
  int32_t least = tensor.layout != EW_LAYOUT_DENSE;
  int32_t most = tensor.layout == EW_LAYOUT_COO ? EW_SPARSE_MAX_RANK : least;
  if (tensor.num_indices < least || tensor.num_indices > most)
    fail(EW_INVALID_ARGUMENT, "a ", layout, " tensor must have indices for ",
         least < most ? "1 to " : "", most, most == 1 ? " axis" : " axes", ", got ",
         tensor.num_indices);
  if (hasOffsets(tensor.layout) != (tensor.offsets != nullptr))
    fail(EW_INVALID_ARGUMENT, "a ", layout, " tensor ", tensor.offsets ? "has no" : "needs",
         " offsets");
  if (tensor.num_indices > 0)
    requireNonNull(tensor.indices, "indices");
}

template <typename Body>
static void forIdArrays(const ew_sparse &tensor, Body body) {
  for (const DLTensor &indices : std::span(tensor.indices, tensor.num_indices))
    body(indices, "indices");
  if (tensor.offsets)
    body(*tensor.offsets, "offsets");
}

static void checkDtypes(const ew_sparse &tensor, Needs needs) {
  forIdArrays(tensor, [&](const DLTensor &ids, const char *name) {
    if (!sameDtype(ids.dtype, integerType(32)) && !sameDtype(ids.dtype, integerType(64)))
      fail(EW_WRONG_TYPE, name, ": expected dtype int32 or int64, got ", describe(ids.dtype));
    if (!sameDtype(ids.dtype, tensor.indices->dtype))
      fail(EW_WRONG_TYPE, "all indices and offsets must have one dtype, got ",
           describe(tensor.indices->dtype), " and ", describe(ids.dtype));
  });
  if (needs == Needs::Pattern)
    return;
  requireNonNull(tensor.values, "values");
  if (!isValueType(tensor.values->dtype))
    fail(EW_WRONG_TYPE, "values: expected booleans, integers, or floats of 16, 32 or 64 bits, got ",
         describe(tensor.values->dtype));
}

void checkArrays(const ew_sparse &tensor, Needs needs) {
  checkArrayCounts(tensor);
  checkDtypes(tensor, needs);
  if (tensor.layout == EW_LAYOUT_DENSE) {
    if (needs == Needs::Values)
      checkTensor(*tensor.values, {"values"});
    return;
  }
  auto check = [&](const DLTensor &array, const char *name, bool isVector = true) {
    checkTensor(array, {name});
    if (!sameDevice(deviceOf(array), deviceOf(tensor)))
      fail(EW_INVALID_ARGUMENT, "indices and ", name, " must be on one device, got ",
           describe(deviceOf(tensor)), " and ", describe(deviceOf(array)));
    if (array.ndim < 1 || (isVector && array.ndim > 1))
      fail(EW_INVALID_ARGUMENT, name, ": expected ", isVector ? "a vector" : "a row for each entry",
           ", got shape ", describe(shapeOf(array)));
  };
  auto checkCount = [&](const DLTensor &array, const char *name) {
    if (array.shape[0] != tensor.indices->shape[0])
      fail(EW_INVALID_ARGUMENT, "the numbers of entries disagree: ", tensor.indices->shape[0],
           " indices and ", array.shape[0], " ", name);
  };
  forIdArrays(tensor, check);
  for (const DLTensor &indices : std::span(tensor.indices, tensor.num_indices))
    checkCount(indices, "on another axis");
  if (needs == Needs::Values) {
    check(*tensor.values, "values", hasOffsets(tensor.layout));
    checkCount(*tensor.values, "values");
  }
}

int32_t sparseRankOf(const ew_sparse &tensor) {
  return hasOffsets(tensor.layout) ? tensor.rank : tensor.num_indices;
}

Axes storageOrder(ew_layout layout, int32_t rank) {
  return layout == EW_LAYOUT_CSC ? Axes{1, 0} : readAxes(nullptr, rank);
}

void checkShape(const ew_sparse &tensor, Needs needs) {
  checkRank(tensor.layout, tensor.rank);
  if (tensor.rank > 0)
    requireNonNull(tensor.shape, "shape");
  Shape shape = shapeOf(tensor);
  for (int32_t axis = 0; axis < tensor.rank; ++axis)
    if (shape[axis] < 0)
      fail(EW_INVALID_ARGUMENT, "axis ", axis, " of the shape has the negative length ",
           shape[axis]);
  int32_t sparseRank = sparseRankOf(tensor);
  if (sparseRank > tensor.rank)
    fail(EW_INVALID_ARGUMENT, "the ranks disagree: indices for ", sparseRank,
         " axes, and the shape ", describe(shape));
  if (needs == Needs::Pattern)
    return;
  Shape row = shapeOf(*tensor.values).subspan(tensor.layout != EW_LAYOUT_DENSE);
  if (!std::ranges::equal(row, shape.subspan(sparseRank)))
    fail(EW_INVALID_ARGUMENT, "the shape ", describe(shape), " disagrees with indices for ",
         sparseRank, sparseRank == 1 ? " axis" : " axes", " and values of shape ",
         describe(shapeOf(*tensor.values)));
}

IdSpan readIds(Processor &processor, const DLTensor &ids, const Entries &entries) {
  const void *data = denseElements(processor, ids, entries.memory->scratch.emplace_back());
  return {const_cast<void *>(data), ids.dtype.bits, ids.shape[0]};
}

static Column readColumn(Processor &processor, const ew_sparse &tensor, const DLTensor &indices,
                         int32_t axis, const Entries &entries) {
  Column column{readIds(processor, indices, entries), tensor.shape[axis]};
  int64_t bad = findOutside(processor, column.ids, column.extent);
  if (bad == entries.count)
    return column;
  int64_t index = readId(processor, column.ids, bad);
  fail(EW_INVALID_ARGUMENT, "the index ", index, " of entry ", bad, " on axis ", axis,
       index < 0 ? " is negative" : " is out of range for the shape " + describe(shapeOf(tensor)));
}

Entries readPattern(Processor &processor, const ew_sparse &tensor, Needs needs) {
  checkArrays(tensor, needs);
  checkShape(tensor, needs);
  processor.requireUncaptured("use a sparse tensor, whose indices must be checked,");
  Entries entries{tensor.layout == EW_LAYOUT_DENSE ? 1 : tensor.indices->shape[0], {}, {}};
  if (tensor.offsets)
    readOffsets(processor, tensor, entries);
  Axes order = storageOrder(tensor.layout, tensor.rank);
  for (const DLTensor &indices : std::span(tensor.indices, tensor.num_indices))
    entries.columns.push_back(
        readColumn(processor, tensor, indices, order[entries.columns.size()], entries));
  return entries;
}

void readValues(Processor &processor, const ew_sparse &tensor, std::span<const int32_t> denseAxes,
                Entries &entries) {
  DLTensor values = *tensor.values;
  int32_t entryAxes = tensor.layout != EW_LAYOUT_DENSE;
  int64_t rowBytes = denseBytes(values.dtype, shapeOf(values).subspan(entryAxes));
  if (denseBytes(values) == 0) {
    entries.values = {nullptr, rowBytes};
    return;
  }
  std::vector<int64_t> ownStrides(values.ndim, 1), shape, strides;
  for (int32_t axis = values.ndim - 1; axis > 0; --axis)
    ownStrides[axis - 1] = ownStrides[axis] * values.shape[axis];
  auto add = [&](int32_t axis) {
    shape.push_back(values.shape[axis]);
    strides.push_back(values.strides ? values.strides[axis] : ownStrides[axis]);
  };
  if (entryAxes > 0)
    add(0);
  for (int32_t axis : denseAxes)
    add(axis - sparseRankOf(tensor) + entryAxes);
  values.shape = shape.data();
  values.strides = strides.data();
  const void *data = denseElements(processor, values, entries.memory->scratch.emplace_back());
  entries.values = {const_cast<void *>(data), rowBytes};
}

Axes readAxes(const int32_t *axes, int32_t rank) {
  Axes inOrder(rank);
  std::iota(inOrder.begin(), inOrder.end(), 0);
  if (!axes)
    return inOrder;
  for (int32_t axis : inOrder)
    if (std::find(axes, axes + rank, axis) == axes + rank)
      fail(EW_INVALID_ARGUMENT, "the axes must be a permutation of 0 to ", rank - 1, ", but ", axis,
           " is not among them");
  return {axes, axes + rank};
}

std::vector<int64_t> extentsOf(Shape shape, std::span<const int32_t> axes) {
  std::vector<int64_t> extents(axes.size());
  std::ranges::transform(axes, extents.begin(), [&](int32_t axis) { return shape[axis]; });
  return extents;
}

} // namespace edgewise::runtime
