// The devices of one call to the store, which may be several.
#ifndef EDGEWISE_RUNTIME_KV_DEVICES_H
#define EDGEWISE_RUNTIME_KV_DEVICES_H

#include "../Transfer.h"

namespace edgewise::runtime {

class Devices {
public:
  /// The context may be null.
  explicit Devices(const ew_context *context);

  /// Calls `body(processor)` and waits for its work. Such calls must not nest.
  template <typename Body>
  void on(DLDevice device, Body body) {
    onDevice(device, settingsFor(device), threadsOf(context), [&](Processor &processor) {
      processor.requireUncaptured("use the key-value store, which waits,");
      body(processor);
      processor.wait();
    });
  }

  /// For this call alone, unless the memory is a caller's to free.
  OwnedTensor allocate(DLDevice device, DLDataType dtype, Shape shape);
  /// From the context's allocator of results.
  OwnedTensor allocateResult(DLDevice device, DLDataType dtype, Shape shape);
  /// For the store to keep, so it never comes from an allocator of the caller's.
  static OwnedTensor allocateKept(DLDevice device, DLDataType dtype, Shape shape);

  void zero(const DLTensor &dense);
  /// From any strides to a dense tensor of that shape and dtype.
  void copy(const DLTensor &to, const DLTensor &from);
  /// A dense copy.
  OwnedTensor copy(DLDevice device, const DLTensor &from);

  const ew_context *const context;

private:
  cuda::Settings settingsFor(DLDevice device);

  /// The GPU that the context's stream belongs to. Unless it says, the first that the call uses.
  int32_t streamDevice;
};

} // namespace edgewise::runtime

#endif
