#include "../Context.h"
#include "../Transfer.h"
#include "Blocks.h"
#include "SampledEdges.h"
#include "Weights.h"

using namespace edgewise::runtime;

/// Calls `body` with the context, which it claims, or else with one of its own.
template <typename Body>
static ew_status inContext(ew_context *given, Body body) {
  return toStatus([&] {
    if (!given) {
      ew_context own;
      return body(own);
    }
    if (given->inCall.exchange(true, std::memory_order_acquire))
      fail(EW_INVALID_ARGUMENT, "the context is already running a call; use one context for each");
    auto leave = [](ew_context *context) { context->inCall = false; };
    std::unique_ptr<ew_context, decltype(leave)> claimed(given);
    body(*claimed);
  });
}

template <typename Sampler>
static ew_status sampleFrontier(ew_context *given, const ew_graph *graph, const DLTensor *seeds,
                                const ew_sampling *sampling, ew_graph **out, Sampler sampler) {
  return inContext(given, [&](ew_context &context) {
    requireNonNull(out, "out");
    Task task(context, graph, seeds, sampling);
    *out = makeFrontier(task, sampler(task)).release();
  });
}

ew_status ew_cumulative_weights_create(ew_context *context, const ew_graph *graph,
                                       ew_direction direction, const DLTensor *weights,
                                       ew_cumulative_weights **out) {
  return toStatus([&] {
    requireNonNull(out, "out");
    CpuProcessor processor(threadsOf(context));
    *out = new ew_cumulative_weights(cumulateAll(processor, checkedGraph(graph), seedEnd(direction),
                                                 {weights, "weights", Numbers::Any}));
  });
}

void ew_cumulative_weights_release(ew_cumulative_weights *cumulative) { delete cumulative; }

ew_status ew_sample_neighbors(ew_context *context, const ew_graph *graph, const DLTensor *seeds,
                              const ew_sampling *sampling, ew_graph **out) {
  return sampleFrontier(context, graph, seeds, sampling, out, sampleNeighbors);
}

ew_status ew_select_topk(ew_context *context, const ew_graph *graph, const DLTensor *seeds,
                         const ew_sampling *sampling, int32_t ascending, ew_graph **out) {
  return sampleFrontier(context, graph, seeds, sampling, out,
                        [&](Task &task) { return selectTop(task, ascending != 0); });
}

ew_status ew_sample_etype_neighbors(ew_context *context, const ew_graph *graph,
                                    const DLTensor *seeds, const ew_sampling *sampling,
                                    const int64_t *fanouts, int64_t numTypes,
                                    const int64_t *typeOffsets, const ew_tag_order *order,
                                    ew_graph **out) {
  return sampleFrontier(context, graph, seeds, sampling, out, [&](Task &task) {
    requireCountFits(64, numTypes, "edge types");
    if (numTypes > 0)
      requireNonNull(fanouts, "fanouts");
    return sampleByType(task, {fanouts, size_t(numTypes)}, typeOffsets, order);
  });
}

ew_status ew_sample_neighbors_biased(ew_context *context, const ew_graph *graph,
                                     const DLTensor *seeds, const ew_sampling *sampling,
                                     const ew_tag_order *order, const DLTensor *tagOffsets,
                                     const DLTensor *bias, ew_graph **out) {
  return sampleFrontier(context, graph, seeds, sampling, out, [&](Task &task) {
    requireNonNull(order, "order");
    return sampleByBias(task, *order, {tagOffsets, "tag offsets", Numbers::Ids, 2},
                        {bias, "bias", Numbers::Any});
  });
}

ew_status ew_sort_by_tag(ew_context *context, const ew_graph *graph, ew_direction direction,
                         const DLTensor *tags, int64_t numTags, ew_tag_order **out) {
  return toStatus([&] {
    requireNonNull(out, "out");
    CpuProcessor processor(threadsOf(context));
    *out = new ew_tag_order(sortByTag(processor, checkedGraph(graph), seedEnd(direction),
                                      {tags, "tags", Numbers::Ids}, numTags));
  });
}

static ew_status readOrder(const ew_tag_order *order, DLManagedTensorVersioned **out,
                           OwnedTensor (*read)(const ew_tag_order &)) {
  return toStatus([&] {
    requireNonNull(order, "order");
    requireNonNull(out, "out");
    *out = read(*order).release();
  });
}

ew_status ew_tag_order_edges(const ew_tag_order *order, DLManagedTensorVersioned **out) {
  return readOrder(order, out, edgesOf);
}

ew_status ew_tag_order_offsets(const ew_tag_order *order, DLManagedTensorVersioned **out) {
  return readOrder(order, out, offsetsOf);
}

void ew_tag_order_release(ew_tag_order *order) { delete order; }

ew_status ew_sample_block(ew_context *given, const ew_graph *graph, const DLTensor *seeds,
                          const ew_sampling *sampling, ew_graph **out) {
  return inContext(given, [&](ew_context &context) {
    requireNonNull(out, "out");
    *out = sampleBlock(context, graph, seeds, sampling).release();
  });
}

ew_status ew_to_block(ew_context *given, const ew_node_type *types, size_t numTypes,
                      const ew_relation *relations, size_t numRelations, ew_graph **blocks,
                      DLManagedTensorVersioned **sources) {
  return inContext(given, [&](ew_context &context) {
    requireNonNull(types, "types");
    requireNonNull(sources, "sources");
    if (numRelations > 0) {
      requireNonNull(relations, "relations");
      requireNonNull(blocks, "blocks");
    }
    Blocks made = makeBlocks(context, {types, numTypes}, {relations, numRelations}, true);
    for (OwnedGraph &block : made.relations)
      *blocks++ = block.release();
    for (OwnedTensor &list : made.sources)
      *sources++ = list.release();
  });
}

static const IdArray &findIds(const ew_graph &graph, ew_ids which) {
  switch (which) {
  case EW_IDS_SOURCES:
    return graph.nodes(Source);
  case EW_IDS_DESTINATIONS:
    return graph.nodes(Destination);
  case EW_IDS_EDGE_ORIGINS:
    return graph.origins(cpu());
  case EW_IDS_NODE_ORIGINS:
    return graph.sourceOrigins(cpu());
  }
  fail(EW_INVALID_ARGUMENT, "expected one of ew_ids, got ", int(which));
}

ew_status ew_graph_ids(const ew_graph *graph, ew_ids which, DLTensor *out) {
  return toStatus([&] {
    requireNonNull(out, "out");
    const IdArray &ids = findIds(checkedGraph(graph), which);
    *out = viewVector(ids.data, cpuDevice, ids.bits, ids.count);
  });
}
