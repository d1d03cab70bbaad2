#include "edgewise/sampling.hpp"
#include "Support.h"

#include <cmath>
#include <map>
#include <numeric>
#include <set>

namespace edgewise::test {
namespace {

using namespace sampling;
using List = std::vector<int64_t>;

List listOf(const DLTensor &ids) {
  int64_t count = ids.ndim == 1 ? ids.shape[0] : ids.shape[0] * ids.shape[1];
  auto read = [&](const auto *first) { return List(first, first + count); };
  return ids.dtype.bits == 32 ? read(static_cast<const int32_t *>(ids.data))
                              : read(static_cast<const int64_t *>(ids.data));
}
List listOf(const Graph &graph, ew_ids which = EW_IDS_EDGE_ORIGINS) {
  return listOf(ids(graph, which));
}

std::vector<List> contentsOf(const Graph &graph) {
  auto [offsets, neighbors, edgeIds] = graph.compress(EW_FORMAT_CSC);
  return {listOf(graph, EW_IDS_SOURCES), listOf(graph, EW_IDS_DESTINATIONS), listOf(offsets),
          listOf(neighbors), listOf(edgeIds)};
}

template <typename Id>
class Sampling : public testing::Test {
protected:
  Sampling() {
    for (Id edge = 0; edge < edges.size(); ++edge)
      weights.push_back(random() % 3 ? std::ldexp(1.0F, -int(random() % 12)) : 0);
    std::iota(seeds.begin(), seeds.end(), 0);
    std::ranges::shuffle(seeds, random);
  }

  /// Five edges into node 0, from nodes 0 to 4.
  static Graph star() { return Edges<Id>{{0, 1, 2, 3, 4}, {0, 0, 0, 0, 0}, 5, 5}.build(); }

