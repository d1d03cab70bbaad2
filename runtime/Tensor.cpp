#include "Tensor.h"

#include "Memory.h"
#include "Status.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <new>

namespace edgewise::runtime {

std::ostream &operator<<(std::ostream &stream, Label label) {
  stream << label.name;
  if (label.title && *label.title)
    return stream << " '" << label.title << "'";
  return label.index < 0 ? stream : stream << ' ' << label.index;
}

DLTensor viewVector(const void *integers, DLDevice device, int64_t bits, const int64_t &length) {
  static constexpr int64_t stride = 1;
  return {
      const_cast<void *>(integers),   device, 1, integerType(bits), const_cast<int64_t *>(&length),
      const_cast<int64_t *>(&stride), 0};
}

DLDevice deviceOf(const DLTensor &tensor) {
  auto [type, index] = tensor.device;
  if (type == kDLCPU || type == kDLCUDAHost)
    return cpuDevice;
  return {type == kDLCUDAManaged ? kDLCUDA : type, index};
}

DLDevice checkTarget(DLDevice device) {
  if (device.device_type != kDLCPU && !isGpu(device))
    fail(EW_INVALID_ARGUMENT, "expected the CPU or a CUDA device, got ", describe(device));
  return isGpu(device) ? device : cpuDevice;
}

std::string describe(DLDevice device) {
  if (device.device_type == kDLCPU)
    return "the CPU";
  return isGpu(device) ? "cuda:" + std::to_string(device.device_id)
                       : "DLPack device type " + std::to_string(device.device_type);
}

static std::string describeElement(DLDataType dtype) {
  std::string bits = std::to_string(dtype.bits);
  switch (dtype.code) {
  case kDLInt:
    return "int" + bits;
  case kDLUInt:
    return "uint" + bits;
  case kDLFloat:
    return "float" + bits;
  case kDLBfloat:
    return "bfloat" + bits;
  case kDLComplex:
    return "complex" + bits;
  case kDLBool:
    return dtype.bits == 8 ? "bool" : "bool" + bits;
  default:
    return "DLPack type " + std::to_string(dtype.code) + " of " + bits + " bits";
  }
}

std::string describe(DLDataType dtype) {
  std::string element = describeElement(dtype);
  return dtype.lanes == 1 ? element : element + " in " + std::to_string(dtype.lanes) + " lanes";
}

std::string describe(Shape shape) {
  std::string text = "[";
  for (const int64_t &size : shape) {
    if (&size != shape.data())
      text += ", ";
    text += size == EW_DYNAMIC ? "?" : std::to_string(size);
  }
  return text + "]";
}

static bool isEmpty(Shape shape) { return std::ranges::find(shape, 0) != shape.end(); }

void checkTensor(const DLTensor &tensor, Label label) {
  if (DLDevice device = deviceOf(tensor); device.device_type != kDLCPU && !isGpu(device))
    fail(EW_INVALID_ARGUMENT, label, ": expected a CPU tensor or a CUDA one, got one on ",
         describe(device));
  if (tensor.ndim < 0)
    fail(EW_INVALID_ARGUMENT, label, ": the rank must not be negative, got ", tensor.ndim);
  if (tensor.ndim > 0 && !tensor.shape)
    fail(EW_INVALID_ARGUMENT, label, ": the shape of a tensor of rank ", tensor.ndim, " is NULL");
  for (int32_t axis = 0; axis < tensor.ndim; ++axis)
    if (tensor.shape[axis] < 0)
      fail(EW_INVALID_ARGUMENT, label, ": axis ", axis, " has the negative length ",
           tensor.shape[axis]);
  if (!tensor.data && !isEmpty(shapeOf(tensor)))
    fail(EW_INVALID_ARGUMENT, label, ": the data of a tensor of shape ", describe(shapeOf(tensor)),
         " is NULL");
}

bool fitsShape(Shape shape, const ew_type_info &type) {
  auto fits = [](int64_t size, int64_t wanted) { return wanted == EW_DYNAMIC || size == wanted; };
  return std::ranges::equal(shape, shapeOf(type), fits);
}

void checkTensor(const DLTensor &tensor, const ew_type_info &type, Label label) {
  checkTensor(tensor, label);
  if (!sameDtype(tensor.dtype, dtypeOf(type)))
    fail(EW_WRONG_TYPE, label, ": expected dtype ", describe(dtypeOf(type)), ", got ",
         describe(tensor.dtype));
  if (!fitsShape(shapeOf(tensor), type))
    fail(EW_INVALID_ARGUMENT, label, ": expected shape ", describe(shapeOf(type)), ", got ",
         describe(shapeOf(tensor)));
}

void requireAlike(const DLTensor &tensor, const DLTensor &expected) {
  if (!sameDtype(tensor.dtype, expected.dtype))
    fail(EW_WRONG_TYPE, "expected dtype ", describe(expected.dtype), ", got ",
         describe(tensor.dtype));
  if (!std::ranges::equal(shapeOf(tensor), shapeOf(expected)))
    fail(EW_INVALID_ARGUMENT, "expected shape ", describe(shapeOf(expected)), ", got ",
         describe(shapeOf(tensor)));
}

int64_t denseBytes(DLDataType dtype, Shape shape) {
  if (isEmpty(shape))
    return 0;
  int64_t bytes = dtype.bits / 8;
  for (int64_t size : shape)
    bytes = multiplySizes(bytes, size);
  return bytes;
}

namespace {
/// A tensor as `outerRank` strided axes around runs of adjacent bytes.
struct Runs {
  explicit Runs(const DLTensor &tensor) : tensor(tensor), outerRank(tensor.ndim) {
    int64_t elements = 1;
    for (; outerRank > 0; --outerRank) {
      int64_t size = tensor.shape[outerRank - 1];
      if (tensor.strides && size != 1 && tensor.strides[outerRank - 1] != elements)
        break;
      elements = multiplySizes(elements, size);
    }
    runBytes = multiplySizes(elements, tensor.dtype.bits / 8);
  }

