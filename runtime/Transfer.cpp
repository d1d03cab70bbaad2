#include "Transfer.h"

#include "Context.h"

using namespace edgewise::runtime;

namespace edgewise::runtime {

cuda::Settings settingsOf(const ew_context *context) {
  return context ? context->cuda : cuda::Settings();
}

int threadsOf(const ew_context *context) { return context ? context->threads : 0; }

cuda::Settings settingsAtTarget(cuda::Settings settings, DLDevice from, DLDevice to) {
  if (isGpu(from) && !sameDevice(from, to))
    settings.stream = nullptr;
  return settings;
}

const void *denseElements(Processor &owner, const DLTensor &tensor, Buffer &spare) {
  if (isDense(tensor))
    return firstElement(tensor);
  spare = owner.allocate(denseBytes(tensor));
  owner.copyToDense(tensor, spare.data());
  return spare.data();
}

OwnedTensor allocateIn(const ew_context *context, Processor &processor, DLDataType dtype,
                       Shape shape) {
  if (!context || !context->allocate)
    return allocateTensor(processor, dtype, shape);
  denseBytes(dtype, shape); // The allocator need not guard against overflow.
  DLManagedTensorVersioned *allocated = nullptr;
  throwIfFailed(context->allocate(context->allocateUser, dtype, int32_t(shape.size()), shape.data(),
                                  &allocated));
  if (!allocated)
    fail(EW_INVALID_ARGUMENT, "the allocator returned no tensor");
  OwnedTensor owned(allocated);
  const DLTensor &tensor = owned->dl_tensor;
  Label label{"the allocator's tensor"};
  checkTensor(tensor, {EW_KIND_TENSOR, dtype.code, dtype.bits, std::ssize(shape), shape.data()},
              label);
  if (!sameDevice(deviceOf(tensor), processor.device()) || !isDense(tensor))
    fail(EW_INVALID_ARGUMENT, label, " must be dense, row-major and on ",
         describe(processor.device()));
  return owned;
}

void copyElements(Processor &processor, void *to, DLDevice target, const DLTensor &from) {
  Buffer spare;
  if (sameDevice(deviceOf(from), target)) {
    processor.copyToDense(from, to);
    processor.wait();
  } else if (isGpu(target)) {
    processor.copyFromHost(to, denseElements(cpu(), from, spare), denseBytes(from));
  } else {
    processor.copyToHost(to, denseElements(processor, from, spare), denseBytes(from));
  }
}

OwnedTensor copyTensor(const DLTensor &tensor, DLDevice device, const cuda::Settings &settings) {
  DLDevice origin = deviceOf(tensor);
  if (isGpu(origin) && isGpu(device) && !sameDevice(origin, device)) {
    // Not every pair of GPUs can reach each other's memory.
    OwnedTensor staged = copyTensor(tensor, cpuDevice, settings);
    return copyTensor(staged->dl_tensor, device, settingsAtTarget(settings, origin, device));
  }
  return onDevice(
      isGpu(origin) ? origin : device, settings, /*threads=*/1, [&](Processor &processor) {
        processor.requireUncaptured("copy a tensor, which waits,");
        OwnedTensor copy =
            allocateTensor(isGpu(device) ? processor : cpu(), tensor.dtype, shapeOf(tensor));
        copyElements(processor, copy->dl_tensor.data, device, tensor);
        return copy;
      });
}

} // namespace edgewise::runtime

ew_status ew_tensor_copy(ew_context *context, const DLTensor *tensor, DLDevice device,
                         DLManagedTensorVersioned **out) {
  return toStatus([&] {
    requireNonNull(tensor, "tensor");
    requireNonNull(out, "out");
    checkTensor(*tensor, {"tensor"});
    if (tensor->dtype.lanes != 1 || tensor->dtype.bits == 0 || tensor->dtype.bits % 8 != 0)
      fail(EW_WRONG_TYPE, "tensor: expected elements of whole bytes, got ",
           describe(tensor->dtype));
    *out = copyTensor(*tensor, checkTarget(device), settingsOf(context)).release();
  });
}
