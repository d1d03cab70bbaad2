// GPU memory from PyTorch's caching allocator. It counts in PyTorch's statistics, comes from a CUDA
// graph's own pool during a capture, and runs out with torch.OutOfMemoryError.
#ifndef EDGEWISE_PYTHON_PYTORCHMEMORY_H
#define EDGEWISE_PYTHON_PYTORCHMEMORY_H

#include "Frameworks.h"

#include <list>

namespace edgewise::python {

/// For the workspace and graphs: PyTorch's allocator, or for another framework the driver's.
void setDeviceAllocator(Context &context, Framework framework);

/// Makes one call's results with `torch.empty`. `record_stream` ignores a tensor that is wrapped
/// around DLPack memory, so such a result could be reused while another stream still read it.
/// Making and destroying this needs the GIL.
class PyTorchResults {
public:
  explicit PyTorchResults(int32_t device) : device(device) {}

  void serve(Context &context) { ew_context_set_allocator(context.get(), allocate, this); }
  /// The PyTorch tensor behind a result of the call.
  static nb::object tensorOf(Tensor result);

private:
  static ew_status allocate(void *user, DLDataType dtype, int32_t rank, const int64_t *shape,
                            DLManagedTensorVersioned **out);

  struct Result {
    nb::object tensor;
    DLManagedTensorVersioned view;
  };
  int32_t device;
  /// The runtime points into it, so its elements must not move.
  std::list<Result> made;
};

} // namespace edgewise::python

#endif
