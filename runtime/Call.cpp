#include "Call.h"

#include "Status.h"

#include <cstring>
#include <utility>

using namespace edgewise::runtime;

static bool hasDynamicRows(const ew_type_info &type) {
  return type.rank > 0 && type.shape[0] == EW_DYNAMIC;
}

static void requireDisjoint(const DLTensor &result, Label resultLabel, const DLTensor &other,
                            Label otherLabel) {
  int64_t resultBytes = denseBytes(result), otherBytes = denseBytes(other);
  if (resultBytes == 0 || otherBytes == 0)
    return;
  auto resultBegin = reinterpret_cast<uintptr_t>(firstElement(result));
  auto otherBegin = reinterpret_cast<uintptr_t>(firstElement(other));
  if (resultBegin < otherBegin + otherBytes && otherBegin < resultBegin + resultBytes)
    fail(EW_INVALID_ARGUMENT, resultLabel, " overlaps ", otherLabel);
}

Call::Call(ew_context &context, const ew_function_info &function, bool isModel,
           const ew_function_labels *labels)
    : ew_host(hostTable), context(context), function(function), labels(labels) {
  if (context.inCall.exchange(true, std::memory_order_acquire))
    fail(EW_INVALID_ARGUMENT, "the context is already running a call; use one context for each");
  heapScope.emplace(isModel || context.heap->isTheHosts() ? context.heap.get() : nullptr);
}

Label Call::argumentLabel(int64_t index) const {
  return {"argument", index, labels ? labels->arguments[index].name : nullptr};
}

Label Call::resultLabel(int64_t index) const {
  return {"result", index, labels ? labels->results[index].name : nullptr};
}

Call::~Call() {
  for (const ew_context::Result &made : context.results)
    if (made.owned && made.owned->deleter)
      made.owned->deleter(made.owned);
  graphs.clear();
  onGpu.reset();
  context.results.clear();
  context.arguments.clear();
  context.workspace.endCall();
  context.inCall.store(false, std::memory_order_release);
}

void Call::open(std::span<const ew_argument> arguments, std::span<const DLTensor> results) {
  if (!function.device_code)
    return;
  device = {kDLCUDA, std::max(context.device, 0)};
  if (context.device >= 0)
    deviceFrom = {"the context"};
  auto follow = [&](DLDevice candidate, Label label) {
    if (!deviceFrom && isGpu(candidate)) {
      device = candidate;
      deviceFrom = label;
    }
  };
  for (int64_t index = 0; index < std::ssize(arguments); ++index) {
    auto [tensor, graph] = arguments[index];
    if (function.arguments[index].kind != EW_KIND_UNUSED && (tensor || graph))
      follow(tensor ? deviceOf(*tensor) : graph->device(), argumentLabel(index));
  }
  for (int64_t index = 0; index < std::ssize(results); ++index)
    follow(deviceOf(results[index]), {"result", index});
  stream = context.cuda.stream;
  onGpu.emplace(context, function, device.device_id);
}

void Call::requireOnDevice(DLDevice actual, const char *kind, Label label) const {
  if (sameDevice(actual, device))
    return;
  if (!onGpu)
    fail(EW_INVALID_ARGUMENT, label, ": expected a CPU ", kind, ", got one on ", describe(actual),
         "; '", function.name, "' is compiled for the CPU");
  if (!deviceFrom)
    fail(EW_INVALID_ARGUMENT, label, ": expected a ", kind, " on ", describe(device),
         ", got one on ", describe(actual), "; '", function.name, "' is compiled for a GPU");
  fail(EW_INVALID_ARGUMENT, label, ": expected a ", kind, " on ", describe(device), ", like ",
       *deviceFrom, ", got one on ", describe(actual));
}

void Call::checkResult(const DLTensor &tensor, int64_t index) const {
  Label label = resultLabel(index);
  checkTensor(tensor, function.results[index], label);
  requireOnDevice(deviceOf(tensor), "tensor", label);
  if (!isDense(tensor))
    fail(EW_INVALID_ARGUMENT, label, ": expected a dense row-major tensor with aligned elements");
}

