#include "Devices.h"

#include "../Context.h"

namespace edgewise::runtime {

Devices::Devices(const ew_context *context)
    : context(context), streamDevice(context ? context->device : -1) {}

cuda::Settings Devices::settingsFor(DLDevice device) {
  if (!isGpu(device))
    return {};
  if (streamDevice < 0)
    streamDevice = device.device_id;
  return device.device_id == streamDevice ? settingsOf(context) : cuda::Settings();
}

OwnedTensor Devices::allocate(DLDevice device, DLDataType dtype, Shape shape) {
  OwnedTensor made;
  on(device, [&](Processor &processor) { made = allocateTensor(processor, dtype, shape); });
  return made;
}

OwnedTensor Devices::allocateResult(DLDevice device, DLDataType dtype, Shape shape) {
  OwnedTensor made;
  on(device, [&](Processor &processor) { made = allocateIn(context, processor, dtype, shape); });
  return made;
}

OwnedTensor Devices::allocateKept(DLDevice device, DLDataType dtype, Shape shape) {
  return Devices(nullptr).allocate(device, dtype, shape);
}

void Devices::zero(const DLTensor &dense) {
  on(deviceOf(dense),
     [&](Processor &processor) { processor.zero(firstElement(dense), denseBytes(dense)); });
}

void Devices::copy(const DLTensor &to, const DLTensor &from) {
  DLDevice origin = deviceOf(from), target = deviceOf(to);
  if (isGpu(origin) && isGpu(target) && !sameDevice(origin, target))
    return copy(to, copy(cpuDevice, from)->dl_tensor); // Not all GPUs reach each other's memory.
  on(isGpu(origin) ? origin : target,
     [&](Processor &processor) { copyElements(processor, firstElement(to), target, from); });
}

OwnedTensor Devices::copy(DLDevice device, const DLTensor &from) {
  OwnedTensor made = allocate(device, from.dtype, shapeOf(from));
  copy(made->dl_tensor, from);
  return made;
}

} // namespace edgewise::runtime
