#include "CpuProcessor.h"

#include "Graph.h"
#include "Ids.h"
#include "Tensor.h"
#include "Threads.h"
#include "sparse/RadixSort.h"

#include <algorithm>
#include <cstring>
#include <numeric>

namespace edgewise::runtime {
namespace {

template <typename Id>
std::span<Id> as(IdSpan ids) {
  return {static_cast<Id *>(ids.data), size_t(ids.count)};
}

template <typename Id>
IdArray joinRows(const Compressed &format, IdSpan rows) {
  const auto *offsets = format.offsets.data<int64_t>();
  const Id *edgeIds = as<Id>(format.edgeIds).data();
  Vector<bool> pending(format.numOffsets - 1);
  int64_t count = 0;
  for (Id row : as<Id>(rows)) {
    count += pending[row] ? 0 : offsets[row + 1] - offsets[row];
    pending[row] = true;
  }
  IdArray edges = allocateIds(cpu(), rows.bits, count);
  Id *next = as<Id>(edges).data();
  for (Id row : as<Id>(rows)) {
    if (pending[row])
      next = std::copy(edgeIds + offsets[row], edgeIds + offsets[row + 1], next);
    pending[row] = false;
  }
  return edges;
}

template <typename Id>
int64_t searchPairs(Processor &processor, const ew_graph &graph, std::span<Id> sources,
                    std::span<Id> destinations, std::span<Id> edges) {
  const auto *offsets = graph.compressedBy(processor, Destination).offsets.data<int64_t>();
  const Id *byPair = as<Id>(graph.edgeIdsByPair(processor)).data();
  std::span<Id> sourceOf = as<Id>(graph.nodes(Source));
  for (int64_t position = 0; position < std::ssize(edges); ++position) {
    Id source = sources[position], destination = destinations[position];
    std::span row(byPair + offsets[destination], byPair + offsets[destination + 1]);
    auto found = std::ranges::lower_bound(row, source, {}, [&](Id edge) { return sourceOf[edge]; });
    if (found == row.end() || sourceOf[*found] != source)
      return position;
    edges[position] = *found;
  }
  return std::ssize(edges);
}

/// Calls `body(first, count)` on runs of whole cache lines. Each thread gets one, since only a long
/// run is written past the cache.
template <typename Body>
void forBytes(const CpuProcessor &processor, int64_t bytes, Body body) {
  if (bytes == 0)
    return;
  int threads = processor.threadsFor(bytes / 16);
  int64_t share = alignSize(divideRoundingUp(bytes, threads));
  parallelFor(threads, divideRoundingUp(bytes, share), [&](int, int64_t begin, int64_t end) {
    body(begin * share, std::min(end * share, bytes) - begin * share);
  });
}

} // namespace

int CpuProcessor::threadsFor(int64_t elements) const {
  // Fewer take about as long as waking the pool does.
  constexpr int64_t fewestForThreads = 1 << 15;
  return elements < fewestForThreads ? 1 : usableThreads(requestedThreads);
}

void CpuProcessor::zero(void *to, int64_t bytes) {
  forBytes(*this, bytes, [&](int64_t first, int64_t count) {
    std::memset(static_cast<std::byte *>(to) + first, 0, count);
  });
}

void CpuProcessor::copy(void *to, const void *from, int64_t bytes) {
  if (to != from)
    forBytes(*this, bytes, [&](int64_t first, int64_t count) {
      std::memcpy(static_cast<std::byte *>(to) + first,
                  static_cast<const std::byte *>(from) + first, count);
    });
}

void CpuProcessor::copyToDense(const DLTensor &from, void *to) {
  if (isDense(from))
    copy(to, firstElement(from), denseBytes(from));
  else
    runtime::copyToDense(from, static_cast<std::byte *>(to));
}

int64_t CpuProcessor::scanToTotal(int64_t *values, int64_t count) {
  values[count] = 0;
  std::exclusive_scan(values, values + count + 1, values, int64_t{0});
  return values[count];
}

SortedPairs CpuProcessor::sortPairs(IdSpan keys, int64_t limit, IdSpan values) {
  SortedPairs sorted{allocateIds(*this, keys.bits, keys.count), {}};
  if (values.bits != 0)
    sorted.values = allocateIds(*this, values.bits, keys.count);
  radixSort(*this, {keys.count, {{keys, limit}}, Values::of(values)}, 1,
            {keys.count, {{sorted.keys, limit}}, Values::of(sorted.values)});
  return sorted;
}

IdArray CpuProcessor::edgesOfRows(const Compressed &format, IdSpan rows) {
  return withIdType(rows.bits, [&]<typename Id>(Id) { return joinRows<Id>(format, rows); });
}

int64_t CpuProcessor::findPairs(const ew_graph &graph, IdSpan sources, IdSpan destinations,
                                IdSpan edges) {
  return withIdType(edges.bits, [&]<typename Id>(Id) {
    return searchPairs(*this, graph, as<Id>(sources), as<Id>(destinations), as<Id>(edges));
  });
}

Processor &cpu() {
  // It outlives static variables, whose destructors may still make calls.
  static Processor &instance = *new CpuProcessor(0);
  return instance;
}

} // namespace edgewise::runtime
