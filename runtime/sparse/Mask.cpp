// Reads one tensor at the entries of another, by binary search.
#include "../Ids.h"
#include "../steps/Run.h"
#include "Check.h"
#include "Coalesce.h"
#include "Sparse.h"

#include <algorithm>
#include <utility>

namespace edgewise::runtime {

/// For each wanted entry, the position of the coalesced one with the same indices, or -1.
static Buffer findEntries(Processor &processor, const Entries &coalesced,
                          std::span<const Column> wanted, int64_t count) {
  Buffer begins = processor.allocateWords(count);
  processor.zero(begins.data(), begins.size());
  if (wanted.empty())
    return begins;
  Buffer ends = processor.allocateWords(count), offsets;
  run(processor, count, NumberIds{{ends.data(), 64, count}, coalesced.count, 0});
  Vector<Column> sorted = coalesced.columns;
  if (Column rows = sorted[0]; !rows.isCompressed && rows.extent <= count) {
    offsets = processor.allocateWords(rows.extent + 1);
    sorted[0] = {{offsets.data(), 64, rows.extent + 1}, rows.extent, true};
    copyColumn(processor, sorted[0], rows, coalesced.count);
  }
  for (size_t level = 0; level < wanted.size(); ++level)
    run(processor, count,
        NarrowRanges{sorted[level], wanted[level], begins.data<int64_t>(), ends.data<int64_t>()});
  return begins;
}

/// `axes` are the tensor's, in the pattern's storage order. It has no more sparse ones.
static void gatherAt(Processor &processor, const ew_sparse &tensor, Entries entries,
                     const Axes &axes, const Entries &pattern, Values to) {
  auto sparseRank = int32_t(entries.columns.size());
  Axes dense = axes;
  std::erase_if(dense, [&](int32_t axis) { return axis < sparseRank; });
  readValues(processor, tensor, dense, entries);
  entries = coalesce(processor, entries, tensor.values->dtype);

  auto wantedOn = [&](int32_t axis) {
    return pattern.columns[std::ranges::find(axes, axis) - axes.begin()];
  };
  Vector<Column> wanted(sparseRank);
  Axes stored = storageOrder(tensor.layout, tensor.rank);
  std::ranges::transform(std::span(stored).first(sparseRank), wanted.begin(), wantedOn);
  Buffer places = findEntries(processor, entries, wanted, pattern.count);
  for (int32_t axis : std::span(dense).first(pattern.columns.size() - sparseRank))
    run(processor, pattern.count, AddAxis{places.data<int64_t>(), wantedOn(axis)});
  gatherValues(processor, to, entries.values.data, {places.data(), 64, pattern.count});
}

OwnedTensor maskSparse(Processor &processor, const AllocateTensor &allocate,
                       const ew_sparse &tensor, const int32_t *permuted, const ew_sparse &pattern) {
  Entries entries = readPattern(processor, tensor);
  checkArrays(pattern, Needs::Pattern);
  if (pattern.layout != EW_LAYOUT_DENSE && !sameDevice(deviceOf(tensor), deviceOf(pattern)))
    fail(EW_INVALID_ARGUMENT, "the tensor and the pattern must be on one device, got ",
         describe(deviceOf(tensor)), " and ", describe(deviceOf(pattern)));
  Entries wanted = readPattern(processor, pattern, Needs::Pattern);
  Axes permutation = readAxes(permuted, tensor.rank);
  if (std::vector shape = extentsOf(shapeOf(tensor), permutation);
      !std::ranges::equal(shape, shapeOf(pattern)))
    fail(EW_INVALID_ARGUMENT, "the tensor and the pattern must have one shape, got ",
         describe(shape), " and ", describe(shapeOf(pattern)));

  int32_t sparseRank = sparseRankOf(pattern);
  ew_conversion conversion{.size = sizeof(conversion),
                           .layout = EW_LAYOUT_DENSE,
                           .sparse_rank = sparseRank,
                           .index_bits = 64,
                           .keep_duplicates = 0,
                           .axes = permuted};
  if (pattern.layout == EW_LAYOUT_DENSE)
    return OwnedTensor(
        std::exchange(convertSparse(processor, allocate, tensor, conversion)->values, nullptr));

  Shape row = shapeOf(pattern).subspan(sparseRank);
  std::vector<int64_t> shape{wanted.count};
  shape.insert(shape.end(), row.begin(), row.end());
  OwnedTensor values = allocate(tensor.values->dtype, shape);
  if (denseBytes(values->dl_tensor) == 0)
    return values;
  Values to{firstElement(values->dl_tensor), denseBytes(tensor.values->dtype, row)};

  Axes axes = storageOrder(pattern.layout, pattern.rank);
  auto isSparse = [&](int32_t axis) { return axis < sparseRankOf(tensor); };
  if (std::ranges::any_of(std::span(permutation).subspan(sparseRank), isSparse)) {
    conversion.layout = EW_LAYOUT_COO;
    auto scratch = [&](DLDataType dtype, Shape extents) {
      return allocateTensor(processor, dtype, extents);
    };
    std::unique_ptr<SparseResult> alike = convertSparse(processor, scratch, tensor, conversion);
    gatherAt(processor, alike->tensor, readPattern(processor, alike->tensor), axes, wanted, to);
    return values;
  }
  for (int32_t &axis : axes)
    axis = permutation[axis];
  gatherAt(processor, tensor, std::move(entries), axes, wanted, to);
  return values;
}

} // namespace edgewise::runtime
