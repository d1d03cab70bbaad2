// Rows that are sorted by tag, and sampling with a bias for each tag.
#include "Runs.h"

namespace edgewise::runtime {

ew_tag_order sortByTag(Processor &processor, const ew_graph &graph, End end, const Numbers &tags,
                       int64_t numTags) {
  tags.requireOnePerEdge(graph);
  int64_t bits = graph.idBits();
  requireCountFits(bits, numTags, "tags");
  const Compressed &rows = graph.compressedBy(processor, end);
  IdArray tagAt = gatherIds(processor, readIds(tags, {numTags, "tag"}, bits), rows.edgeIds);
  IdArray byTag = processor.sortPairs(tagAt, numTags, {nullptr, bits, tagAt.count}).values;
  IdArray nodes = gatherIds(processor, graph.nodes(end), gatherIds(processor, rows.edgeIds, byTag));
  IdArray places = processor.sortPairs(nodes, graph.numNodes(end), byTag).values;
  IdArray sortedTags = gatherIds(processor, tagAt, places);
  return {&rows, numTags, std::move(places), std::move(sortedTags)};
}

OwnedTensor edgesOf(const ew_tag_order &order) {
  IdArray edges = gatherIds(cpu(), order.rows->edgeIds, order.places);
  OwnedTensor tensor = allocateTensor(cpu(), integerType(edges.bits), {&edges.count, 1});
  cpu().copy(tensor->dl_tensor.data, edges.data, edges.bytes());
  return tensor;
}

OwnedTensor offsetsOf(const ew_tag_order &order) {
  std::array shape{order.rows->numOffsets - 1, addSizes(order.numTags, 1)};
  OwnedTensor tensor = allocateTensor(cpu(), integerType(order.tags.bits), shape);
  const auto *offsets = order.rows->offsets.data<int64_t>();
  withIdType(order.tags.bits, [&]<typename Id>(Id) {
    Id *next = static_cast<Id *>(tensor->dl_tensor.data);
    for (int64_t row = 0; row < shape[0]; ++row)
      for (int64_t tag = 0, place = offsets[row]; tag < shape[1]; ++tag) {
        while (place < offsets[row + 1] && idsOf<Id>(order.tags)[place] < tag)
          ++place;
        *next++ = Id(place - offsets[row]);
      }
  });
  return tensor;
}

void requireFits(const ew_tag_order &order, const Task &task) {
  if (order.rows != &task.rows)
    fail(EW_INVALID_ARGUMENT, "the order by tag was made for another graph or direction");
}

namespace {

/// One seed's edges of one tag.
struct Group : Segment {
  double bias;
  int64_t remaining, drawn;
};

/// Writes the groups that can be drawn from.
std::span<Group> readGroups(const Numbers &tagOffsets, std::span<const double> bias, Row row,
                            Group *groups) {
  int64_t numTags = std::ssize(bias), numGroups = 0;
  auto offset = [&](int64_t tag) { return tagOffsets.id(row.node * (numTags + 1) + tag); };
  if (offset(0) != 0 || offset(numTags) != row.count)
    fail(EW_INVALID_ARGUMENT, "the tag offsets of node ", row.node,
         " must run from 0 to its degree, ", row.count, ", got ", offset(0), " to ",
         offset(numTags));
  for (int64_t tag = 0, start = 0; tag < numTags; ++tag) {
    int64_t stop = offset(tag + 1);
    if (stop < start || stop > row.count)
      fail(EW_INVALID_ARGUMENT, "the tag offsets of node ", row.node,
           " must ascend to its degree, ", row.count, ", got ", stop, " after ", start);
    if (bias[tag] > 0 && stop > start)
      groups[numGroups++] = {{row.first + start, stop - start}, bias[tag], stop - start, 0};
    start = stop;
  }
  return {groups, size_t(numGroups)};
}

/// In proportion to the bias of the edges that remain, of which there are some.
Group &drawGroup(Random &random, std::span<Group> groups) {
  // Relative to the largest, the sum can neither overflow nor vanish.
  Group *chosen = &*std::ranges::max_element(
      groups, {}, [](const Group &group) { return group.remaining > 0 ? group.bias : 0; });
  auto massOf = [largest = chosen->bias](const Group &group) {
    return group.remaining > 0 ? group.bias / largest * double(group.remaining) : 0;
  };
  double total = 0;
  for (const Group &group : groups)
    total += massOf(group);
  double target = random.fraction() * total;
  for (Group &group : groups) {
    target -= massOf(group);
    if (target < 0)
      return group;
  }
  return *chosen;
}

} // namespace

Sample sampleByBias(Task &task, const ew_tag_order &order, const Numbers &tagOffsets,
                    const Numbers &bias) {
  requireFits(order, task);
  if (task.sampling.weights || task.sampling.exclude_first)
    fail(EW_INVALID_ARGUMENT, "biased sampling takes neither weights nor exclude_first");
  int64_t numTags = bias.length(), numRows = task.graph.numNodes(task.end);
  if (tagOffsets.length(0) != numRows || tagOffsets.length(1) != numTags + 1)
    fail(EW_INVALID_ARGUMENT, "for ", numRows, " nodes and a bias of length ", numTags,
         ", the tag offsets must have shape [", numRows, ", ", numTags + 1, "], got [",
         tagOffsets.length(0), ", ", tagOffsets.length(1), "]");
  std::vector<double> biases(numTags);
  loadWeights(bias, "bias of tag", numTags, std::identity(), biases.data());
  int64_t fanout = task.sampling.fanout;
  return withIdType(task.graph.idBits(), [&]<typename Id>(Id) {
    return sampleRuns<Id>(task, [&](Choices<Id> &choices, Random &random, Row row) {
      Lane &lane = choices.lane;
      std::span groups = readGroups(tagOffsets, biases, row, lane.keys.reserve<Group>(numTags));
      int64_t candidates = 0, before = choices.size();
      for (const Group &group : groups)
        candidates += group.count;
      bool takesAll = choices.takesAll(candidates, fanout);
      if (!takesAll)
        choices.room(fanout); // An impossible fanout fails before its draws.
      // A tag's edges are alike, so it is enough to know how many of them are drawn.
      for (int64_t draw = 0; !takesAll && draw < fanout; ++draw) {
        Group &group = drawGroup(random, groups);
        ++group.drawn;
        group.remaining -= !choices.replace;
      }
      for (const Group &group : groups)
        choices.drawUniformly(random, group, takesAll ? -1 : group.drawn);
      choices.translate(before, idsOf<Id>(order.places));
    });
  });
}

} // namespace edgewise::runtime
