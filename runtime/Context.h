#ifndef EDGEWISE_RUNTIME_CONTEXT_H
#define EDGEWISE_RUNTIME_CONTEXT_H

#include "Workspace.h"
#include "cuda/DriverApi.h"
#include "cuda/Settings.h"
#include "sampling/Scratch.h"

#include <atomic>
#include <map>
#include <vector>

namespace edgewise::cuda {
class Device;
}

struct ew_context {
  int32_t threads = 0;
  ew_matmul_fn matmul = nullptr;
  void *matmulUser = nullptr;
  ew_allocate_fn allocate = nullptr;
  void *allocateUser = nullptr;
  ew_interrupt_fn interrupt = nullptr;
  void *interruptUser = nullptr;
  /// Negative to follow a call's arguments.
  int32_t device = -1;
  edgewise::cuda::Settings cuda;

  edgewise::runtime::Heap::Owner heap = edgewise::runtime::Heap::create({});
  edgewise::runtime::Workspace workspace;
  edgewise::runtime::SamplingScratch sampling;
  std::atomic<bool> inCall = false;

  struct DeviceWorkspace {
    edgewise::runtime::Workspace blocks;
    /// The mark of the stream that used the blocks last.
    edgewise::cuda::Event lastUse = nullptr;
  };
  std::map<int32_t, DeviceWorkspace> deviceWorkspaces;
  struct {
    edgewise::cuda::Device *device = nullptr;
    edgewise::cuda::Event mark = nullptr;
  } lastCall;

  struct Result {
    bool requested = false;
    /// Null for a result that the caller supplied.
    DLManagedTensorVersioned *owned = nullptr;
  };
  /// The current call's lists. They live here so that a warm call allocates nothing.
  std::vector<ew_buffer> arguments;
  std::vector<Result> results;
  std::vector<int64_t> resultShape;
};

#endif
