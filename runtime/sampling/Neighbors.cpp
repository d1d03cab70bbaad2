// Uniform and weighted sampling, of whole rows or of each type within them.
#include "../Context.h"
#include "Runs.h"

#include <optional>

namespace edgewise::runtime {

Task::Task(ew_context &context, const ew_graph *given, const DLTensor *nodes,
           const ew_sampling *options, const char *type)
    : graph(checkedGraph(given)), sampling(checkedSampling(options)), scratch(context.sampling),
      processor(context.threads), end(seedEnd(sampling.direction)),
      rows(graph.compressedBy(processor, end)),
      seeds(readIds({nodes, "seeds", Numbers::Ids}, {graph.numNodes(end), "node", type},
                    graph.idBits())) {
  if (!sampling.excluded)
    return;
  IdArray edges = readIds({sampling.excluded, "excluded", Numbers::Ids}, {graph.numEdges(), "edge"},
                          graph.idBits());
  excluded.reserve(edges.count);
  rowsWithExcluded.reserve(edges.count);
  withIdType(edges.bits, [&]<typename Id>(Id) {
    for (Id edge : std::span(idsOf<Id>(edges), edges.count)) {
      excluded.insert(edge, 0);
      rowsWithExcluded.insert(idsOf<Id>(graph.nodes(end))[edge], 0);
    }
  });
}

namespace {

/// Draws from part of a row, by the task's weights and exclusions.
template <typename Id>
class Drawer {
public:
  /// With an `order`, segments are parts of that, and so are the choices.
  explicit Drawer(const Task &task, const Id *order = nullptr)
      : task(task), edgeIds(idsOf<Id>(task.rows.edgeIds)), order(order) {
    if (!task.sampling.weights)
      return;
    weights.emplace(task.sampling.weights, "weights", Numbers::Any);
    weights->requireOnePerEdge(task.graph);
  }

  bool excludesFrom(Row row) const {
    return task.sampling.exclude_first && task.rowsWithExcluded.contains(row.node);
  }

  void operator()(Choices<Id> &choices, Random &random, Row part, int64_t fanout) const {
    if (fanout == 0)
      return;
    if (!weights && !excludesFrom(part))
      return choices.drawUniformly(random, part, fanout);
    const double *loaded = load(choices.lane, part);
    auto *bounds = choices.lane.bounds.template reserve<uint32_t>(part.count);
    choices.drawByWeight(random, part, fanout, bounds, cumulate(loaded, part.count, bounds),
                         [=] { return loaded; });
  }

