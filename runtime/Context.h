#ifndef EDGEWISE_RUNTIME_CONTEXT_H
#define EDGEWISE_RUNTIME_CONTEXT_H

#include "Workspace.h"
#include "edgewise/runtime.h"

#include <atomic>
#include <vector>

struct ew_context {
  int32_t threads = 0;
  ew_matmul_fn matmul = nullptr;
  void *matmulUser = nullptr;
  ew_allocate_fn allocate = nullptr;
  void *allocateUser = nullptr;

  edgewise::runtime::Workspace workspace;
  std::atomic<bool> inCall = false;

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
