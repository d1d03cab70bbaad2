// Graphs, samplers and blocks.
#include "Arguments.h"
#include "edgewise/sampling.h"

#include <algorithm>

namespace edgewise::fuzz {

static int64_t idAt(const DLTensor &ids, int64_t index) {
  return ids.dtype.bits == 32 ? static_cast<int32_t *>(ids.data)[index]
                              : static_cast<int64_t *>(ids.data)[index];
}

void checkGraph(ew_graph *graph) {
  int64_t edges = ew_graph_num_edges(graph);
  int64_t counts[] = {ew_graph_num_sources(graph), ew_graph_num_destinations(graph)};
  DLTensor ends[2], origins, offsets, neighbors, edgeIds;
  require(succeeds(ew_graph_ids(graph, EW_IDS_SOURCES, &ends[0])) &&
              succeeds(ew_graph_ids(graph, EW_IDS_DESTINATIONS, &ends[1])),
          "a graph has its ends");
  for (ew_ids which : {EW_IDS_EDGE_ORIGINS, EW_IDS_NODE_ORIGINS})
    if (succeeds(ew_graph_ids(graph, which, &origins)))
      bytesOf(origins);
  for (int end : {0, 1}) {
    for (int64_t edge = 0; edge < edges; ++edge)
      require(idAt(ends[end], edge) >= 0 && idAt(ends[end], edge) < counts[end],
              "ids are in range");
    if (!succeeds(ew_graph_compress(graph, end ? EW_FORMAT_CSC : EW_FORMAT_CSR, &offsets,
                                    &neighbors, &edgeIds)))
      continue;
    require(idAt(offsets, 0) == 0 && idAt(offsets, counts[end]) == edges, "offsets span the edges");
    for (int64_t row = 0; row < counts[end]; ++row)
      for (int64_t place = idAt(offsets, row); place < idAt(offsets, row + 1); ++place) {
        int64_t edge = idAt(edgeIds, place);
        require(idAt(ends[end], edge) == row && idAt(ends[1 - end], edge) == idAt(neighbors, place),
                "a compressed format holds the graph's edges");
      }
  }
  ew_graph_release(graph);
}

static const DLTensor *weightsFor(Arguments &in, int64_t count) {
  DLDataType dtype = in.dtype();
  std::vector<int64_t> weights(count);
  for (int64_t index = 0, step = in.below(5); index < count; ++index)
    weights[index] = (1 + index * step) % 4;
  return in.vector(dtype, weights);
}

static ew_sampling *samplingFor(Arguments &in, const ew_graph *graph) {
  int64_t edges = ew_graph_num_edges(graph);
  ew_sampling sampling{.size = in.rarely() ? size_t(in.below(sizeof sampling)) : sizeof sampling,
                       .direction = in.enumerator<ew_direction>(2),
                       .replace = in.flip(),
                       .fanout = in.usually(in.oneOf<int64_t>({2, -1, 0, 1, 5, 40, 100})),
                       .weights = in.flip() ? weightsFor(in, edges) : nullptr,
                       .cumulative = nullptr,
                       .excluded =
                           in.below(4) == 3 ? in.ids(in.idType(), in.below(9), edges) : nullptr,
                       .exclude_first = in.below(4) == 3,
                       .seed = uint64_t(in.usually(in.below(4))),
                       .stream = uint64_t(in.usually(0))};
  ew_cumulative_weights *cumulative = nullptr;
  if (in.below(4) == 3 && succeeds(ew_cumulative_weights_create(
                              in.anyContext(), in.rarely() ? in.graph(in.idType()) : graph,
                              sampling.direction, sampling.weights, in.orNull(&cumulative))))
    sampling.cumulative = in.own(cumulative, ew_cumulative_weights_release);
  return in.orNull(in.keep(std::vector{sampling}));
}

static const ew_tag_order *orderFor(Arguments &in, const ew_graph *graph, int64_t numTags) {
  const ew_graph *sorted = in.rarely() ? in.graph(in.idType()) : graph;
  ew_tag_order *order = nullptr;
  succeeds(ew_sort_by_tag(in.anyContext(), sorted, in.enumerator<ew_direction>(2),
                          in.orNull(in.ids(in.idType(), ew_graph_num_edges(sorted), numTags)),
                          in.usually(numTags), in.orNull(&order)));
  if (DLManagedTensorVersioned *edges = nullptr; succeeds(ew_tag_order_edges(order, &edges)))
    take(edges);
  return in.own(order, ew_tag_order_release);
}

static ew_status sampleByType(Arguments &in, const ew_graph *graph, const DLTensor *seeds,
                              ew_graph **out) {
  int64_t types = in.below(4), edges = ew_graph_num_edges(graph);
  Shape fanouts(types), offsets(types + 1);
  for (int64_t type = 0; type < types; ++type) {
    fanouts[type] = in.usually(in.below(5) - 1);
    offsets[type + 1] = in.usually(edges * (type + 1) / types);
  }
  bool isSorted = in.flip();
  return ew_sample_etype_neighbors(
      in.anyContext(), graph, seeds, samplingFor(in, graph), in.orNull(in.keep(fanouts)),
      types - in.rarely(), isSorted != in.rarely() ? in.keep(offsets) : nullptr,
      isSorted ? nullptr : orderFor(in, graph, types + in.rarely()), out);
}

static ew_status sampleByTag(Arguments &in, const ew_graph *graph, const DLTensor *seeds,
                             ew_graph **out) {
  int64_t tags = in.below(4);
  const ew_tag_order *order = orderFor(in, graph, tags);
  DLManagedTensorVersioned *made = nullptr;
  const DLTensor *offsets = nullptr;
  if (succeeds(ew_tag_order_offsets(order, &made))) {
    const DLTensor &right = made->dl_tensor;
    int64_t count = right.shape[0] * right.shape[1], next = 0, changed = in.below(count);
    offsets = in.tensor(right.dtype, {right.shape[0], right.shape[1]}, [&] {
      int64_t offset = next < count ? idAt(right, next) : 0;
      return next++ == changed ? in.usually(offset) : offset;
    });
    take(made);
  }
  return ew_sample_neighbors_biased(in.anyContext(), graph, seeds, samplingFor(in, graph), order,
                                    offsets, in.orNull(weightsFor(in, tags)), out);
}

static void makeBlocks(Arguments &in, const ew_graph *graph) {
  int64_t counts[] = {ew_graph_num_sources(graph), ew_graph_num_destinations(graph)};
  std::vector<ew_node_type> types(1 + in.flip());
  for (size_t index = 0; index < types.size(); ++index) {
    auto someNodes = [&] {
      return in.ids(in.idType(), in.below(std::min<int64_t>(counts[index], 12) + 1), counts[index]);
    };
    types[index] = {in.orNull("type"), in.usually(counts[index]), in.orNull(someNodes()),
                    in.flip() ? someNodes() : nullptr, in.below(4) == 3};
  }
  std::vector<ew_relation> relations(in.below(3));
  for (ew_relation &relation : relations) {
    const ew_graph *own = in.below(4) == 3 ? in.graph(in.idType()) : graph;
    relation = {own, int32_t(in.usually(0)), int32_t(in.usually(std::ssize(types) - 1)),
                in.flip() ? nullptr : samplingFor(in, own)};
  }
  std::vector<ew_graph *> blocks(relations.size());
  std::vector<DLManagedTensorVersioned *> sources(types.size());
  if (!succeeds(ew_to_block(in.anyContext(), in.orNull(types.data()), types.size(),
                            in.orNull(relations.data()), relations.size(), in.orNull(blocks.data()),
                            in.orNull(sources.data()))))
    return;
  std::ranges::for_each(blocks, checkGraph);
  for (DLManagedTensorVersioned *ids : sources)
    take(ids);
}

static ew_status deriveGraph(Arguments &in, const ew_graph *graph, ew_graph **out) {
  const DLTensor *seeds = in.orNull(
      in.ids(in.idType(), in.rarely() ? 2000 : in.below(8), ew_graph_num_destinations(graph)));
  switch (in.below(6)) {
  case 0:
    return ew_sample_neighbors(in.anyContext(), graph, seeds, samplingFor(in, graph), out);
  case 1:
    return ew_sample_block(in.anyContext(), graph, seeds, samplingFor(in, graph), out);
  case 2:
    return ew_select_topk(in.anyContext(), graph, seeds, samplingFor(in, graph), in.flip(), out);
  case 3:
    return sampleByType(in, graph, seeds, out);
  case 4:
    return sampleByTag(in, graph, seeds, out);
  default:
    return ew_graph_copy(in.anyContext(), graph, {in.rarely() ? kDLCUDA : kDLCPU, 0}, out);
  }
}

void callSampling(Arguments &in) {
  const ew_graph *graph = in.graph(in.idType());
  DLTensor view;
  succeeds(ew_graph_ids(graph, in.enumerator<ew_ids>(4), in.orNull(&view)));
  if (in.flip())
    succeeds(ew_graph_compress(graph, in.enumerator<ew_format>(2), nullptr, &view, nullptr));
  if (in.below(4) == 3)
    return makeBlocks(in, graph);
  // A sample is a graph too, with origins and perhaps a format of its own.
  ew_graph *sample = nullptr, *second = nullptr;
  if (!succeeds(deriveGraph(in, graph, in.orNull(&sample))))
    return require(!sample, "a failure leaves the outputs alone");
  if (ew_graph_num_edges(sample) < 10'000 && in.flip() &&
      succeeds(deriveGraph(in, sample, &second)))
    checkGraph(second);
  checkGraph(sample);
}

} // namespace edgewise::fuzz
