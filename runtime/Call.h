// One call of a compiled function: its checks, its results and what it owns until it ends.
#ifndef EDGEWISE_RUNTIME_CALL_H
#define EDGEWISE_RUNTIME_CALL_H

#include "Context.h"
#include "CpuProcessor.h"
#include "Graph.h"
#include "Interrupt.h"
#include "Tensor.h"
#include "cuda/DeviceCall.h"

#include <optional>

namespace edgewise::runtime {

/// The functions that generated code calls. Each takes its `ew_host` to be a `Call`.
extern const ew_host hostTable;

class Call : public ew_host {
public:
  /// Claims the context, and fails if another call has it.
  /// A model's call has its `labels`, if any, and draws on the context's heap.
  Call(ew_context &context, const ew_function_info &function, bool isModel = false,
       const ew_function_labels *labels = nullptr);
  Call(const Call &) = delete;
  Call &operator=(const Call &) = delete;
  ~Call();

  /// Chooses the device, which comes first. `results` are the caller's, if any.
  void open(std::span<const ew_argument> arguments, std::span<const DLTensor> results);
  /// Binds the next arguments.
  void bindArguments(std::span<const ew_argument> arguments);
  /// Makes the call write to the caller's tensors. It follows `bindArguments`.
  void bindResults(std::span<const ew_argument> arguments, std::span<const DLTensor> results);
  void run();
  void takeResults(DLManagedTensorVersioned **results);

  Processor &processor() { return onGpu ? static_cast<Processor &>(onGpu->queue) : onCpu; }
  std::byte *allocateWorkspace(int64_t bytes);
  void releaseWorkspace(const void *data);
  void *provideResult(int64_t index, int64_t rows);
  const ew_graph *keepUntilEnd(SharedGraph graph);
  const ew_graph *keepUntilEnd(OwnedGraph graph) { return keepUntilEnd(share(std::move(graph))); }

  ew_context &context;
  /// The first failure of a host function.
  ew_status status = nullptr;
  /// Set for a function with device code.
  std::optional<cuda::DeviceCall> onGpu;
  Interrupt interrupt{context.interrupt, context.interruptUser};

private:
  Label argumentLabel(int64_t index) const;
  Label resultLabel(int64_t index) const;
  void requireOnDevice(DLDevice actual, const char *kind, Label label) const;
  void checkResult(const DLTensor &tensor, int64_t index) const;
  bool canUseInPlace(const DLTensor &tensor) const;
  void *dataOf(const DLTensor &tensor);
  ew_buffer bindArgument(const ew_argument &argument, int64_t index);
  void *bindTensor(const DLTensor &tensor, Label label);
  const DLTensor &allocateResult(int64_t index, int64_t rows);

  const ew_function_info &function;
  const ew_function_labels *labels;
  std::optional<Heap::Scope> heapScope;
  CpuProcessor onCpu{context.threads};
  /// What chose the GPU, for messages.
  std::optional<Label> deviceFrom;
  std::span<const DLTensor> callersResults;
  Vector<SharedGraph> graphs;
};

/// Fails unless a call has what `function` takes and returns.
void checkCall(const ew_context *context, const ew_function_info *function,
               const ew_argument *arguments, size_t numArguments, const void *results,
               size_t numResults);

} // namespace edgewise::runtime

#endif
