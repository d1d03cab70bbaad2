#include "Blocks.h"

#include "../Context.h"
#include "SampledEdges.h"

#include <algorithm>

namespace edgewise::runtime {
namespace {

/// Numbers one end of every edge.
void numberEnds(const ew_graph &graph, End end, Numbering &numbering, const IdSpan &to) {
  numbering.reserve(to.count);
  withIdType(to.bits, [&]<typename Id>(Id) {
    numbering.add(idsOf<Id>(graph.nodes(end)), to.count, idsOf<Id>(to));
  });
}

void requireNoneAdded(const Numbering &numbering, int64_t given, Range range, End end) {
  if (std::ssize(numbering.nodes()) > given)
    fail(EW_INVALID_ARGUMENT, "node ", numbering.nodes()[given], range.ofType(), " is an edge's ",
         nameOf(end), ", but is not among the block's ", nameOf(end), "s");
}

/// As a sample's are, so that no sort is needed.
Compressed compressIfInOrder(Processor &processor, const EdgeList &edges, int64_t numRows) {
  const IdArray &rows = edges.ends[Destination];
  return withIdType(rows.bits, [&]<typename Id>(Id) -> Compressed {
    std::span ids(idsOf<Id>(rows), rows.count);
    if (!std::ranges::is_sorted(ids))
      return {};
    Compressed format{processor.allocateWords(numRows + 1),
                      numRows + 1,
                      {edges.ends[Source], {}},
                      allocateIds(processor, rows.bits, rows.count)};
    numberIds(processor, format.edgeIds);
    auto *offsets = format.offsets.data<int64_t>();
    std::fill_n(offsets, numRows, 0);
    for (Id row : ids)
      ++offsets[row];
    processor.scanToTotal(offsets, numRows);
    return format;
  });
}

void copyNodes(std::span<const int64_t> nodes, void *to, int64_t bits) {
  withIdType(bits, [&]<typename Id>(Id) { std::ranges::copy(nodes, static_cast<Id *>(to)); });
}

class BlockMaker {
public:
  BlockMaker(ew_context &context, std::span<const ew_node_type> types,
             std::span<const ew_relation> relations)
      : context(context), processor(context.threads), types(types), relations(relations),
        drafts(relations.size()) {
    for (const ew_node_type &type : types)
      requireCountFits(64, type.num_nodes, "nodes");
    for (const ew_relation &relation : relations)
      check(relation);
  }

  Blocks make(bool listsSources) && {
    for (size_t type = 0; type < types.size(); ++type)
      numberDestinations(type);
    blocks.relations.resize(relations.size());
    for (size_t type = 0; type < types.size(); ++type)
      numberSources(type, listsSources);
    return std::move(blocks);
  }

private:
  void check(const ew_relation &relation) const {
    const ew_graph &graph = checkedGraph(relation.graph);
    if (relation.sampling)
      checkedSampling(relation.sampling);
    for (End end : {Source, Destination}) {
      int32_t type = end == Source ? relation.source_type : relation.destination_type;
      if (type < 0 || type >= std::ssize(types))
        fail(EW_INVALID_ARGUMENT, "node type ", type, " is out of range: there are ", types.size());
      if (graph.numNodes(end) != types[type].num_nodes)
        fail(EW_INVALID_ARGUMENT, "a graph has ", graph.numNodes(end), " ", nameOf(end),
             "s, but their type has ", types[type].num_nodes, " nodes");
    }
  }

  /// The type of that end of the relation's edges in the block, where they may be reversed.
  static size_t typeAt(const ew_relation &relation, End end) {
    bool reverses = relation.sampling && seedEnd(relation.sampling->direction) == Source;
    return (end == Source) != reverses ? relation.source_type : relation.destination_type;
  }
  Range rangeOf(size_t type) const { return {types[type].num_nodes, "node", types[type].name}; }

