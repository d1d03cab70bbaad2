// The smallest shape that a tensor's arrays allow.
#include "../Ids.h"
#include "../steps/Run.h"
#include "Check.h"
#include "Sparse.h"

#include <numeric>

namespace edgewise::runtime {

static int64_t extentOf(Processor &processor, IdSpan ids) {
  uint64_t extent = ~leastReported(processor, ~uint64_t{0}, [&](uint64_t *complement) {
    run(processor, ids.count, FindExtent{ids, complement});
  });
  if (extent > INT64_MAX)
    fail(EW_INVALID_ARGUMENT, "the index ", INT64_MAX, " is out of range for every shape");
  return int64_t(extent);
}

/// Whether offsets that decrease only between batches of that length are valid with it.
static bool fitsBatches(IdSpan offsets, int64_t length, int64_t entries) {
  for (int64_t first = 0; first < offsets.count; first += length) {
    int64_t last = load(offsets, first + length - 1);
    if (load(offsets, first) != 0 || last > entries)
      return false;
    entries -= last;
  }
  return entries == 0;
}

/// The rows of a matrix, or the number of matrices and the rows of each.
static std::vector<int64_t> leadingExtents(IdSpan offsets, int64_t entries) {
  // A batch must start wherever the offsets decrease, so its length divides all those positions.
  int64_t longest = offsets.count, firstDecrease = 0;
  for (int64_t place = offsets.count - 1; place > 0; --place)
    if (load(offsets, place) < load(offsets, place - 1))
      longest = std::gcd(longest, firstDecrease = place);
  auto extentsFor = [&](int64_t length) {
    return length == offsets.count ? std::vector{length - 1}
                                   : std::vector{offsets.count / length, length - 1};
  };
  std::vector<int64_t> lengths;
  for (int64_t parts = 1; parts <= longest / 2 && lengths.size() < 2; ++parts)
    if (longest % parts == 0 && fitsBatches(offsets, longest / parts, entries))
      lengths.push_back(longest / parts);
  auto describeReading = [&](int64_t length) {
    return (length == offsets.count ? "one matrix"
                                    : std::to_string(offsets.count / length) + " matrices") +
           " of " + std::to_string(length - 1) + (length == 2 ? " row" : " rows");
  };
  if (lengths.size() > 1)
    fail(EW_INVALID_ARGUMENT, "the offsets are ambiguous: they fit both ",
         describeReading(lengths[0]), " and ", describeReading(lengths[1]), "; give the shape");
  if (lengths.empty() && firstDecrease > 0 && load(offsets, 0) == 0)
    fail(EW_INVALID_ARGUMENT, "the offsets decrease at position ", firstDecrease,
         ", and fit no batch length: each batch must start at 0 and never decrease, and their last "
         "offsets must add up to the number of entries, ",
         entries);
  // Otherwise the check of a single matrix says what is wrong.
  return extentsFor(lengths.empty() ? offsets.count : lengths[0]);
}

std::vector<int64_t> inferShape(Processor &processor, const ew_sparse &tensor) {
  checkArrays(tensor);
  processor.requireUncaptured("infer a shape, which depends on data,");
  Entries copies{};
  std::vector<int64_t> shape;
  if (tensor.offsets && tensor.offsets->shape[0] == 0)
    fail(EW_INVALID_ARGUMENT, "without a shape there must be at least one offset, got none");
  if (tensor.layout == EW_LAYOUT_CSR) {
    IdSpan offsets = readIds(processor, *tensor.offsets, copies);
    Buffer onHost(offsets.bytes());
    processor.copyToHost(onHost.data(), offsets.data, offsets.bytes());
    shape = leadingExtents({onHost.data(), offsets.bits, offsets.count}, tensor.indices->shape[0]);
  }
  for (const DLTensor &indices : std::span(tensor.indices, tensor.num_indices))
    shape.push_back(extentOf(processor, readIds(processor, indices, copies)));
  if (tensor.layout == EW_LAYOUT_CSC)
    shape.push_back(tensor.offsets->shape[0] - 1);
  for (int64_t extent : shapeOf(*tensor.values).subspan(tensor.layout != EW_LAYOUT_DENSE))
    shape.push_back(extent);

  ew_sparse shaped = tensor;
  shaped.rank = int32_t(shape.size());
  shaped.shape = shape.data();
  readPattern(processor, shaped);
  return shape;
}

} // namespace edgewise::runtime