  const double *load(Lane &lane, Row part) const {
    auto *loaded = lane.weights.reserve<double>(part.count);
    auto edgeAt = [edgeIds = edgeIds, order = order, first = part.first](int64_t place) {
      return edgeIds[order ? order[first + place] : first + place];
    };
    if (weights)
      loadWeights(*weights, "weight of edge", part.count, edgeAt, loaded);
    else
      std::fill_n(loaded, part.count, 1);
    if (excludesFrom(part))
      for (int64_t place = 0; place < part.count; ++place)
        if (task.excluded.contains(edgeAt(place)))
          loaded[place] = 0;
    return loaded;
  }

private:
  const Task &task;
  const Id *edgeIds, *order;
  std::optional<Numbers> weights;
};

template <typename Id>
Sample sampleWithCumulative(Task &task, const Drawer<Id> &drawer) {
  const ew_cumulative_weights &cumulative = *task.sampling.cumulative;
  if (cumulative.rows != &task.rows)
    fail(EW_INVALID_ARGUMENT, "the cumulative weights were made for another graph or direction");
  const auto *bounds = cumulative.bounds.data<uint32_t>();
  const auto *numPositive = cumulative.numPositive.data<int64_t>();
  int64_t fanout = task.sampling.fanout;
  auto choose = [&](Choices<Id> &choices, Random &random, Row row) {
    if (drawer.excludesFrom(row))
      return drawer(choices, random, row, fanout);
    choices.drawByWeight(random, row, fanout, bounds + row.first, numPositive[row.node],
                         [&] { return drawer.load(choices.lane, row); });
  };
  // The searches meet most lines of a short row, and the first levels of a long one.
  auto prefetch = [&](Row row) {
    constexpr int64_t perLine = 16, mostLines = 32;
    __builtin_prefetch(numPositive + row.node);
    int64_t step = std::max(perLine, row.count / mostLines);
    for (int64_t place = row.count - 1; place > -perLine; place -= step)
      __builtin_prefetch(bounds + row.first + std::max<int64_t>(place, 0));
  };
  return sampleRuns<Id>(task, choose, prefetch);
}

void checkTypes(const Task &task, std::span<const int64_t> fanouts, const int64_t *offsets,
                const ew_tag_order *order) {
  std::ranges::for_each(fanouts, checkFanout);
  int64_t numTypes = std::ssize(fanouts);
  if (!offsets == !order)
    fail(EW_INVALID_ARGUMENT, "expected either type offsets or an order, got ",
         order ? "both" : "neither");
  if (order) {
    requireFits(*order, task);
    if (order->numTags != numTypes)
      fail(EW_INVALID_ARGUMENT, "expected a fanout for each of the ", order->numTags,
           " edge types, got ", numTypes);
    return;
  }
  if (offsets[0] != 0 || offsets[numTypes] != task.graph.numEdges())
    fail(EW_INVALID_ARGUMENT, "the type offsets must run from 0 to the number of edges, ",
         task.graph.numEdges(), ", got ", offsets[0], " to ", offsets[numTypes]);
  for (int64_t type = 0; type < numTypes; ++type)
    if (offsets[type + 1] < offsets[type])
      fail(EW_INVALID_ARGUMENT, "the type offsets must not decrease, got ", offsets[type + 1],
           " after ", offsets[type]);
}

} // namespace

Sample sampleNeighbors(Task &task) {
  return withIdType(task.graph.idBits(), [&]<typename Id>(Id) {
    Drawer<Id> drawer(task);
    int64_t fanout = task.sampling.fanout;
    if (task.sampling.cumulative)
      return sampleWithCumulative(task, drawer);
    if (task.sampling.weights || task.sampling.exclude_first)
      return sampleRuns<Id>(task, [&](Choices<Id> &choices, Random &random, Row row) {
        drawer(choices, random, row, fanout);
      });
    return sampleRuns<Id>(task, [=](Choices<Id> &choices, Random &random, Row row) {
      choices.drawUniformly(random, row, fanout);
    });
  });
}

Sample sampleByType(Task &task, std::span<const int64_t> fanouts, const int64_t *offsets,
                    const ew_tag_order *order) {
  checkTypes(task, fanouts, offsets, order);
  return withIdType(task.graph.idBits(), [&]<typename Id>(Id) {
    const Id *places = order ? idsOf<Id>(order->places) : nullptr;
    // Either ascends within a row, and so do the types.
    const Id *keys = idsOf<Id>(order ? order->tags : task.rows.edgeIds);
    Drawer<Id> drawer(task, places);
    return sampleRuns<Id>(task, [&](Choices<Id> &choices, Random &random, Row row) {
      int64_t before = choices.size();
      for (int64_t first = row.first, end = first + row.count; first < end;) {
        int64_t type = keys[first];
        if (offsets)
          type = std::upper_bound(offsets, offsets + fanouts.size(), type) - offsets - 1;
        int64_t nextKey = offsets ? offsets[type + 1] : type + 1;
        int64_t stop = std::lower_bound(keys + first, keys + end, nextKey) - keys;
        drawer(choices, random, {{first, stop - first}, row.node}, fanouts[type]);
        first = stop;
      }
      if (places)
        choices.translate(before, places);
    });
  });
}

} // namespace edgewise::runtime
