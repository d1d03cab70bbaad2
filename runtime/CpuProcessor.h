#ifndef EDGEWISE_RUNTIME_CPUPROCESSOR_H
#define EDGEWISE_RUNTIME_CPUPROCESSOR_H

#include "Processor.h"

namespace edgewise::runtime {

class CpuProcessor final : public Processor {
public:
  /// 0 threads follow OpenMP.
  explicit CpuProcessor(int threads) : requestedThreads(threads) {}

  /// The threads for a loop over that many elements.
  int threadsFor(int64_t elements) const;

  DLDevice device() const override { return {kDLCPU, 0}; }
  void requireUncaptured(const char *) const override {}
  void wait() override {}

  Buffer allocate(int64_t bytes) override { return Buffer(bytes); }
  void zero(void *to, int64_t bytes) override;
  void copy(void *to, const void *from, int64_t bytes) override;
  void copyToDense(const DLTensor &from, void *to) override;
  void copyFromHost(void *to, const void *from, int64_t bytes) override { copy(to, from, bytes); }
  void copyToHost(void *to, const void *from, int64_t bytes) override { copy(to, from, bytes); }

  int64_t scanToTotal(int64_t *values, int64_t count) override;
  SortedPairs sortPairs(IdSpan keys, int64_t limit, IdSpan values) override;

  IdArray edgesOfRows(const Compressed &format, IdSpan rows) override;
  int64_t findPairs(const ew_graph &graph, IdSpan sources, IdSpan destinations,
                    IdSpan edges) override;

private:
  int requestedThreads;
};

} // namespace edgewise::runtime

#endif
