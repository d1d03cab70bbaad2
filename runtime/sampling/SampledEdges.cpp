#include "SampledEdges.h"

#include "../Threads.h"

#include <numeric>

namespace edgewise::runtime {
namespace {

/// Calls `write(from, count, to)` for each run's part of one of the lanes' arrays.
template <typename Id, typename Write>
void forRuns(const Sample &sample, Growing Lane::*array, const IdSpan &to, Write write) {
  Id *next = idsOf<Id>(to);
  for (auto [lane, first, count] : sample.runs) {
    write((lane->*array).template data<Id>() + first, count, next);
    next += count;
  }
}

template <typename Id>
void copyRuns(const Sample &sample, Growing Lane::*array, const IdSpan &to) {
  forRuns<Id>(sample, array, to,
              [](const Id *from, int64_t count, Id *next) { std::copy_n(from, count, next); });
}

/// Writes `valueOf(position)` for each edge of the seed at that position.
template <typename Id, typename ValueOf>
void repeatSeeds(const Sample &sample, int64_t numSeeds, const IdSpan &to, ValueOf valueOf) {
  // Whole batches, since a loop that ends with the row is mispredicted. The padding has room.
  constexpr int64_t batch = 16;
  static_assert(batch <= EW_INDEX_PADDING);
  const auto *offsets = sample.offsets.data<int64_t>();
  Id *ids = idsOf<Id>(to);
  for (int64_t position = 0; position < numSeeds; ++position) {
    int64_t next = offsets[position], end = offsets[position + 1];
    do
      std::fill_n(ids + next, batch, Id(valueOf(position)));
    while ((next += batch) < end);
  }
  std::fill_n(ids + to.count, batch, 0);
}

/// Arrays as `allocateIds` makes them, in one piece of memory that each of them keeps alive.
template <size_t numArrays>
std::array<IdArray, numArrays> allocateTogether(Recycler &recycler, int64_t bits, int64_t count) {
  int64_t stride = alignSize(multiplySizes(addSizes(count, EW_INDEX_PADDING), bits / 8));
  std::shared_ptr<const Buffer> memory = recycler.allocate(multiplySizes(stride, numArrays));
  std::array<IdArray, numArrays> arrays;
  std::byte *next = memory->data();
  for (IdArray &ids : arrays) {
    ids = {{next, bits, count}, Buffer(next, stride, memory)};
    std::fill(next + ids.bytes(), next + stride, std::byte{});
    next += stride;
  }
  return arrays;
}

} // namespace

EdgeList allocateEdges(Recycler &recycler, const ew_graph &graph, int64_t count) {
  auto [sources, destinations, origins] = allocateTogether<3>(recycler, graph.idBits(), count);
  return {cpuDevice,
          graph.numEdges(),
          {},
          {std::move(sources), std::move(destinations)},
          std::move(origins)};
}

OwnedGraph makeFrontier(Task &task, const Sample &sample) {
  EdgeList edges = allocateEdges(task.scratch.results, task.graph, sample.numEdges);
  edges.numNodes = {task.graph.numNodes(Source), task.graph.numNodes(Destination)};
  withIdType(task.graph.idBits(), [&]<typename Id>(Id) {
    copyRuns<Id>(sample, &Lane::neighbors, edges.ends[opposite(task.end)]);
    copyRuns<Id>(sample, &Lane::edges, edges.origins);
    repeatSeeds<Id>(sample, task.seeds.count, edges.ends[task.end],
                    [seeds = idsOf<Id>(task.seeds)](int64_t position) { return seeds[position]; });
  });
  return std::make_unique<ew_graph>(std::move(edges));
}

Draft draftSample(Task &task, Numbering &sources) {
  Sample sample = sampleNeighbors(task);
  int64_t count = sample.numEdges, numSeeds = task.seeds.count;
  EdgeList edges = allocateEdges(task.scratch.results, task.graph, count);
  IdArray edgeIds =
      std::move(allocateTogether<1>(task.scratch.results, task.graph.idBits(), count)[0]);
  sources.reserve(count);
  withIdType(task.graph.idBits(), [&]<typename Id>(Id) {
    auto numberSources = [&] {
      forRuns<Id>(sample, &Lane::neighbors, edges.ends[Source],
                  [&](const Id *from, int64_t length, Id *to) { sources.add(from, length, to); });
    };
    auto writeTheRest = [&] {
      copyRuns<Id>(sample, &Lane::edges, edges.origins);
      repeatSeeds<Id>(sample, numSeeds, edges.ends[Destination], std::identity());
      std::iota(idsOf<Id>(edgeIds), idsOf<Id>(edgeIds) + count, 0);
    };
    // Numbering goes by first appearance, so a second thread can only take the lighter job.
    parallelFor(task.processor.threadsFor(count / 4), 2, [&](int, int64_t begin, int64_t end) {
      for (int64_t job = begin; job < end; ++job)
        job == 0 ? numberSources() : writeTheRest();
    });
  });
  IdArray neighbors{edges.ends[Source], {}};
  return {std::move(edges),
          {std::move(sample.offsets), numSeeds + 1, std::move(neighbors), std::move(edgeIds)}};
}

} // namespace edgewise::runtime
