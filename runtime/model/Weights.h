#ifndef EDGEWISE_RUNTIME_MODEL_WEIGHTS_H
#define EDGEWISE_RUNTIME_MODEL_WEIGHTS_H

#include "../Tensor.h"

namespace edgewise::runtime {

/// A function's last arguments, which never change.
class Weights {
public:
  /// `path` may be null for a function without weights, and so may `labels`.
  Weights(const char *path, const ew_function_info &function, const ew_function_labels *labels);

  /// A GPU gets its copy on first use.
  std::span<const ew_argument> on(DLDevice device) const;

private:
  struct Copy {
    std::vector<OwnedTensor> tensors;
    std::vector<ew_argument> arguments;
    void add(OwnedTensor tensor);
  };

  Copy onCpu;
  mutable std::mutex mutex;
  mutable std::map<int32_t, Copy> onGpus;
};

} // namespace edgewise::runtime

#endif
