#include "Sampling.h"

#include "Call.h"
#include "Input.h"
#include "edgewise/sampling.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <deque>

using namespace nanobind::literals;
using namespace edgewise::sampling;

namespace edgewise::python {
namespace {

using MaybeArray = std::optional<nb::object>;
/// The members of `Options`, with whether the seeds are sources in place of the direction.
using Draw = std::tuple<int64_t, bool, bool, MaybeArray, std::optional<const CumulativeWeights *>,
                        MaybeArray, bool, uint64_t, uint64_t>;
/// The members of `ew_node_type` and of `ew_relation`.
using NodeType = std::tuple<std::optional<std::string>, int64_t, nb::object, MaybeArray, bool>;
using Relation = std::tuple<const PythonGraph *, int32_t, int32_t, std::optional<Draw>>;

constexpr Placement onCpu{cpuDevice, Framework::PyTorch};

ew_direction directionOf(bool outward) { return outward ? EW_OUT_EDGES : EW_IN_EDGES; }

/// The arrays and options of one call, which stay valid without the GIL.
class Operands {
public:
  const DLTensor &bind(nb::handle array, const char *name) {
    Input &input = inputs.emplace_back();
    input.prepareFor(input.requireArray(array, name));
    return input.tensor();
  }

  const Options &bind(const Draw &draw) {
    const auto &[fanout, outward, replace, weights, cumulative, excluded, excludeFirst, seed,
                 stream] = draw;
    auto bindIfGiven = [&](const MaybeArray &array, const char *name) {
      return array ? std::optional(bind(*array, name)) : std::nullopt;
    };
    return options.emplace_back(
        Options{fanout, directionOf(outward), replace, bindIfGiven(weights, "weights"),
                cumulative.value_or(nullptr), bindIfGiven(excluded, "excluded"), excludeFirst, seed,
                stream});
  }

  ew_node_type bind(const NodeType &type) {
    const auto &[name, numNodes, destinations, sources, hasAllSources] = type;
    return {name ? name->c_str() : nullptr, numNodes, &bind(destinations, "destinations"),
            sources ? &bind(*sources, "sources") : nullptr, hasAllSources};
  }

  ew_relation bind(const Relation &relation) {
    const auto &[graph, sourceType, destinationType, draw] = relation;
    return {graph ? graph->graph->get() : nullptr, sourceType, destinationType,
            draw ? &samplings.emplace_back(bind(*draw)) : nullptr};
  }

