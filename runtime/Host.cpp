// The `ew_host` table: what generated code calls.
#include "Call.h"
#include "Launch.h"
#include "Matmul.h"
#include "Selection.h"
#include "Status.h"
#include "Tensor.h"
#include "Threads.h"
#include "cuda/DeviceLaunch.h"
#include "sampling/SamplingHost.h"
#include "sparse/SparseHost.h"

namespace edgewise::runtime {
namespace {

/// Runs `body` unless the call has failed. No exception may reach generated code, so one becomes
/// the call's status, and the result is zero.
template <typename Body>
auto unlessFailed(ew_host *host, Body body) noexcept {
  Call &call = *static_cast<Call *>(host);
  using Result = decltype(body(call));
  try {
    if (!call.status)
      return body(call);
  } catch (...) {
    call.status = currentFailure();
  }
  return Result();
}

void requireCpu(const Call &call) {
  if (call.onGpu)
    fail(EW_BAD_MODULE, "a function with device code launched a kernel on the CPU");
}

cuda::DeviceCall &gpuOf(Call &call) {
  if (!call.onGpu)
    fail(EW_BAD_MODULE, "a function without device code asked for work on a GPU");
  return *call.onGpu;
}

void requireEqual(ew_host *host, int64_t actual, int64_t expected, const char *rule) {
  unlessFailed(host, [&](Call &) {
    if (actual != expected)
      fail(EW_INVALID_ARGUMENT, rule, ": expected ", expected, ", got ", actual);
  });
}

void *allocate(ew_host *host, int64_t rows, int64_t rowBytes) {
  return unlessFailed(
      host, [&](Call &call) { return call.allocateWorkspace(multiplySizes(rows, rowBytes)); });
}

void release(ew_host *host, void *data) {
  unlessFailed(host, [&](Call &call) { call.releaseWorkspace(data); });
}

void *result(ew_host *host, int64_t index, int64_t rows) {
  return unlessFailed(host, [&](Call &call) { return call.provideResult(index, rows); });
}

void copy(ew_host *host, void *to, const void *from, int64_t rows, int64_t rowBytes) {
  unlessFailed(host,
               [&](Call &call) { call.processor().copy(to, from, multiplySizes(rows, rowBytes)); });
}

void launchKernel(ew_host *host, const ew_kernel *kernel, const ew_buffer *buffers,
                  const ew_graph *graph, int64_t count) {
  unlessFailed(host, [&](Call &call) {
    requireCpu(call);
    launch(*kernel, buffers, graph, count, call.context.workspace,
           usableThreads(call.context.threads), call.interrupt);
  });
}

void launchWithTotals(ew_host *host, const ew_kernel *kernel, const ew_buffer *buffers,
                      const ew_graph *graph, int64_t count, int64_t numBuffers,
                      const ew_total *list, int64_t numTotals) {
  unlessFailed(host, [&](Call &call) {
    requireCpu(call);
    Workspace &workspace = call.context.workspace;
    int64_t work = graph ? graph->numEdges() + graph->numNodes(Destination) : count;
    Totals totals({buffers, size_t(numBuffers)}, {list, size_t(numTotals)}, work, workspace);
    launch(*kernel, buffers, graph, count, workspace, usableThreads(call.context.threads),
           call.interrupt, &totals);
    totals.finish();
  });
}

void matmul(ew_host *host, int64_t bits, int64_t m, int64_t n, int64_t k, const void *a,
            const void *b, int64_t transposeB, void *c) {
  unlessFailed(
      host, [&](Call &call) { multiply(call, {bits, m, n, k, a, b, false, transposeB != 0, c}); });
}

int64_t graphCount(ew_host *host, const ew_graph *graph, int64_t what) {
  return unlessFailed(host, [&](Call &) {
    switch (what) {
    case EW_COUNT_SOURCES:
      return graph->numNodes(Source);
    case EW_COUNT_DESTINATIONS:
      return graph->numNodes(Destination);
    case EW_COUNT_EDGES:
      return graph->numEdges();
    case EW_COUNT_ORIGIN_EDGES:
      return graph->numOriginEdges();
    default:
      fail(EW_BAD_MODULE, "the module asked for the unknown graph count ", what);
    }
  });
}

const void *graphArray(ew_host *host, const ew_graph *graph, int64_t what) {
  return unlessFailed(host, [&](Call &call) {
    Processor &processor = call.processor();
    switch (what) {
    case EW_ARRAY_SOURCES:
      return graph->nodes(Source).data;
    case EW_ARRAY_DESTINATIONS:
      return graph->nodes(Destination).data;
    case EW_ARRAY_ORIGINS:
      return graph->origins(processor).data;
    case EW_ARRAY_CSC_OFFSETS:
      return graph->compressedBy(processor, Destination).offsets.data<void>();
    case EW_ARRAY_CSC_SOURCES:
      return graph->compressedBy(processor, Destination).neighbors.data;
    case EW_ARRAY_CSC_EDGE_IDS:
      return graph->compressedBy(processor, Destination).edgeIds.data;
    case EW_ARRAY_SOURCE_IDS:
      return graph->nodeIds(processor, Source).data;
    case EW_ARRAY_DESTINATION_IDS:
      return graph->nodeIds(processor, Destination).data;
    case EW_ARRAY_SOURCE_ORIGINS:
      return graph->sourceOrigins(processor).data;
    default:
      fail(EW_BAD_MODULE, "the module asked for the unknown graph array ", what);
    }
  });
}

const ew_graph *graphFromCoo(ew_host *host, int64_t bits, const void *sources,
                             const void *destinations, int64_t edges, int64_t numSources,
                             int64_t numDestinations) {
  return unlessFailed(host, [&](Call &call) {
    DLTensor from = viewVector(sources, call.device, bits, edges);
    DLTensor to = viewVector(destinations, call.device, bits, edges);
    checkEnds(from, to);
    return call.keepUntilEnd(makeGraph(call.processor(), from, to, numSources, numDestinations));
  });
}

const ew_graph *deriveGraph(ew_host *host, const ew_graph *graph, int64_t how, const void *first,
                            const void *second, int64_t count) {
  return unlessFailed(host, [&](Call &call) -> const ew_graph * {
    if (how == EW_DERIVE_REVERSE)
      return &graph->reversed();
    if (how == EW_DERIVE_SELF_LOOPS)
      return &graph->withSelfLoops(call.processor());
    if (how == EW_DERIVE_BY_ORIGIN)
      return &graph->byOrigin(call.processor());
    if (how == EW_DERIVE_DISTINCT_PAIRS)
      return graph->originPairs(call.processor()).distinct.get();
    if (how == EW_DERIVE_NUMBERED_PAIRS)
      return graph->originPairs(call.processor()).numbered.get();
    return call.keepUntilEnd(selectEdges(call.processor(), *graph, how, first, second, count));
  });
}

const ew_graph *graphWithOrigins(ew_host *host, const ew_graph *graph, int64_t bits,
                                 const void *ids, int64_t count, int64_t tableLength) {
  return unlessFailed(host, [&](Call &call) {
    IdSpan rows{const_cast<void *>(ids), bits, count};
    if (!graph)
      return call.keepUntilEnd(makeGraphOfRows(call.processor(), rows, tableLength));
    SharedGraph view = graph->withOrigins(call.processor(), rows, tableLength);
    // Another stream may be the one that drops it.
    if (call.onGpu)
      view->deviceState().noteUse(call.onGpu->queue);
    return call.keepUntilEnd(view);
  });
}

void launchOnDevice(ew_host *host, const ew_device_kernel *kernel, const ew_buffer *buffers,
                    const ew_graph *graph, int64_t count, int64_t numBuffers,
                    const ew_total *totals, int64_t numTotals) {
  unlessFailed(host, [&](Call &call) {
    cuda::launch(gpuOf(call), *kernel, {buffers, size_t(numBuffers)}, graph, count,
                 {totals, size_t(numTotals)});
  });
}

void outerTotal(ew_host *host, int64_t bits, int64_t m, int64_t n, int64_t k, const void *a,
                const void *b, void *c) {
  unlessFailed(host, [&](Call &call) {
    gpuOf(call);
    multiply(call, {bits, m, n, k, a, b, true, false, c});
  });
}

const void *deviceConstant(ew_host *host, const void *data, int64_t bytes) {
  return unlessFailed(host, [&](Call &call) {
    cuda::DeviceCall &gpu = gpuOf(call);
    return gpu.program->constant(gpu.queue, data, bytes);
  });
}

const void *deviceWord(ew_host *host, int64_t value) {
  return unlessFailed(host, [&](Call &call) { return gpuOf(call).storeWord(value); });
}

int64_t readWord(ew_host *host, const void *data) {
  return unlessFailed(host, [&](Call &call) { return gpuOf(call).readWord(data); });
}

void checkSparse(ew_host *host, const ew_sparse_arrays *tensor) {
  unlessFailed(host, [&](Call &call) { checkPattern(call, *tensor); });
}

void convertSparse(ew_host *host, const ew_sparse_arrays *from, const int64_t *axes,
                   const ew_sparse_arrays *to, int64_t keepDuplicates) {
  unlessFailed(host,
               [&](Call &call) { convertArrays(call, *from, axes, *to, keepDuplicates != 0); });
}

void maskSparse(ew_host *host, const ew_sparse_arrays *from, const int64_t *axes,
                const ew_sparse_arrays *to) {
  unlessFailed(host, [&](Call &call) { maskArrays(call, *from, axes, *to); });
}

const ew_graph *sampleBlock(ew_host *host, const ew_graph *graph, const void *destinations,
                            int64_t count, int64_t fanout, int64_t replace, const void *weights,
                            int64_t weightBits, int64_t seed, int64_t stream) {
  return unlessFailed(host, [&](Call &call) {
    requireCpu(call);
    return call.keepUntilEnd(sampleArrays(call.context, *graph, destinations, count, fanout,
                                          replace != 0, weights, weightBits, seed, stream));
  });
}

} // namespace

constinit const ew_host hostTable{.size = sizeof(ew_host),
                                  .device = cpuDevice,
                                  .stream = nullptr,
                                  .require_equal = requireEqual,
                                  .allocate = allocate,
                                  .release = release,
                                  .result = result,
                                  .copy = copy,
                                  .launch = launchKernel,
                                  .matmul = matmul,
                                  .graph_count = graphCount,
                                  .graph_array = graphArray,
                                  .graph_from_coo = graphFromCoo,
                                  .derive_graph = deriveGraph,
                                  .launch_with_totals = launchWithTotals,
                                  .launch_on_device = launchOnDevice,
                                  .outer_total = outerTotal,
                                  .device_constant = deviceConstant,
                                  .device_word = deviceWord,
                                  .read_word = readWord,
                                  .check_sparse = checkSparse,
                                  .convert_sparse = convertSparse,
                                  .mask_sparse = maskSparse,
                                  .graph_with_origins = graphWithOrigins,
                                  .sample_block = sampleBlock};

} // namespace edgewise::runtime
