// C++20 wrappers of sparse.h, in the manner of edgewise.hpp.
#ifndef EDGEWISE_SPARSE_HPP
#define EDGEWISE_SPARSE_HPP

#include "edgewise/edgewise.hpp"
#include "edgewise/sparse.h"

#include <optional>
#include <utility>

namespace edgewise::sparse {

/// Describes arrays that somebody else owns, as `ew_sparse` does.
struct View {
  ew_layout layout = EW_LAYOUT_DENSE;
  std::vector<int64_t> shape = {};
  std::optional<DLTensor> offsets = {};
  std::vector<DLTensor> indices = {};
  std::optional<DLTensor> values = {};

  /// Points into this view.
  operator ew_sparse() const {
    return {.layout = layout,
            .rank = int32_t(shape.size()),
            .shape = shape.data(),
            .offsets = offsets ? &*offsets : nullptr,
            .indices = indices.data(),
            .num_indices = int32_t(indices.size()),
            .values = values ? &*values : nullptr};
  }
};

/// A sparse tensor that owns its arrays.
class Result {
public:
  explicit Result(ew_sparse_result *owned) : handle(owned) {}

  operator const ew_sparse &() const { return handle->tensor; }
  std::span<const int64_t> shape() const {
    return {handle->tensor.shape, size_t(handle->tensor.rank)};
  }

  /// Each is empty where the layout has none. In COO `indices` is a matrix.
  struct Arrays {
    std::optional<Tensor> offsets, indices, values;
  };
  Arrays takeArrays() && {
    return {take(handle->offsets), take(handle->indices), take(handle->values)};
  }

private:
  static std::optional<Tensor> take(DLManagedTensorVersioned *&array) {
    return array ? std::optional(Tensor(std::exchange(array, nullptr))) : std::nullopt;
  }

  detail::Handle<ew_sparse_result, ew_sparse_release> handle;
};

/// As `ew_conversion`. Empty `axes` keep their order.
struct Conversion {
  ew_layout layout = EW_LAYOUT_DENSE;
  int32_t sparseRank = 0;
  int32_t indexBits = 0;
  bool keepDuplicates = false;
  std::vector<int32_t> axes = {};
};

} // namespace edgewise::sparse

namespace edgewise::detail {
/// The C API reads an axis for each of the tensor's.
inline const int32_t *axesFor(const ew_sparse &tensor, std::span<const int32_t> axes) {
  if (!axes.empty() && std::ssize(axes) != tensor.rank)
    throw Error(EW_INVALID_ARGUMENT, "expected " + std::to_string(tensor.rank) + " axes, got " +
                                         std::to_string(axes.size()));
  return axes.empty() ? nullptr : axes.data();
}
} // namespace edgewise::detail

namespace edgewise::sparse {

/// Throws unless the tensor is well formed, and returns whether it is coalesced.
inline bool validate(Context &context, const ew_sparse &tensor) {
  int32_t isCoalesced = 0;
  check(ew_sparse_check(context.get(), &tensor, &isCoalesced));
  return isCoalesced != 0;
}

inline std::vector<int64_t> inferShape(Context &context, const ew_sparse &tensor) {
  std::vector<int64_t> shape(EW_SPARSE_MAX_RANK);
  int32_t rank = 0;
  check(ew_sparse_infer_shape(context.get(), &tensor, &rank, shape.data()));
  shape.resize(rank);
  return shape;
}

/// To coalesce, sort or transpose, convert to the tensor's own layout.
inline Result convert(Context &context, const ew_sparse &tensor, const Conversion &conversion) {
  ew_conversion raw{};
  raw.size = sizeof(raw);
  raw.layout = conversion.layout;
  raw.sparse_rank = conversion.sparseRank;
  raw.index_bits = conversion.indexBits;
  raw.keep_duplicates = conversion.keepDuplicates;
  raw.axes = detail::axesFor(tensor, conversion.axes);
  ew_sparse_result *made = nullptr;
  check(ew_sparse_convert(context.get(), &tensor, &raw, &made));
  return Result(made);
}

inline Tensor mask(Context &context, const ew_sparse &tensor, const ew_sparse &pattern,
                   std::span<const int32_t> axes = {}) {
  DLManagedTensorVersioned *made = nullptr;
  check(ew_sparse_mask(context.get(), &tensor, detail::axesFor(tensor, axes), &pattern, &made));
  return Tensor(made);
}

} // namespace edgewise::sparse

#endif