  /// Copies the axes from `axis` on, and returns the end of the copy.
  std::byte *copy(const std::byte *from, std::byte *to, int32_t axis) const {
    int64_t size = tensor.shape[axis];
    int64_t step = size == 1 ? 0 : tensor.strides[axis] * (tensor.dtype.bits / 8);
    if (axis + 1 < outerRank) {
      for (int64_t index = 0; index < size; ++index)
        to = copy(from + index * step, to, axis + 1);
      return to;
    }
    auto copyRuns = [&](int64_t bytes) {
      for (int64_t index = 0; index < size; ++index)
        std::memcpy(to + index * bytes, from + index * step, bytes);
      return to + size * bytes;
    };
    // With a constant size, memcpy becomes one move.
    switch (runBytes) {
    case 2:
      return copyRuns(2);
    case 4:
      return copyRuns(4);
    case 8:
      return copyRuns(8);
    default:
      return copyRuns(runBytes);
    }
  }

  const DLTensor &tensor;
  int32_t outerRank;
  int64_t runBytes;
};
} // namespace

bool isDense(const DLTensor &tensor) {
  if (isEmpty(shapeOf(tensor)))
    return true;
  return reinterpret_cast<uintptr_t>(firstElement(tensor)) % (tensor.dtype.bits / 8) == 0 &&
         Runs(tensor).outerRank == 0;
}

void copyToDense(const DLTensor &from, std::byte *to) {
  if (isEmpty(shapeOf(from)))
    return;
  Runs runs(from);
  if (runs.outerRank == 0)
    std::memcpy(to, firstElement(from), runs.runBytes);
  else
    runs.copy(firstElement(from), to, 0);
}

OwnedTensor allocateTensor(Processor &processor, DLDataType dtype, Shape shape) {
  int64_t dataBytes = denseBytes(dtype, shape);
  std::unique_ptr<Buffer> onGpu;
  if (isGpu(processor.device()))
    onGpu = std::make_unique<Buffer>(processor.allocate(dataBytes));

  // On the CPU, one block holds the description and the elements. It is aligned by hand because
  // glibc reuses a freed block for the next malloc of its size, but not for the next aligned_alloc.
  int64_t headerBytes = sizeof(DLManagedTensorVersioned) + 2 * shape.size_bytes();
  int64_t hostBytes = onGpu ? 0 : dataBytes;
  std::byte *memory = nullptr;
  try {
    memory =
        static_cast<std::byte *>(Heap::allocate(addSizes(hostBytes, headerBytes + EW_ALIGNMENT)));
  } catch (const Failure &failure) {
    fail(failure.code, failure.what(), " for a result of shape ", describe(shape));
  }
  std::byte *data = memory + headerBytes;
  data += -reinterpret_cast<uintptr_t>(data) % EW_ALIGNMENT;
  adviseHugePages(data, hostBytes);
  if (onGpu)
    data = onGpu->data();

  auto *sizes = reinterpret_cast<int64_t *>(memory + sizeof(DLManagedTensorVersioned));
  int64_t *strides = std::ranges::copy(shape, sizes).out;
  uint64_t stride = 1;
  for (size_t axis = shape.size(); axis-- > 0;) {
    strides[axis] = int64_t(stride);
    stride *= std::max<int64_t>(shape[axis], 1);
  }
  auto deleter = [](DLManagedTensorVersioned *self) {
    delete static_cast<Buffer *>(self->manager_ctx);
    Heap::free(self);
  };
  return OwnedTensor(new (memory) DLManagedTensorVersioned{
      .version = {DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION},
      .manager_ctx = onGpu.release(),
      .deleter = deleter,
      .flags = 0,
      .dl_tensor = {data, processor.device(), int32_t(shape.size()), dtype, sizes, strides, 0}});
}

} // namespace edgewise::runtime
