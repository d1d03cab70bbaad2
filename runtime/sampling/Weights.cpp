#include "Weights.h"

#include "Parallel.h"
#include "Scratch.h"

namespace edgewise::runtime {

int64_t cumulate(const double *weights, int64_t count, uint32_t *bounds) {
  int64_t numPositive = 0;
  double total = 0, unit = 1;
  for (int64_t place = 0; place < count; ++place) {
    total += weights[place];
    numPositive += weights[place] > 0;
  }
  if (numPositive == 0) {
    std::fill_n(bounds, count, 0);
    return 0;
  }
  // The sum or its reciprocal would overflow.
  if (total > 0x1p900 || total < 0x1p-900) {
    unit = total > 1 ? 0x1p-500 : 0x1p500;
    total = 0;
    for (int64_t place = 0; place < count; ++place)
      total += weights[place] * unit;
  }
  double sum = 0, scale = wholeMass / total;
  for (int64_t place = 0; place < count; ++place) {
    sum += weights[place] * unit;
    // NOLINTNEXTLINE(bugprone-incorrect-roundings): it is not negative, and lround is a call.
    bounds[place] = uint32_t(sum * scale + 0.5);
  }
  return numPositive;
}

ew_cumulative_weights cumulateAll(CpuProcessor &processor, const ew_graph &graph, End end,
                                  const Numbers &weights) {
  weights.requireOnePerEdge(graph);
  const Compressed &rows = graph.compressedBy(processor, end);
  ew_cumulative_weights all{&rows, Buffer(multiplySizes(graph.numEdges(), sizeof(uint32_t))),
                            processor.allocateWords(graph.numNodes(end))};
  const auto *offsets = rows.offsets.data<int64_t>();
  withIdType(graph.idBits(), [&]<typename Id>(Id) {
    auto cumulateRows = [&](int, int64_t firstRow, int64_t endRow) {
      Growing scratch;
      for (int64_t row = firstRow; row < endRow; ++row) {
        int64_t begin = offsets[row], degree = offsets[row + 1] - begin;
        const Id *edges = idsOf<Id>(rows.edgeIds) + begin;
        auto *loaded = scratch.reserve<double>(degree);
        loadWeights(
            weights, "weight of edge", degree, [=](int64_t at) { return edges[at]; }, loaded);
        all.numPositive.data<int64_t>()[row] =
            cumulate(loaded, degree, all.bounds.data<uint32_t>() + begin);
      }
    };
    parallelForOrFail(processor.threadsFor(graph.numEdges()), graph.numNodes(end), cumulateRows);
  });
  return all;
}

} // namespace edgewise::runtime
