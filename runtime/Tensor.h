// Checking, copying and allocating DLPack tensors.
#ifndef EDGEWISE_RUNTIME_TENSOR_H
#define EDGEWISE_RUNTIME_TENSOR_H

#include "Processor.h"

#include <cstddef>
#include <ostream>
#include <span>
#include <string>

namespace edgewise::runtime {

/// What a message calls a value, such as "argument 2". It costs nothing until it is printed.
struct Label {
  const char *name;
  int64_t index = -1;
  /// Takes the place of the index, unless it is empty.
  const char *title = nullptr;
};
std::ostream &operator<<(std::ostream &stream, Label label);

using Shape = std::span<const int64_t>;

inline Shape shapeOf(const DLTensor &tensor) { return {tensor.shape, size_t(tensor.ndim)}; }
inline Shape shapeOf(const ew_type_info &type) { return {type.shape, size_t(type.rank)}; }
inline DLDataType dtypeOf(const ew_type_info &type) {
  return {uint8_t(type.dtype_code), uint8_t(type.dtype_bits), 1};
}
inline DLDataType integerType(int64_t bits) { return {kDLInt, uint8_t(bits), 1}; }
inline bool sameDtype(DLDataType left, DLDataType right) {
  return left.code == right.code && left.bits == right.bits && left.lanes == right.lanes;
}
inline std::byte *firstElement(const DLTensor &tensor) {
  return static_cast<std::byte *>(tensor.data) + tensor.byte_offset;
}

/// The view points at `length`.
DLTensor viewVector(const void *integers, DLDevice device, int64_t bits, const int64_t &length);

constexpr DLDevice cpuDevice{kDLCPU, 0};
inline bool isGpu(DLDevice device) { return device.device_type == kDLCUDA; }
inline bool sameDevice(DLDevice left, DLDevice right) {
  return left.device_type == right.device_type && left.device_id == right.device_id;
}
/// Pinned memory counts as the CPU's, and managed memory as its GPU's.
DLDevice deviceOf(const DLTensor &tensor);
/// Fails unless a copy can be made on the device, which it returns in the form of `deviceOf`.
DLDevice checkTarget(DLDevice device);

std::string describe(DLDevice device);
std::string describe(DLDataType dtype);
std::string describe(Shape shape);

/// Fails unless the tensor is well formed and on the CPU or a GPU. The functions below rely on it.
void checkTensor(const DLTensor &tensor, Label label);
/// The same, and fails unless it has that dtype and shape.
void checkTensor(const DLTensor &tensor, const ew_type_info &type, Label label);
bool fitsShape(Shape shape, const ew_type_info &type);
/// Fails unless the two have one dtype and shape. Neither needs data.
void requireAlike(const DLTensor &tensor, const DLTensor &expected);

int64_t denseBytes(DLDataType dtype, Shape shape);
inline int64_t denseBytes(const DLTensor &tensor) {
  return denseBytes(tensor.dtype, shapeOf(tensor));
}

/// Whether the elements are in row-major order without gaps, and aligned to their size.
bool isDense(const DLTensor &tensor);
/// On the CPU.
void copyToDense(const DLTensor &from, std::byte *to);

struct DeleteTensor {
  void operator()(DLManagedTensorVersioned *tensor) const {
    if (tensor->deleter)
      tensor->deleter(tensor);
  }
};
using OwnedTensor = std::unique_ptr<DLManagedTensorVersioned, DeleteTensor>;

/// An uninitialised dense tensor, on the C heap or on a GPU.
OwnedTensor allocateTensor(Processor &processor, DLDataType dtype, Shape shape);

} // namespace edgewise::runtime

#endif
