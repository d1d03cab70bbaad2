#include "Weights.h"

#include "../Status.h"
#include "../Transfer.h"
#include "Safetensors.h"

#include <set>

namespace edgewise::runtime {

void Weights::Copy::add(OwnedTensor tensor) {
  arguments.push_back({&tensors.emplace_back(std::move(tensor))->dl_tensor, nullptr});
}

Weights::Weights(const char *path, const ew_function_info &function,
                 const ew_function_labels *labels) {
  int64_t count = labels ? labels->num_weights : 0;
  if (!path && count > 0)
    fail(EW_INVALID_ARGUMENT, "'", function.name, "' needs a weight file, got NULL");
  if (!path)
    return;
  SafetensorsFile file(path);
  std::set<std::string> known;
  if (labels)
    known.insert(labels->unread_weights, labels->unread_weights + labels->num_unread_weights);
  for (int64_t index = function.num_arguments - count; index < function.num_arguments; ++index) {
    const char *name = labels->arguments[index].name;
    known.insert(name);
    onCpu.add(file.read(name, function.arguments[index]));
  }
  // The file of a model with one more layer could otherwise pass.
  for (const std::string &name : file.names())
    if (!known.contains(name))
      fail(EW_BAD_WEIGHTS, "'", path, "' has the weight '", name, "', which the model has not");
}

std::span<const ew_argument> Weights::on(DLDevice device) const {
  if (!isGpu(device))
    return onCpu.arguments;
  std::scoped_lock lock(mutex);
  if (!onGpus.contains(device.device_id)) {
    // They belong to no context, and so not to its heap or its allocator.
    Heap::Scope noHeap(nullptr);
    Copy copy;
    for (const OwnedTensor &tensor : onCpu.tensors)
      copy.add(copyTensor(tensor->dl_tensor, device, settingsOf(nullptr)));
    onGpus.emplace(device.device_id, std::move(copy));
  }
  return onGpus.at(device.device_id).arguments;
}

} // namespace edgewise::runtime
