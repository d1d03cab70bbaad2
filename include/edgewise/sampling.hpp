// C++20 wrappers of sampling.h, in the manner of edgewise.hpp.
#ifndef EDGEWISE_SAMPLING_HPP
#define EDGEWISE_SAMPLING_HPP

#include "edgewise/edgewise.hpp"
#include "edgewise/sampling.h"

#include <optional>

namespace edgewise::detail {
/// What a function of the C API writes to its last parameter.
template <typename Made, typename Function, typename... Arguments>
Made *made(Function function, Arguments... arguments) {
  Made *out = nullptr;
  check(function(arguments..., &out));
  return out;
}
} // namespace edgewise::detail

namespace edgewise::sampling {

/// The graph must outlive it.
class CumulativeWeights {
public:
  CumulativeWeights(Context &context, const Graph &graph, ew_direction direction,
                    const DLTensor &weights)
      : handle(detail::made<ew_cumulative_weights>(ew_cumulative_weights_create, context.get(),
                                                   graph.get(), direction, &weights)) {}
  const ew_cumulative_weights *get() const { return handle.get(); }

private:
  detail::Handle<ew_cumulative_weights, ew_cumulative_weights_release> handle;
};

/// The graph must outlive it.
class TagOrder {
public:
  TagOrder(Context &context, const Graph &graph, ew_direction direction, const DLTensor &tags,
           int64_t numTags)
      : handle(detail::made<ew_tag_order>(ew_sort_by_tag, context.get(), graph.get(), direction,
                                          &tags, numTags)) {}

  Tensor edges() const {
    return Tensor(detail::made<DLManagedTensorVersioned>(ew_tag_order_edges, get()));
  }
  Tensor offsets() const {
    return Tensor(detail::made<DLManagedTensorVersioned>(ew_tag_order_offsets, get()));
  }
  const ew_tag_order *get() const { return handle.get(); }

private:
  detail::Handle<ew_tag_order, ew_tag_order_release> handle;
};

/// As `ew_sampling`. It only refers to its tensors.
struct Options {
  int64_t fanout = -1;
  ew_direction direction = EW_IN_EDGES;
  bool replace = false;
  std::optional<DLTensor> weights = {};
  const CumulativeWeights *cumulative = nullptr;
  std::optional<DLTensor> excluded = {};
  bool excludeFirst = false;
  uint64_t seed = 0, stream = 0;

  /// Points into these options.
  operator ew_sampling() const {
    return {.size = sizeof(ew_sampling),
            .direction = direction,
            .replace = replace,
            .fanout = fanout,
            .weights = weights ? &*weights : nullptr,
            .cumulative = cumulative ? cumulative->get() : nullptr,
            .excluded = excluded ? &*excluded : nullptr,
            .exclude_first = excludeFirst,
            .seed = seed,
            .stream = stream};
  }
};

} // namespace edgewise::sampling

namespace edgewise::detail {
template <typename Function, typename... Arguments>
Graph sample(Function function, Context &context, const Graph &graph, const DLTensor &seeds,
             const ew_sampling &sampling, Arguments... arguments) {
  return Graph(
      made<ew_graph>(function, context.get(), graph.get(), &seeds, &sampling, arguments...));
}
} // namespace edgewise::detail

namespace edgewise::sampling {

inline Graph neighbors(Context &context, const Graph &graph, const DLTensor &seeds,
                       const Options &options) {
  return detail::sample(ew_sample_neighbors, context, graph, seeds, options);
}

inline Graph block(Context &context, const Graph &graph, const DLTensor &seeds,
                   const Options &options) {
  return detail::sample(ew_sample_block, context, graph, seeds, options);
}

inline Graph topK(Context &context, const Graph &graph, const DLTensor &seeds,
                  const Options &options, bool ascending = false) {
  return detail::sample(ew_select_topk, context, graph, seeds, options, ascending);
}

inline Graph byType(Context &context, const Graph &graph, const DLTensor &seeds,
                    const Options &options, std::span<const int64_t> fanouts,
                    std::span<const int64_t> typeOffsets) {
  if (typeOffsets.size() != fanouts.size() + 1)
    throw Error(EW_INVALID_ARGUMENT, "expected " + std::to_string(fanouts.size() + 1) +
                                         " type offsets, one more than the fanouts, got " +
                                         std::to_string(typeOffsets.size()));
  return detail::sample(ew_sample_etype_neighbors, context, graph, seeds, options, fanouts.data(),
                        std::ssize(fanouts), typeOffsets.data(), nullptr);
}

inline Graph byType(Context &context, const Graph &graph, const DLTensor &seeds,
                    const Options &options, std::span<const int64_t> fanouts,
                    const TagOrder &types) {
  return detail::sample(ew_sample_etype_neighbors, context, graph, seeds, options, fanouts.data(),
                        std::ssize(fanouts), nullptr, types.get());
}

inline Graph biased(Context &context, const Graph &graph, const DLTensor &seeds,
                    const Options &options, const TagOrder &order, const DLTensor &tagOffsets,
                    const DLTensor &bias) {
  return detail::sample(ew_sample_neighbors_biased, context, graph, seeds, options, order.get(),
                        &tagOffsets, &bias);
}

struct Block {
  std::vector<Graph> relations;
  /// For each type of node.
  std::vector<Tensor> sources;
};

inline Block toBlock(Context &context, std::span<const ew_node_type> types,
                     std::span<const ew_relation> relations) {
  std::vector<ew_graph *> graphs(relations.size());
  std::vector<DLManagedTensorVersioned *> sources(types.size());
  Block made;
  made.relations.reserve(graphs.size()); // Nothing may throw once the results exist.
  made.sources.reserve(sources.size());
  check(ew_to_block(context.get(), types.data(), types.size(), relations.data(), relations.size(),
                    graphs.data(), sources.data()));
  for (ew_graph *graph : graphs)
    made.relations.emplace_back(graph);
  for (DLManagedTensorVersioned *list : sources)
    made.sources.emplace_back(list);
  return made;
}

/// A read-only view that lasts as long as the graph.
inline DLTensor ids(const Graph &graph, ew_ids which) {
  DLTensor found;
  check(ew_graph_ids(graph.get(), which, &found));
  return found;
}

} // namespace edgewise::sampling

#endif
