// The arrays that a piece of work makes, as Python's objects.
#ifndef EDGEWISE_PYTHON_RESULTS_H
#define EDGEWISE_PYTHON_RESULTS_H

#include "Placement.h"
#include "PyTorchMemory.h"

namespace edgewise::python {

/// Must outlive the tensors that it produces.
class Results {
public:
  explicit Results(const Placement &placement) : placement(placement) {
    if (placement.isPyTorchGpu())
      tensors.emplace(placement.device.device_id);
  }

  /// As `runInContext`, with the framework's allocator for results.
  void produce(const std::function<void(Context &)> &work) {
    runInContext(placement, [&](Context &context) {
      if (tensors)
        tensors->serve(context);
      work(context);
    });
  }

  nb::object toObject(Tensor result) const {
    return tensors ? PyTorchResults::tensorOf(std::move(result))
                   : toPython(std::move(result), placement.framework);
  }

private:
  Placement placement;
  std::optional<PyTorchResults> tensors;
};

} // namespace edgewise::python

#endif
