#include "SparseHost.h"

#include "Check.h"
#include "Sparse.h"

#include <utility>

namespace edgewise::runtime {
namespace {

/// The description of a row-major tensor, for a `DLTensor` to point to.
class Dimensions {
public:
  explicit Dimensions(Shape sizes) : shape(sizes.begin(), sizes.end()), strides(sizes.size(), 1) {
    for (size_t axis = shape.size(); axis > 1; --axis)
      strides[axis - 2] = multiplySizes(strides[axis - 1], shape[axis - 1]);
  }
  DLTensor view(void *data, DLDevice device, DLDataType dtype) {
    return {data, device, int32_t(shape.size()), dtype, shape.data(), strides.data(), 0};
  }

private:
  std::vector<int64_t> shape, strides;
};

/// Gives its memory back when it is deleted, unless generated code has taken that over.
struct WorkspaceTensor : DLManagedTensorVersioned {
  WorkspaceTensor(Call &call, DLDataType dtype, Shape shape)
      : call(call), dimensions(shape), memory(call.allocateWorkspace(denseBytes(dtype, shape))) {
    version = {DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION};
    manager_ctx = nullptr;
    flags = 0;
    dl_tensor = dimensions.view(memory, call.device, dtype);
    deleter = [](DLManagedTensorVersioned *tensor) {
      std::unique_ptr<WorkspaceTensor> self(static_cast<WorkspaceTensor *>(tensor));
      if (self->memory)
        self->call.releaseWorkspace(self->memory);
    };
  }

  Call &call;
  Dimensions dimensions;
  void *memory;
};

AllocateTensor inWorkspaceOf(Call &call) {
  return [&call](DLDataType dtype, Shape shape) {
    return OwnedTensor(new WorkspaceTensor(call, dtype, shape));
  };
}

ew_buffer takeOver(DLManagedTensorVersioned &tensor) {
  return {std::exchange(static_cast<WorkspaceTensor &>(tensor).memory, nullptr),
          tensor.dl_tensor.shape[0]};
}

void takeValues(DLManagedTensorVersioned &values, const ew_sparse_arrays &to) {
  // Kernels trust the type.
  checkTensor(values.dl_tensor, *to.values_type, {"the converted values"});
  *to.values = takeOver(values);
  if (to.values_type->shape[0] != EW_DYNAMIC)
    to.values->rows = 1;
}

/// The buffers as an `ew_sparse`, at first without the values.
class SparseView : public ew_sparse {
public:
  SparseView(const ew_sparse_arrays &arrays, DLDevice device)
      : ew_sparse{}, arrays(arrays), device(device) {
    for (const ew_buffer &buffer : std::span(arrays.pattern, arrays.pattern_size))
      pattern.push_back(viewVector(buffer.data, device, arrays.index_bits, buffer.rows));
    layout = ew_layout(arrays.layout);
    rank = int32_t(arrays.rank);
    shape = arrays.shape;
    offsets = hasOffsets(layout) ? pattern.data() : nullptr;
    num_indices = int32_t(arrays.pattern_size - hasOffsets(layout));
    indices = num_indices > 0 ? &pattern[hasOffsets(layout)] : nullptr;
  }

  const ew_sparse &withValues() {
    const ew_type_info &type = *arrays.values_type;
    std::vector<int64_t> sizes(type.shape, type.shape + type.rank);
    if (!sizes.empty() && sizes[0] == EW_DYNAMIC)
      sizes[0] = arrays.values->rows;
    values = &valuesView.emplace(
        dimensions.emplace(sizes).view(arrays.values->data, device, dtypeOf(type)));
    return *this;
  }

private:
  const ew_sparse_arrays &arrays;
  DLDevice device;
  std::vector<DLTensor> pattern;
  std::optional<Dimensions> dimensions;
  std::optional<DLTensor> valuesView;
};

} // namespace

void checkPattern(Call &call, const ew_sparse_arrays &tensor) {
  readPattern(call.processor(), SparseView(tensor, call.device), Needs::Pattern);
}

void convertArrays(Call &call, const ew_sparse_arrays &from, const int64_t *axes,
                   const ew_sparse_arrays &to, bool keepDuplicates) {
  std::vector<int32_t> order(axes, axes + from.rank);
  bool isCoo = to.layout == EW_LAYOUT_COO;
  std::unique_ptr<SparseResult> result = convertSparse(
      call.processor(), inWorkspaceOf(call), SparseView(from, call.device).withValues(),
      {.size = sizeof(ew_conversion),
       .layout = ew_layout(to.layout),
       .sparse_rank = isCoo ? int32_t(to.pattern_size) : 0,
       .index_bits = int32_t(to.index_bits),
       .keep_duplicates = keepDuplicates,
       .axes = order.data()});
  takeValues(*result->values, to);
  if (hasOffsets(result->tensor.layout))
    to.pattern[0] = takeOver(*result->offsets);
  if (!isCoo && to.pattern_size > 0)
    to.pattern[to.pattern_size - 1] = takeOver(*result->indices);
  // The rows of COO's matrix are not aligned for kernels, and are released one by one.
  for (int64_t axis = 0; isCoo && axis < to.pattern_size; ++axis) {
    const DLTensor &indices = result->tensor.indices[axis];
    to.pattern[axis] = {call.allocateWorkspace(denseBytes(indices)), indices.shape[0]};
    call.processor().copy(to.pattern[axis].data, firstElement(indices), denseBytes(indices));
  }
}

void maskArrays(Call &call, const ew_sparse_arrays &from, const int64_t *axes,
                const ew_sparse_arrays &to) {
  std::vector<int32_t> order(axes, axes + from.rank);
  takeValues(*maskSparse(call.processor(), inWorkspaceOf(call),
                         SparseView(from, call.device).withValues(), order.data(),
                         SparseView(to, call.device)),
             to);
}

} // namespace edgewise::runtime
