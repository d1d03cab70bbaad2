// One use of a GPU by one thread: the caller's stream and allocator, with the device current.
#ifndef EDGEWISE_RUNTIME_CUDA_QUEUE_H
#define EDGEWISE_RUNTIME_CUDA_QUEUE_H

#include "../Processor.h"
#include "Device.h"
#include "Kernels.h"
#include "Settings.h"

namespace edgewise::cuda {

using runtime::Buffer;
using runtime::Compressed;
using runtime::IdArray;
using runtime::SortedPairs;

class Queue final : public runtime::Processor {
public:
  Queue(int32_t device, const Settings &settings);
  ~Queue() override;

  Device &gpu() const { return target; }
  Stream stream() const { return static_cast<Stream>(settings.stream); }
  /// The stream's mark, which will follow this queue's work. Null during a capture.
  Event mark() const { return streamMark; }
  bool isCaptured() const { return !streamMark; }
  bool hasCallersAllocator() const { return settings.allocate; }

  /// Ignores the caller's allocator.
  Buffer allocateFromDriver(int64_t bytes);
  /// It waits.
  int64_t readWord(const void *word);

  void launch(Function kernel, const char *name, int64_t blocks, int64_t threads,
              void **parameters);
  /// Launches one of the runtime's kernels with at least that many threads, unless that is 0.
  template <typename Kernel>
  void run(int64_t threads, Kernel job) {
    run(symbolOf(job), threads, &job);
  }

  DLDevice device() const override { return {kDLCUDA, target.index}; }
  void requireUncaptured(const char *action) const override;
  void wait() override;
  Buffer allocate(int64_t bytes) override;
  void zero(void *to, int64_t bytes) override;
  void copy(void *to, const void *from, int64_t bytes) override;
  void copyFromHost(void *to, const void *from, int64_t bytes) override;
  void copyToHost(void *to, const void *from, int64_t bytes) override;

  // StridedCopy.cpp
  void copyToDense(const DLTensor &from, void *to) override;

  // Primitives.cpp
  int64_t scanToTotal(int64_t *values, int64_t count) override;
  SortedPairs sortPairs(IdSpan keys, int64_t limit, IdSpan values) override;

  // GraphSteps.cpp
  IdArray edgesOfRows(const Compressed &format, IdSpan rows) override;
  int64_t findPairs(const ew_graph &graph, IdSpan sources, IdSpan destinations,
                    IdSpan edges) override;

private:
  void run(const char *name, int64_t threads, void *job);
  void recordMark() const;

  Device &target;
  Device::Current current;
  Settings settings;
  Event streamMark = nullptr;
  /// The queue in whose callback this one was made, if any.
  Queue *outer = nullptr;
};

} // namespace edgewise::cuda

#endif