  Context context;
  std::mt19937 random{1}; // NOLINT(bugprone-random-generator-seed): tests must repeat.
  Edges<Id> edges = randomEdges<Id>(random, 2000, 2000, 20000);
  Graph graph = edges.build();
  std::vector<float> weights;
  /// Enough for threads.
  List seeds = List(1500);
  List zero{0};
};
using IdTypes = testing::Types<int32_t, int64_t>;
TYPED_TEST_SUITE(Sampling, IdTypes);

TYPED_TEST(Sampling, TakesItsFanoutOfEachSeedsCandidates) {
  auto &[sources, destinations, numSources, numDestinations] = this->edges;
  TensorView weights = view(this->weights);
  for (int variant = 0; variant < 24; ++variant) {
    Options options{.fanout = List{-1, 1, 9}[variant / 8],
                    .direction = variant & 1 ? EW_OUT_EDGES : EW_IN_EDGES,
                    .replace = (variant & 2) != 0};
    if (variant & 4)
      options.weights = weights;
    const auto &seedOf = variant & 1 ? sources : destinations;
    std::map<int64_t, int64_t> candidates;
    for (size_t edge = 0; edge < seedOf.size(); ++edge)
      candidates[seedOf[edge]] += !options.weights || this->weights[edge] > 0;

    Graph sample = neighbors(this->context, this->graph, view(this->seeds), options);
    List origins = listOf(sample), expectedSeeds, foundSeeds, ends[2];
    bool repeats = options.replace && options.fanout >= 0;
    for (int64_t seed : this->seeds) {
      int64_t count = candidates[seed];
      if (options.fanout >= 0 && count > 0)
        count = repeats ? options.fanout : std::min(count, options.fanout);
      expectedSeeds.insert(expectedSeeds.end(), count, seed);
    }
    for (int64_t edge : origins) {
      ASSERT_TRUE(!options.weights || this->weights[edge] > 0);
      foundSeeds.push_back(seedOf[edge]);
      ends[0].push_back(sources[edge]);
      ends[1].push_back(destinations[edge]);
    }
    EXPECT_EQ(foundSeeds, expectedSeeds);
    EXPECT_EQ(listOf(sample, EW_IDS_SOURCES), ends[0]);
    EXPECT_EQ(listOf(sample, EW_IDS_DESTINATIONS), ends[1]);
    EXPECT_EQ(std::set(origins.begin(), origins.end()).size() < origins.size(),
              repeats && options.fanout > 1);
    EXPECT_EQ(sample.numSources(), numSources);
    EXPECT_EQ(sample.numDestinations(), numDestinations);
  }
}

TYPED_TEST(Sampling, DependsOnTheSeedAndTheStreamAlone) {
  TensorView weights = view(this->weights);
  CumulativeWeights cumulative(this->context, this->graph, EW_IN_EDGES, weights);
  auto sample = [&](const Options &options) {
    return listOf(block(this->context, this->graph, view(this->seeds), options));
  };
  this->context.setThreads(1);
  List first = sample({.fanout = 5, .weights = weights, .seed = 1});
  this->context.setThreads(3);
  EXPECT_EQ(sample({.fanout = 5, .weights = weights, .seed = 1}), first);
  EXPECT_EQ(sample({.fanout = 5, .weights = weights, .cumulative = &cumulative, .seed = 1}), first);
  EXPECT_NE(sample({.fanout = 5, .weights = weights, .seed = 2}), first);
  EXPECT_NE(sample({.fanout = 5, .weights = weights, .seed = 1, .stream = 1}), first);
  EXPECT_GT(this->context.workspaceBytes(), 0);
}

TYPED_TEST(Sampling, MakesTheBlockThatSortingWould) {
  List excluded(3000);
  std::iota(excluded.begin(), excluded.end(), 0);
  TensorView seeds = view(this->seeds), edges = view(excluded);
  Options options{.fanout = 7, .excluded = edges};
  Graph fused = block(this->context, this->graph, seeds, options);
  Graph frontier = neighbors(this->context, this->graph, seeds, options);
  ew_node_type type{nullptr, 2000, &static_cast<const DLTensor &>(seeds), nullptr, false};
  ew_relation relation{frontier.get(), 0, 0, nullptr};
  Block unfused = toBlock(this->context, {&type, 1}, {&relation, 1});
  Graph sorted(ids(fused, EW_IDS_SOURCES), ids(fused, EW_IDS_DESTINATIONS), fused.numSources(),
               fused.numDestinations());
  EXPECT_EQ(contentsOf(fused), contentsOf(sorted));
  EXPECT_EQ(contentsOf(unfused.relations[0]), contentsOf(sorted));
  EXPECT_EQ(listOf(unfused.relations[0]), listOf(fused));
  EXPECT_GE(std::ranges::min(listOf(fused)), 3000);

  List nodes = this->seeds;
  std::set known(nodes.begin(), nodes.end());
  for (int64_t edge : listOf(fused))
    if (known.insert(this->edges.sources[edge]).second)
      nodes.push_back(this->edges.sources[edge]);
  EXPECT_EQ(listOf(fused, EW_IDS_NODE_ORIGINS), nodes);
  EXPECT_EQ(listOf(unfused.sources[0]), nodes);
  for (ew_ids which : {EW_IDS_SOURCES, EW_IDS_DESTINATIONS, EW_IDS_EDGE_ORIGINS}) {
    auto *end = static_cast<TypeParam *>(ids(fused, which).data) + fused.numEdges();
    EXPECT_EQ(std::count(end, end + EW_INDEX_PADDING, 0), EW_INDEX_PADDING);
  }
}

TYPED_TEST(Sampling, GivesCompiledCodeTheSameBlock) {
  Graph expected = block(this->context, this->graph, view(this->seeds),
                         {.fanout = 4, .weights = view(this->weights), .seed = 8, .stream = 2});
  std::vector<TypeParam> seeds(this->seeds.begin(), this->seeds.end());
  withHost(this->context, [&](ew_host *host) {
    const ew_graph *made = host->sample_block(host, this->graph.get(), seeds.data(), 1500, 4, 0,
                                              this->weights.data(), 32, 8, 2);
    DLTensor origins;
    check(ew_graph_ids(made, EW_IDS_EDGE_ORIGINS, &origins));
    EXPECT_EQ(listOf(origins), listOf(expected));
    EXPECT_EQ(host->graph_count(host, made, EW_COUNT_ORIGIN_EDGES), 20000);
  });
}

TYPED_TEST(Sampling, GoesByWeightTagAndType) {
  Context &context = this->context;
  Graph star = this->star();
  TensorView seed = view(this->zero);
  std::vector<double> ranks{2, -1, 7, 2, 0}, bias{1, 0, 5};
  List tags{1, 1, 0, 2, 0};
  EXPECT_EQ(listOf(topK(context, star, seed, {.fanout = 3, .weights = view(ranks)})),
            (List{2, 0, 3}));
  EXPECT_EQ(listOf(topK(context, star, seed, {.weights = view(ranks)}, true)),
            (List{1, 4, 0, 3, 2}));

  TagOrder order(context, star, EW_IN_EDGES, view(tags), 3);
  List offsets{0, 2, 4, 5};
  offsets.resize(20);
  EXPECT_EQ(listOf(order.edges()), (List{2, 4, 0, 1, 3}));
  EXPECT_EQ(listOf(order.offsets()), offsets);
  EXPECT_EQ(listOf(biased(context, star, seed, {}, order, order.offsets(), view(bias))),
            (List{2, 4, 3}));
  EXPECT_EQ(listOf(byType(context, star, seed, {}, List{0, -1, 4}, order)), (List{0, 1, 3}));
  EXPECT_EQ(listOf(byType(context, star, seed, {}, List{0, -1, 4}, List{0, 2, 2, 5})),
            (List{2, 3, 4}));
}

TYPED_TEST(Sampling, NamesWhatIsWrong) {
  Context &context = this->context;
  Graph star = this->star();
  TensorView seed = view(this->zero);
  std::vector<float> ones(5, 1), negative{1, 1, -3, 1, 1};
  CumulativeWeights outward(context, star, EW_OUT_EDGES, view(ones));
  TagOrder order(context, star, EW_IN_EDGES, view(List(5)), 1);
  auto refuses = [&](std::string_view text, const Options &options) {
    return failsWith(EW_INVALID_ARGUMENT, text, [&] { block(context, star, seed, options); });
  };
  EXPECT_TRUE(refuses("-1 or more, got -2", {.fanout = -2}));
  EXPECT_TRUE(
      refuses("edge 2 must be finite and not negative, got -3", {.weights = view(negative)}));
  EXPECT_TRUE(refuses("each of the 5 edges, got 1", {.weights = seed}));
  EXPECT_TRUE(refuses("edge id 5 at position 1", {.excluded = view(List{0, 5})}));
  EXPECT_TRUE(refuses("need the weights", {.cumulative = &outward}));
  EXPECT_TRUE(
      refuses("another graph or direction", {.weights = view(ones), .cumulative = &outward}));
  EXPECT_FAILURE(EW_WRONG_TYPE, "got float32", neighbors(context, star, view(ones), {}));
  EXPECT_FAILURE(EW_INVALID_ARGUMENT, "node id 4294967296 at position 1",
                 neighbors(context, star, view(List{0, int64_t{1} << 32}), {}));
  EXPECT_FAILURE(EW_INVALID_ARGUMENT, "node 3 is at positions 0 and 2",
                 block(context, star, view(List{3, 1, 3}), {}));
  EXPECT_FAILURE(EW_INVALID_ARGUMENT, "got 2 and 3",
                 block(context, Edges<TypeParam>{{}, {}, 2, 3}.build(), seed, {}));
  EXPECT_FAILURE(EW_INVALID_ARGUMENT, "edge 2",
                 CumulativeWeights(context, star, EW_IN_EDGES, view(negative)));
  EXPECT_FAILURE(EW_INVALID_ARGUMENT, "'weights' must not be NULL", topK(context, star, seed, {}));
  EXPECT_FAILURE(EW_INVALID_ARGUMENT, "tag id 0",
                 TagOrder(context, star, EW_IN_EDGES, view(List(5)), 0));
  EXPECT_FAILURE(EW_INVALID_ARGUMENT, "each of the 1 edge types, got 2",
                 byType(context, star, seed, {}, List{1, 1}, order));
  EXPECT_FAILURE(EW_INVALID_ARGUMENT, "got 0 to 4",
                 byType(context, star, seed, {}, List{1}, List{0, 4}));
  EXPECT_FAILURE(EW_INVALID_ARGUMENT, "got 5 after 6",
                 byType(context, star, seed, {}, List{1, 1}, List{0, 6, 5}));
  EXPECT_FAILURE(EW_INVALID_ARGUMENT, "another graph or direction",
                 byType(context, this->graph, seed, {}, List{1}, order));
  ew_sampling unsized{};
  ew_graph *out = nullptr;
  EXPECT_FAILURE(EW_INVALID_ARGUMENT, "sizeof(ew_sampling)",
                 check(ew_sample_block(nullptr, star.get(), &static_cast<const DLTensor &>(seed),
                                       &unsized, &out)));
  EXPECT_EQ(out, nullptr);
  EXPECT_EQ(listOf(block(context, star, seed, {}), EW_IDS_NODE_ORIGINS), (List{0, 1, 2, 3, 4}));
}

TYPED_TEST(Sampling, ReportsTheFirstBadWeightOnAnyThreads) {
  std::vector<float> bad(this->weights.size(), NAN);
  int64_t first = listOf(neighbors(this->context, this->graph, view(this->seeds), {}))[0];
  for (int32_t threads : {1, 4}) {
    this->context.setThreads(threads);
    EXPECT_FAILURE(EW_INVALID_ARGUMENT, "edge " + std::to_string(first) + " must",
                   block(this->context, this->graph, view(this->seeds), {.weights = view(bad)}));
  }
}

} // namespace
} // namespace edgewise::test
