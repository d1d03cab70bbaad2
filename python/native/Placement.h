// Where a piece of work runs, and the calling thread's context for it.
#ifndef EDGEWISE_PYTHON_PLACEMENT_H
#define EDGEWISE_PYTHON_PLACEMENT_H

#include "Frameworks.h"

#include <functional>
#include <optional>

namespace edgewise::python {

/// A device, and the framework whose arrays, products and, on a GPU, stream and memory serve there.
struct Placement {
  DLDevice device;
  Framework framework;

  /// Reads "cpu", "cuda", "cuda:1" or a `torch.device`. PyTorch serves a GPU only if it is
  /// preferred and was built for one.
  static Placement named(nb::handle name, Framework preferred);

  bool isGpu() const { return device.device_type == kDLCUDA; }
  bool isPyTorchGpu() const { return isGpu() && framework == Framework::PyTorch; }
  std::string deviceName() const;
  /// PyTorch's current stream, or null for the default one.
  void *stream() const;
};

/// Chooses where work runs from the places of its inputs. The runtime refuses those that differ.
class Vote {
public:
  /// Scalars on the CPU have no say in work on a GPU.
  explicit Vote(bool isForGpu) : isForGpu(isForGpu) {}

  void addArray(const Placement &found) { add(ofArrays, found); }
  void addGraph(const Placement &found) { add(ofGraphs, found); }

  Placement outcome() const {
    if (ofArrays || ofGraphs)
      return ofArrays ? *ofArrays : *ofGraphs;
    return Placement::named(nb::str(isForGpu ? "cuda" : "cpu"),
                            isForGpu ? Framework::PyTorch : Framework::NumPy);
  }

private:
  void add(std::optional<Placement> &chosen, const Placement &found) const {
    if (found.isGpu() != isForGpu)
      return;
    if (!chosen)
      chosen = found;
    if (found.framework == Framework::PyTorch)
      chosen->framework = Framework::PyTorch;
  }

  bool isForGpu;
  std::optional<Placement> ofArrays, ofGraphs;
};

/// The newest architecture that the compiler knows and the GPU can run.
std::string architectureFor(int32_t device);

/// Runs `work` without the GIL. If it fails because a callback raised, that exception is rethrown.
void runInContext(const Placement &placement, const std::function<void(Context &)> &work);

/// Runs `work` with the GIL, from a callback of the runtime, which no exception may cross.
ew_status runCallback(const std::function<void()> &work);

void setNumThreads(int32_t threads);
int32_t chosenNumThreads();
int64_t workspaceBytes();
void releaseWorkspace();

} // namespace edgewise::python

#endif
