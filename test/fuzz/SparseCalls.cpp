// Sparse tensors and their conversions.
#include "Arguments.h"

#include <numeric>
#include <optional>

namespace edgewise::fuzz {

std::string take(ew_sparse_result *result) {
  ew_status status = ew_sparse_check(nullptr, &result->tensor, nullptr);
  require(!status || ew_status_code(status) == EW_OUT_OF_MEMORY, "a result is well formed",
          ew_status_message(status));
  ew_status_release(status);
  std::string bytes = bytesOf(*result->tensor.values);
  ew_sparse_release(result);
  return bytes;
}

static std::optional<std::string> denseOf(const ew_sparse &tensor, const int32_t *axes) {
  ew_conversion conversion{sizeof conversion, EW_LAYOUT_DENSE, 0, 0, 0, axes};
  ew_sparse_result *dense = nullptr;
  if (!succeeds(ew_sparse_convert(nullptr, &tensor, &conversion, &dense)))
    return std::nullopt;
  return take(dense);
}

static const int32_t *permute(Arguments &in, Shape &shape) {
  if (shape.empty() || in.below(3) != 2)
    return nullptr;
  std::vector<int32_t> axes(shape.size());
  std::iota(axes.begin(), axes.end(), 0);
  for (size_t axis = 1; axis < axes.size(); ++axis) {
    int64_t other = in.below(axis + 1);
    std::swap(axes[axis], axes[other]);
    std::swap(shape[axis], shape[other]);
  }
  axes[0] = int32_t(in.usually(axes[0]));
  return in.keep(axes);
}

static void inferShape(Arguments &in, const ew_sparse &tensor) {
  ew_sparse fitted = tensor;
  int64_t *shape = in.keep(Shape(EW_SPARSE_MAX_RANK));
  if (!succeeds(ew_sparse_infer_shape(in.anyContext(), &tensor, in.orNull(&fitted.rank),
                                      in.orNull(shape))))
    return;
  fitted.shape = shape;
  ew_status status = ew_sparse_check(nullptr, &fitted, nullptr);
  require(!status, "an inferred shape holds the entries", ew_status_message(status));
}

void callSparse(Arguments &in) {
  Shape shape = in.shape(in.rarely() ? 63 + in.below(3) : in.oneOf({2, 2, 2, 3, 3, 1, 4, 0}));
  DLDataType dtype = in.dtype();
  ew_sparse tensor = in.sparse(in.enumerator<ew_layout>(5), dtype, shape);
  const int32_t *axes = permute(in, shape);
  ew_context *context = in.anyContext();
  ew_sparse_result *result = nullptr;
  switch (in.below(8)) {
  case 0: {
    int32_t isCoalesced = 0;
    succeeds(ew_sparse_check(context, in.orNull(&tensor), in.orNull(&isCoalesced)));
    return inferShape(in, tensor);
  }
  case 1: {
    ew_sparse pattern = in.sparse(in.enumerator<ew_layout>(5), dtype, shape);
    if (DLManagedTensorVersioned *values = nullptr;
        succeeds(ew_sparse_mask(context, &tensor, axes, in.orNull(&pattern), in.orNull(&values))))
      take(values);
    return;
  }
  case 2:
    axes = nullptr;
    succeeds((in.flip() ? ew_sparse_sort : ew_sparse_coalesce)(context, in.orNull(&tensor),
                                                               in.orNull(&result)));
    break;
  case 3:
    if (succeeds(ew_sparse_transpose(context, in.orNull(&tensor), axes, in.orNull(&result))))
      take(result);
    return;
  default:
    ew_conversion conversion{in.rarely() ? size_t(in.below(8)) : sizeof conversion,
                             in.enumerator<ew_layout>(5),
                             int32_t(in.usually(in.flip() ? in.below(std::ssize(shape)) : 0)),
                             int32_t(in.usually(in.oneOf({0, 32, 64}))),
                             in.flip(),
                             axes};
    succeeds(ew_sparse_convert(context, &tensor, in.orNull(&conversion), in.orNull(&result)));
  }
  if (!result)
    return;
  // Only integers add up to the same in any order.
  if (result->tensor.values->dtype.code == kDLInt) {
    auto before = denseOf(tensor, axes), after = denseOf(result->tensor, nullptr);
    require(!before || !after || before == after, "a conversion keeps the elements");
  }
  take(result);
}

} // namespace edgewise::fuzz