  template <typename Item>
  auto bindEach(const std::vector<Item> &items) {
    std::vector<decltype(bind(items[0]))> bound;
    bound.reserve(items.size());
    for (const Item &item : items)
      bound.push_back(bind(item));
    return bound;
  }

private:
  std::deque<Input> inputs;
  std::deque<Options> options;
  std::deque<ew_sampling> samplings;
};

/// `work(context)`, without the GIL.
template <typename Work>
auto withoutGil(Work work) {
  std::optional<std::invoke_result_t<Work, Context &>> result;
  runInContext(onCpu, [&](Context &context) { result = work(context); });
  return std::move(*result);
}

/// Calls one of the samplers of sampling.hpp.
template <typename Sampler>
PythonGraph sample(const PythonGraph &graph, nb::handle seeds, const Draw &draw, Sampler sampler) {
  Operands operands;
  const DLTensor &nodes = operands.bind(seeds, "seeds");
  const Options &options = operands.bind(draw);
  return {
      withoutGil([&](Context &context) { return sampler(context, *graph.graph, nodes, options); }),
      graph.framework};
}

template <typename Types>
PythonGraph sampleByType(const PythonGraph &graph, nb::handle seeds, const Draw &draw,
                         const std::vector<int64_t> &fanouts, const Types &types) {
  return sample(graph, seeds, draw,
                [&](auto &...given) { return byType(given..., fanouts, types); });
}

PythonGraph sampleBiased(const PythonGraph &graph, nb::handle seeds, const Draw &draw,
                         const TagOrder &order, nb::handle tagOffsets, nb::handle bias) {
  Operands operands;
  const DLTensor &offsets = operands.bind(tagOffsets, "tag offsets");
  const DLTensor &biases = operands.bind(bias, "bias");
  return sample(graph, seeds, draw,
                [&](auto &...given) { return biased(given..., order, offsets, biases); });
}

/// All hops run in one call, since a background thread may wait long to get the GIL back.
nb::list makeBlocks(const std::vector<NodeType> &nodes,
                    const std::vector<std::vector<Relation>> &hops,
                    std::optional<int32_t> threads) {
  Operands operands;
  std::vector<ew_node_type> types = operands.bindEach(nodes);
  std::vector<std::vector<ew_relation>> relations;
  relations.reserve(hops.size());
  for (const std::vector<Relation> &hop : hops)
    relations.push_back(operands.bindEach(hop));
  std::vector<Block> blocks;
  runInContext(onCpu, [&](Context &context) {
    if (threads)
      context.setThreads(*threads);
    for (const std::vector<ew_relation> &hop : relations) {
      const Block &block = blocks.emplace_back(toBlock(context, types, hop));
      for (size_t type = 0; type < types.size(); ++type)
        types[type].destinations = &static_cast<const DLTensor &>(block.sources[type]);
    }
  });
  nb::list made;
  for (Block &block : blocks) {
    nb::list graphs, sources;
    for (Graph &graph : block.relations)
      graphs.append(PythonGraph(std::move(graph), onCpu.framework));
    for (Tensor &list : block.sources)
      sources.append(toPython(std::move(list), onCpu.framework));
    made.append(nb::make_tuple(graphs, sources));
  }
  return made;
}

/// An array over the graph's own memory, which it keeps alive.
nb::object share(const PythonGraph &graph, const DLTensor &array) {
  struct Shared : DLManagedTensorVersioned {
    std::shared_ptr<const Graph> owner;
  };
  auto *shared = new Shared{
      {.version = {DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION},
       .manager_ctx = nullptr,
       .deleter = [](DLManagedTensorVersioned *self) { delete static_cast<Shared *>(self); },
       .flags = 0,
       .dl_tensor = array},
      graph.graph};
  return toPython(Tensor(shared), graph.framework);
}

nb::object graphIds(const PythonGraph &graph, const std::string &name) {
  for (auto [known, which] : {std::pair{"src", EW_IDS_SOURCES},
                              {"dst", EW_IDS_DESTINATIONS},
                              {"origin", EW_IDS_EDGE_ORIGINS}})
    if (name == known)
      return share(graph, ids(*graph.graph, which));
  throw Error(EW_INVALID_ARGUMENT, "expected 'src', 'dst' or 'origin', got '" + name + "'");
}

void definePrepared(nb::module_ &scope) {
  nb::class_<CumulativeWeights>(scope, "CumulativeWeights", "As ew_cumulative_weights.")
      .def(
          "__init__",
          [](CumulativeWeights *self, const PythonGraph &graph, bool outward, nb::handle weights) {
            Operands operands;
            const DLTensor &tensor = operands.bind(weights, "weights");
            new (self) CumulativeWeights(withoutGil([&](Context &context) {
              return CumulativeWeights(context, *graph.graph, directionOf(outward), tensor);
            }));
          },
          "graph"_a, "outward"_a, "weights"_a, nb::keep_alive<1, 2>());
  nb::class_<TagOrder>(scope, "TagOrder", "As ew_tag_order.")
      .def(
          "__init__",
          [](TagOrder *self, const PythonGraph &graph, bool outward, nb::handle tags,
             int64_t numTags) {
            Operands operands;
            const DLTensor &tensor = operands.bind(tags, "tags");
            new (self) TagOrder(withoutGil([&](Context &context) {
              return TagOrder(context, *graph.graph, directionOf(outward), tensor, numTags);
            }));
          },
          "graph"_a, "outward"_a, "tags"_a, "num_tags"_a, nb::keep_alive<1, 2>())
      .def("edges", [](const TagOrder &self) { return toPython(self.edges(), onCpu.framework); })
      .def("offsets",
           [](const TagOrder &self) { return toPython(self.offsets(), onCpu.framework); });
}

} // namespace

void defineSampling(nb::module_ &scope) {
  definePrepared(scope);
  scope.def(
      "sample_neighbors",
      [](const PythonGraph &graph, nb::handle seeds, const Draw &draw) {
        return sample(graph, seeds, draw, neighbors);
      },
      "graph"_a, "seeds"_a, "draw"_a);
  scope.def(
      "select_topk",
      [](const PythonGraph &graph, nb::handle seeds, const Draw &draw, bool ascending) {
        return sample(graph, seeds, draw,
                      [=](auto &...given) { return topK(given..., ascending); });
      },
      "graph"_a, "seeds"_a, "draw"_a, "ascending"_a);
  scope.def("sample_by_type", sampleByType<TagOrder>, "graph"_a, "seeds"_a, "draw"_a, "fanouts"_a,
            "types"_a);
  scope.def("sample_by_type", sampleByType<std::vector<int64_t>>, "graph"_a, "seeds"_a, "draw"_a,
            "fanouts"_a, "types"_a);
  scope.def("sample_biased", sampleBiased, "graph"_a, "seeds"_a, "draw"_a, "order"_a,
            "tag_offsets"_a, "bias"_a);
  scope.def("make_blocks", makeBlocks, "types"_a, "hops"_a, "threads"_a = nb::none(),
            "Each hop's graphs and sources, as ew_to_block gives. Those are the next hop's seeds.");
  scope.def("graph_ids", graphIds, "graph"_a, "which"_a,
            "Each edge's 'src', 'dst' or 'origin', in the graph's memory: do not change it.");
  scope.def(
      "csc_offsets",
      [](const PythonGraph &graph) {
        return share(graph, graph.graph->compress(EW_FORMAT_CSC).offsets);
      },
      "graph"_a, "In the graph's memory: do not change it.");
}

} // namespace edgewise::python
