// The loop that all samplers share: threads take runs of seeds, choose places, and then read them.
#ifndef EDGEWISE_RUNTIME_SAMPLING_RUNS_H
#define EDGEWISE_RUNTIME_SAMPLING_RUNS_H

#include "Choices.h"
#include "Parallel.h"
#include "Sample.h"

namespace edgewise::runtime {

constexpr int64_t seedsPerRun = 64;

/// A seed's edges.
struct Row : Segment {
  int64_t node;
};

template <typename Id>
class RunSampler {
public:
  RunSampler(const Task &task, Sample &sample)
      : task(task), stream(Random(task.sampling.seed).branch(task.sampling.stream)),
        seeds(idsOf<Id>(task.seeds)), offsets(task.rows.offsets.data<int64_t>()),
        edgeIds(idsOf<Id>(task.rows.edgeIds)), counts(sample.offsets.data<int64_t>()),
        placesAreIds(keepsOrder(task.rows)) {}

  /// Samples the seeds from `begin` to `end` into the lane, and writes each one's count.
  template <typename Choose, typename Prefetch>
  Sample::Run operator()(Lane &lane, int64_t begin, int64_t end, const Choose &choose,
                         const Prefetch &prefetch) const {
    Choices<Id> choices(lane, task.sampling.replace, idsOf<Id>(task.rows.neighbors));
    for (int64_t position = begin; position < end; ++position) {
      // Past the last seed are the zeros of its padding.
      __builtin_prefetch(offsets + seeds[position + 16]);
      prefetch(rowOf(position + 4));
      int64_t before = choices.size();
      Random random = stream.branch(position);
      choose(choices, random, rowOf(position));
      counts[position] = choices.size() - before;
    }
    int64_t first = lane.count, count = choices.size();
    Id *neighbors = lane.neighbors.reserve<Id>(first + count, first) + first;
    Id *edges = lane.edges.reserve<Id>(first + count, first) + first;
    gather(idsOf<Id>(task.rows.neighbors), choices.places(), count, neighbors);
    if (placesAreIds)
      std::copy_n(choices.places(), count, edges);
    else
      gather(edgeIds, choices.places(), count, edges);
    if (!task.excluded.isUnused() && !task.sampling.exclude_first)
      count = dropExcluded(begin, end, neighbors, edges);
    lane.count += count;
    return {&lane, first, count};
  }

private:
  Row rowOf(int64_t position) const {
    int64_t node = seeds[position];
    return {{offsets[node], offsets[node + 1] - offsets[node]}, node};
  }

  /// Whether the edge list is sorted by the seeds' end, which halves the memory to read.
  static bool keepsOrder(const Compressed &rows) {
    std::atomic_ref known(rows.keepsOrder);
    if (known < 0) {
      std::span ids(idsOf<Id>(rows.edgeIds), rows.edgeIds.count);
      known = std::ranges::is_sorted(ids);
    }
    return known != 0;
  }

  /// A loop this short has many cache misses under way at once.
  static void gather(const Id *table, const Id *places, int64_t count, Id *to) {
    for (int64_t index = 0; index < count; ++index)
      to[index] = table[places[index]];
  }

  int64_t dropExcluded(int64_t begin, int64_t end, Id *neighbors, Id *edges) const {
    int64_t read = 0, kept = 0;
    for (int64_t position = begin; position < end; ++position) {
      bool mayDrop = task.rowsWithExcluded.contains(seeds[position]);
      int64_t before = kept;
      for (int64_t stop = read + counts[position]; read < stop; ++read) {
        neighbors[kept] = neighbors[read];
        edges[kept] = edges[read];
        kept += !(mayDrop && task.excluded.contains(edges[read]));
      }
      counts[position] = kept - before;
    }
    return kept;
  }

  const Task &task;
  Random stream;
  const Id *seeds;
  const int64_t *offsets;
  const Id *edgeIds;
  int64_t *counts;
  bool placesAreIds;
};

/// Calls `choose(choices, random, row)` for each seed, and `prefetch(row)` a little before.
template <typename Id, typename Choose, typename Prefetch = decltype([](Row) {})>
Sample sampleRuns(Task &task, Choose choose, Prefetch prefetch = {}) {
  int64_t numSeeds = task.seeds.count, numRuns = divideRoundingUp(numSeeds, seedsPerRun);
  Sample sample{task.processor.allocateWords(numSeeds + 1), 0, Vector<Sample::Run>(numRuns)};
  int64_t fanout = task.sampling.fanout;
  int64_t workPerSeed =
      task.sampling.weights || fanout < 0 ? 64 : 8 + std::min<int64_t>(fanout, 1024);
  int threads = task.processor.threadsFor(numSeeds * workPerSeed);
  std::vector<Lane> &lanes = task.scratch.lanes;
  lanes.resize(std::max<size_t>(lanes.size(), threads));
  for (Lane &lane : lanes)
    lane.count = 0;
  RunSampler<Id> sampleRun(task, sample);
  parallelForOrFail(threads, numRuns, [&](int thread, int64_t firstRun, int64_t endRun) {
    for (int64_t run = firstRun; run < endRun; ++run)
      sample.runs[run] = sampleRun(lanes[thread], run * seedsPerRun,
                                   std::min((run + 1) * seedsPerRun, numSeeds), choose, prefetch);
  });
  sample.numEdges = task.processor.scanToTotal(sample.offsets.data<int64_t>(), numSeeds);
  requireCountFits(task.graph.idBits(), sample.numEdges, "sampled edges");
  return sample;
}

} // namespace edgewise::runtime

#endif
