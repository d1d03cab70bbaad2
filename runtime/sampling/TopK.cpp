#include "Runs.h"

namespace edgewise::runtime {

/// Weights are compared in their own type, since a double would merge large integers.
template <typename Id, typename Weight>
static void chooseTop(Choices<Id> &choices, Row row, int64_t fanout, const Id *edgeIds,
                      const Weight *weights, bool ascending) {
  struct Entry {
    Weight weight;
    Id place;
  };
  auto *entries = choices.lane.keys.template reserve<Entry>(row.count);
  for (int64_t index = 0; index < row.count; ++index) {
    Id place = Id(row.first + index);
    entries[index] = {weights[edgeIds[place]], place};
    if (std::isnan(entries[index].weight))
      fail(EW_INVALID_ARGUMENT, "the weight of edge ", edgeIds[place],
           " must be a number, got nan");
  }
  int64_t count = fanout < 0 ? row.count : std::min(fanout, row.count);
  std::partial_sort(entries, entries + count, entries + row.count, [=](Entry left, Entry right) {
    return left.weight == right.weight ? left.place < right.place
                                       : (left.weight < right.weight) == ascending;
  });
  std::transform(entries, entries + count, choices.room(count),
                 [](Entry entry) { return entry.place; });
  choices.keep(count);
}

Sample selectTop(Task &task, bool ascending) {
  if (task.sampling.exclude_first)
    fail(EW_INVALID_ARGUMENT, "top-k does not take exclude_first");
  Numbers weights(task.sampling.weights, "weights", Numbers::Any);
  weights.requireOnePerEdge(task.graph);
  return withIdType(task.graph.idBits(), [&]<typename Id>(Id) {
    return sampleRuns<Id>(task, [&](Choices<Id> &choices, Random &, Row row) {
      weights.visit([&](const auto *elements) {
        chooseTop(choices, row, task.sampling.fanout, idsOf<Id>(task.rows.edgeIds), elements,
                  ascending);
      });
    });
  });
}

} // namespace edgewise::runtime
