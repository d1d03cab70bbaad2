// Work outside a call, such as copying between the CPU and GPUs.
#ifndef EDGEWISE_RUNTIME_TRANSFER_H
#define EDGEWISE_RUNTIME_TRANSFER_H

#include "CpuProcessor.h"
#include "Tensor.h"
#include "cuda/Queue.h"

namespace edgewise::runtime {

/// The context may be null.
cuda::Settings settingsOf(const ew_context *context);
/// The settings for the second half of a copy. Between two GPUs, the stream is the first one's.
cuda::Settings settingsAtTarget(cuda::Settings settings, DLDevice from, DLDevice to);

/// The context may be null.
int threadsOf(const ew_context *context);

/// Calls `body` with the processor of the CPU or of a GPU.
template <typename Body>
auto onDevice(DLDevice device, const cuda::Settings &settings, int threads, Body body) {
  if (!isGpu(device)) {
    CpuProcessor processor(threads);
    return body(processor);
  }
  cuda::Queue queue(device.device_id, settings);
  return body(queue);
}

/// The tensor's elements in order, which `spare` holds if they had to be copied.
const void *denseElements(Processor &owner, const DLTensor &tensor, Buffer &spare);

/// A dense result from the allocator of the context, which may be null.
OwnedTensor allocateIn(const ew_context *context, Processor &processor, DLDataType dtype,
                       Shape shape);

/// Copies in order, and waits. If either end is on a GPU, the processor is that one's.
void copyElements(Processor &processor, void *to, DLDevice target, const DLTensor &from);

/// A dense copy of a checked tensor. It is finished on return.
OwnedTensor copyTensor(const DLTensor &tensor, DLDevice device, const cuda::Settings &settings);

} // namespace edgewise::runtime

#endif