bool Call::canUseInPlace(const DLTensor &tensor) const {
  return isDense(tensor) &&
         (!onGpu || cuda::addressOf(firstElement(tensor)) % EW_DEVICE_ALIGNMENT == 0);
}

/// An empty tensor's own pointer may be null, which generated code takes for a failure.
void *Call::dataOf(const DLTensor &tensor) {
  alignas(EW_ALIGNMENT) static std::byte nothing[EW_ALIGNMENT];
  if (denseBytes(tensor) > 0)
    return firstElement(tensor);
  return onGpu ? onGpu->allocate(0) : nothing;
}

std::byte *Call::allocateWorkspace(int64_t bytes) {
  return onGpu ? onGpu->allocate(bytes) : context.workspace.allocate(bytes);
}

void Call::releaseWorkspace(const void *data) {
  onGpu ? onGpu->release(data) : context.workspace.release(data);
}

void *Call::bindTensor(const DLTensor &tensor, Label label) {
  if (onGpu && tensor.ndim == 0 && !isGpu(deviceOf(tensor))) {
    int64_t word = 0;
    std::memcpy(&word, firstElement(tensor), tensor.dtype.bits / 8);
    return onGpu->storeWord(word);
  }
  requireOnDevice(deviceOf(tensor), "tensor", label);
  if (canUseInPlace(tensor))
    return dataOf(tensor);
  std::byte *dense = allocateWorkspace(denseBytes(tensor));
  processor().copyToDense(tensor, dense);
  return dense;
}

ew_buffer Call::bindArgument(const ew_argument &argument, int64_t index) {
  const ew_type_info &type = function.arguments[index];
  if (type.kind == EW_KIND_UNUSED)
    return {};
  Label label = argumentLabel(index);
  if (!argument.tensor == !argument.graph)
    fail(EW_INVALID_ARGUMENT, label, ": expected either a tensor or a graph, got ",
         argument.tensor ? "both" : "neither");
  if (type.kind == EW_KIND_GRAPH) {
    if (!argument.graph)
      fail(EW_WRONG_TYPE, label, ": expected a graph, got a tensor");
    if (argument.graph->idBits() != type.dtype_bits)
      fail(EW_WRONG_TYPE, label, ": expected a graph with int", type.dtype_bits,
           " ids, got one with int", argument.graph->idBits(), " ids");
    requireOnDevice(argument.graph->device(), "graph", label);
    if (onGpu)
      argument.graph->deviceState().noteUse(onGpu->queue);
    return {const_cast<ew_graph *>(argument.graph), 0};
  }
  if (!argument.tensor)
    fail(EW_WRONG_TYPE, label, ": expected a tensor, got a graph");

  const DLTensor &tensor = *argument.tensor;
  checkTensor(tensor, type, label);
  return {bindTensor(tensor, label), hasDynamicRows(type) ? tensor.shape[0] : 1};
}

void Call::bindArguments(std::span<const ew_argument> arguments) {
  for (const ew_argument &argument : arguments)
    context.arguments.push_back(bindArgument(argument, std::ssize(context.arguments)));
}

void Call::bindResults(std::span<const ew_argument> arguments, std::span<const DLTensor> results) {
  for (int64_t index = 0; index < std::ssize(results); ++index) {
    checkResult(results[index], index);
    for (int64_t other = 0; other < index; ++other)
      requireDisjoint(results[index], {"result", index}, results[other], {"result", other});
    // An argument that is not dense has been copied, so writing over it does no harm.
    for (int64_t other = 0; other < std::ssize(arguments); ++other)
      if (const DLTensor *tensor = arguments[other].tensor;
          function.arguments[other].kind == EW_KIND_TENSOR && isDense(*tensor))
        requireDisjoint(results[index], {"result", index}, *tensor, {"argument", other});
  }
  callersResults = results;
}

void Call::run() {
  if (!function.entry)
    fail(EW_INVALID_ARGUMENT, "'", function.name, "' describes a model; use ew_model_call");
  context.results.resize(function.num_results);
  function.entry(this, context.arguments.data());
  throwIfFailed(std::exchange(status, nullptr));
  for (int64_t index = 0; index < function.num_results; ++index)
    if (!context.results[index].requested)
      fail(EW_BAD_MODULE, "'", function.name, "' did not make result ", index);
  if (onGpu)
    onGpu->finish();
}