  /// Checks the destinations, and starts the drafts of the relations that keep all their edges.
  void numberDestinations(size_t type) {
    auto endsHere = [&](const ew_relation &relation) {
      return !relation.sampling && typeAt(relation, Destination) == type;
    };
    if (!types[type].sources && std::ranges::none_of(relations, endsHere))
      return; // They are checked as the first sources.
    Numbers given(types[type].destinations, "destinations", Numbers::Ids);
    Numbering destinations(context.sampling, rangeOf(type), given, nameOf(Destination));
    for (size_t index = 0; index < relations.size(); ++index) {
      if (!endsHere(relations[index]))
        continue;
      const ew_graph &graph = *relations[index].graph;
      EdgeList &edges = drafts[index].edges =
          allocateEdges(context.sampling.results, graph, graph.numEdges());
      edges.numOriginEdges = graph.numOriginEdges();
      processor.copy(edges.origins.data, graph.origins(processor).data, edges.origins.bytes());
      numberEnds(graph, Destination, destinations, edges.ends[Destination]);
      requireNoneAdded(destinations, given.length(), rangeOf(type), Destination);
      drafts[index].byDestination = compressIfInOrder(processor, edges, given.length());
    }
  }

  void numberSources(size_t type, bool listsSources) {
    const ew_node_type &nodes = types[type];
    Numbers given(nodes.sources ? nodes.sources : nodes.destinations,
                  nodes.sources ? "sources" : "destinations", Numbers::Ids);
    Numbering sources(context.sampling, rangeOf(type), given,
                      nameOf(nodes.sources ? Source : Destination));
    Vector<size_t> fromHere;
    for (size_t index = 0; index < relations.size(); ++index) {
      const ew_relation &relation = relations[index];
      if (typeAt(relation, Source) != type)
        continue;
      fromHere.push_back(index);
      const ew_node_type &seeds = types[typeAt(relation, Destination)];
      if (relation.sampling) {
        Task task(context, relation.graph, seeds.destinations, relation.sampling, seeds.name);
        drafts[index] = draftSample(task, sources);
      } else {
        numberEnds(*relation.graph, Source, sources, drafts[index].edges.ends[Source]);
      }
      drafts[index].edges.numNodes[Destination] = seeds.destinations->shape[0];
    }
    if (nodes.has_all_sources)
      requireNoneAdded(sources, given.length(), rangeOf(type), Source);
    finish(fromHere, sources.nodes());
    if (!listsSources)
      return;
    int64_t count = std::ssize(sources.nodes());
    int64_t bits = std::max<int64_t>(nodes.destinations->dtype.bits, bitsFor(nodes.num_nodes));
    blocks.sources.push_back(allocateTensor(processor, integerType(bits), {&count, 1}));
    copyNodes(sources.nodes(), blocks.sources.back()->dl_tensor.data, bits);
  }

  /// Relations with ids of one width share the list of their sources.
  void finish(std::span<const size_t> indices, std::span<const int64_t> sources) {
    Map<int64_t, std::shared_ptr<IdArray>> lists;
    for (size_t index : indices) {
      auto &[edges, format] = drafts[index];
      int64_t bits = edges.origins.bits;
      std::shared_ptr<IdArray> &list = lists[bits];
      if (!list) {
        list = makeShared<IdArray>(allocateIds(processor, bits, std::ssize(sources)));
        copyNodes(sources, list->data, bits);
      }
      edges.numNodes[Source] = list->count;
      edges.sourceOrigins = {*list, Buffer(list->data, list->bytes(), list)};
      blocks.relations[index] =
          format.numOffsets ? std::make_unique<ew_graph>(std::move(edges), std::move(format))
                            : std::make_unique<ew_graph>(std::move(edges));
    }
  }

  ew_context &context;
  CpuProcessor processor;
  std::span<const ew_node_type> types;
  std::span<const ew_relation> relations;
  Vector<Draft> drafts;
  Blocks blocks;
};

} // namespace

Blocks makeBlocks(ew_context &context, std::span<const ew_node_type> types,
                  std::span<const ew_relation> relations, bool listsSources) {
  return BlockMaker(context, types, relations).make(listsSources);
}

OwnedGraph sampleBlock(ew_context &context, const ew_graph *graph, const DLTensor *seeds,
                       const ew_sampling *sampling) {
  int64_t numNodes = checkedGraph(graph).numNodes(Source);
  if (numNodes != graph->numNodes(Destination))
    fail(EW_INVALID_ARGUMENT, "a block's seeds are sources too, so the graph needs as many ",
         "sources as destinations, got ", numNodes, " and ", graph->numNodes(Destination));
  ew_node_type type{nullptr, numNodes, seeds, nullptr, false};
  ew_relation relation{graph, 0, 0, &checkedSampling(sampling)};
  return std::move(makeBlocks(context, {&type, 1}, {&relation, 1}, false).relations[0]);
}

} // namespace edgewise::runtime
