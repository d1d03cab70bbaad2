#include "../Status.h"
#include "../Transfer.h"
#include "Check.h"
#include "Sparse.h"

#include <algorithm>

using namespace edgewise::runtime;

/// Returns `body(processor, allocate)`, once its work on the tensor's device has finished.
template <typename Body>
static auto runOn(const ew_context *context, const ew_sparse *tensor, Body body) {
  requireNonNull(tensor, "tensor");
  checkArrays(*tensor);
  return onDevice(deviceOf(*tensor), settingsOf(context), threadsOf(context),
                  [&](Processor &processor) {
                    auto result = body(processor, [&](DLDataType dtype, Shape shape) {
                      return allocateIn(context, processor, dtype, shape);
                    });
                    processor.wait();
                    return result;
                  });
}

void ew_sparse_release(ew_sparse_result *result) { delete static_cast<SparseResult *>(result); }

ew_status ew_sparse_check(ew_context *context, const ew_sparse *tensor, int32_t *isCoalesced) {
  return toStatus([&] {
    bool found = runOn(context, tensor, [&](Processor &processor, const AllocateTensor &) {
      return checkSparse(processor, *tensor);
    });
    if (isCoalesced)
      *isCoalesced = found;
  });
}

ew_status ew_sparse_infer_shape(ew_context *context, const ew_sparse *tensor, int32_t *rank,
                                int64_t *shape) {
  return toStatus([&] {
    requireNonNull(rank, "rank");
    requireNonNull(shape, "shape");
    std::vector found = runOn(context, tensor, [&](Processor &processor, const AllocateTensor &) {
      return inferShape(processor, *tensor);
    });
    *rank = int32_t(found.size());
    std::ranges::copy(found, shape);
  });
}

ew_status ew_sparse_convert(ew_context *context, const ew_sparse *tensor,
                            const ew_conversion *conversion, ew_sparse_result **out) {
  return toStatus([&] {
    requireNonNull(conversion, "conversion");
    requireNonNull(out, "out");
    if (conversion->size != sizeof(ew_conversion))
      fail(EW_INVALID_ARGUMENT, "the conversion's size must be sizeof(ew_conversion), ",
           sizeof(ew_conversion), ", got ", conversion->size);
    *out = runOn(context, tensor, [&](Processor &processor, const AllocateTensor &allocate) {
             return convertSparse(processor, allocate, *tensor, *conversion);
           }).release();
  });
}

static ew_status rearrange(ew_context *context, const ew_sparse *tensor, bool keepsDuplicates,
                           const int32_t *axes, ew_sparse_result **out) {
  ew_conversion same{sizeof(same),
                     tensor ? tensor->layout : EW_LAYOUT_DENSE,
                     tensor ? tensor->num_indices : 0,
                     0,
                     keepsDuplicates,
                     axes};
  return ew_sparse_convert(context, tensor, &same, out);
}

ew_status ew_sparse_coalesce(ew_context *context, const ew_sparse *tensor, ew_sparse_result **out) {
  return rearrange(context, tensor, false, nullptr, out);
}

ew_status ew_sparse_sort(ew_context *context, const ew_sparse *tensor, ew_sparse_result **out) {
  return rearrange(context, tensor, true, nullptr, out);
}

ew_status ew_sparse_transpose(ew_context *context, const ew_sparse *tensor, const int32_t *axes,
                              ew_sparse_result **out) {
  return toStatus([&] {
    requireNonNull(tensor, "tensor");
    checkRank(tensor->layout, tensor->rank);
    Axes order = readAxes(axes, tensor->rank);
    if (!axes && tensor->rank < 2)
      fail(EW_INVALID_ARGUMENT, "a tensor needs two axes to swap, got rank ", tensor->rank);
    if (!axes)
      std::swap(order.end()[-1], order.end()[-2]);
    throwIfFailed(rearrange(context, tensor, false, order.data(), out));
  });
}

ew_status ew_sparse_mask(ew_context *context, const ew_sparse *tensor, const int32_t *axes,
                         const ew_sparse *pattern, DLManagedTensorVersioned **values) {
  return toStatus([&] {
    requireNonNull(pattern, "pattern");
    requireNonNull(values, "values");
    *values = runOn(context, tensor, [&](Processor &processor, const AllocateTensor &allocate) {
                return maskSparse(processor, allocate, *tensor, axes, *pattern);
              }).release();
  });
}