void Call::takeResults(DLManagedTensorVersioned **results) {
  for (ew_context::Result &made : context.results)
    *results++ = std::exchange(made.owned, nullptr);
}

const DLTensor &Call::allocateResult(int64_t index, int64_t rows) {
  const ew_type_info &type = function.results[index];
  std::vector<int64_t> &shape = context.resultShape;
  shape.assign(type.shape, type.shape + type.rank);
  if (hasDynamicRows(type))
    shape[0] = rows;

  DLManagedTensorVersioned *&owned = context.results[index].owned;
  if (!context.allocate) {
    owned = allocateTensor(processor(), dtypeOf(type), shape).release();
    return owned->dl_tensor;
  }
  denseBytes(dtypeOf(type), shape); // The allocator need not guard against overflow.
  DLManagedTensorVersioned *allocated = nullptr;
  throwIfFailed(context.allocate(context.allocateUser, dtypeOf(type), int32_t(type.rank),
                                 shape.data(), &allocated));
  if (!allocated)
    fail(EW_INVALID_ARGUMENT, "result ", index, ": the allocator returned no tensor");
  owned = allocated;
  checkResult(owned->dl_tensor, index);
  return owned->dl_tensor;
}

void *Call::provideResult(int64_t index, int64_t rows) {
  if (index < 0 || index >= function.num_results)
    fail(EW_BAD_MODULE, "'", function.name, "' asked for result ", index, " of ",
         function.num_results);
  if (std::exchange(context.results[index].requested, true))
    fail(EW_BAD_MODULE, "'", function.name, "' asked for result ", index, " twice");
  if (rows < 0)
    fail(EW_INVALID_ARGUMENT, "result ", index, ": the row count ", rows, " is negative");
  const DLTensor &tensor =
      callersResults.empty() ? allocateResult(index, rows) : callersResults[index];
  if (hasDynamicRows(function.results[index]) && tensor.shape[0] != rows)
    fail(EW_INVALID_ARGUMENT, resultLabel(index), ": expected ", rows, " rows, got ",
         tensor.shape[0]);
  if (canUseInPlace(tensor))
    return dataOf(tensor);
  return onGpu->standIn(firstElement(tensor), denseBytes(tensor));
}

const ew_graph *Call::keepUntilEnd(SharedGraph graph) {
  return graphs.emplace_back(std::move(graph)).get();
}

static void checkList(const ew_function_info &function, const char *name, const void *list,
                      size_t count, int64_t expected) {
  if (count != size_t(expected))
    fail(EW_INVALID_ARGUMENT, "the number of ", name, " of '", function.name, "': expected ",
         expected, ", got ", count);
  if (count > 0)
    requireNonNull(list, name);
}

void edgewise::runtime::checkCall(const ew_context *context, const ew_function_info *function,
                                  const ew_argument *arguments, size_t numArguments,
                                  const void *results, size_t numResults) {
  requireNonNull(context, "context");
  requireNonNull(function, "function");
  checkList(*function, "arguments", arguments, numArguments, function->num_arguments);
  checkList(*function, "results", results, numResults, function->num_results);
}

ew_status ew_call(ew_context *context, const ew_function_info *function,
                  const ew_argument *arguments, size_t numArguments,
                  DLManagedTensorVersioned **results, size_t numResults) {
  return toStatus([&] {
    checkCall(context, function, arguments, numArguments, static_cast<void *>(results), numResults);
    Call call(*context, *function);
    call.open({arguments, numArguments}, {});
    call.bindArguments({arguments, numArguments});
    call.run();
    call.takeResults(results);
  });
}

ew_status ew_call_into(ew_context *context, const ew_function_info *function,
                       const ew_argument *arguments, size_t numArguments, const DLTensor *results,
                       size_t numResults) {
  return toStatus([&] {
    checkCall(context, function, arguments, numArguments, results, numResults);
    Call call(*context, *function);
    call.open({arguments, numArguments}, {results, numResults});
    call.bindArguments({arguments, numArguments});
    call.bindResults({arguments, numArguments}, {results, numResults});
    call.run();
  });
}
