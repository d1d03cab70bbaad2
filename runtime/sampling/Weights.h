// The weights of one node's edges, as the intervals that random numbers fall into.
#ifndef EDGEWISE_RUNTIME_SAMPLING_WEIGHTS_H
#define EDGEWISE_RUNTIME_SAMPLING_WEIGHTS_H

#include "../CpuProcessor.h"
#include "Inputs.h"

#include <cfloat>

struct ew_cumulative_weights {
  /// The format that they follow.
  const edgewise::runtime::Compressed *rows;
  /// As `cumulate` gives them: a uint32 for each edge, and an int64 for each row.
  edgewise::runtime::Buffer bounds, numPositive;
};

namespace edgewise::runtime {

/// The sum of one row's intervals.
constexpr int64_t wholeMass = UINT32_MAX;

/// Writes where each weight's interval ends, and returns how many weights are above 0.
int64_t cumulate(const double *weights, int64_t count, uint32_t *bounds);

ew_cumulative_weights cumulateAll(CpuProcessor &processor, const ew_graph &graph, End end,
                                  const Numbers &weights);

/// Reads and checks `table[indexAt(i)]` for each i below `count`. `what` is as in "weight of edge".
template <typename IndexAt>
void loadWeights(const Numbers &table, const char *what, int64_t count, IndexAt indexAt,
                 double *weights) {
  table.visit([&]<typename Weight>(const Weight *elements) {
    for (int64_t place = 0; place < count; ++place) {
      Weight stored = elements[indexAt(place)];
      double weight = std::is_same_v<Weight, uint8_t> ? stored != 0 : double(stored);
      if (!(weight >= 0 && weight <= DBL_MAX)) [[unlikely]]
        fail(EW_INVALID_ARGUMENT, "the ", what, " ", int64_t(indexAt(place)),
             " must be finite and not negative, got ", double(weight));
      weights[place] = weight;
    }
  });
}

} // namespace edgewise::runtime

#endif
