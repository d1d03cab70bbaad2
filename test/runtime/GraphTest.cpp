#include "Support.h"

#include <numeric>
#include <thread>

namespace edgewise::test {
namespace {

template <typename Element>
std::vector<Element> toVector(const DLTensor &tensor) {
  const auto *data = static_cast<const Element *>(tensor.data);
  return {data, data + tensor.shape[0]};
}

template <typename Id>
struct NaiveRows {
  NaiveRows(const std::vector<Id> &rows, const std::vector<Id> &others, int64_t numRows) {
    for (int64_t row = 0; row < numRows; ++row) {
      for (size_t edge = 0; edge < rows.size(); ++edge) {
        if (rows[edge] == row) {
          neighbors.push_back(others[edge]);
          edgeIds.push_back(Id(edge));
        }
      }
      offsets.push_back(std::ssize(edgeIds));
    }
  }
  std::vector<int64_t> offsets{0};
  std::vector<Id> neighbors, edgeIds;
};

template <typename Id>
std::vector<Id> idsBelow(Id count) {
  std::vector<Id> ids(count);
  std::iota(ids.begin(), ids.end(), 0);
  return ids;
}

/// Compares everything that generated code can see of `graph`, padding included.
template <typename Id>
void expectGraph(ew_host *host, const ew_graph *graph, const Edges<Id> &edges,
                 const std::vector<Id> &origins, int64_t numOriginEdges) {
  ASSERT_NE(graph, nullptr);
  ASSERT_EQ(host->graph_count(host, graph, EW_COUNT_SOURCES), edges.numSources);
  ASSERT_EQ(host->graph_count(host, graph, EW_COUNT_DESTINATIONS), edges.numDestinations);
  ASSERT_EQ(host->graph_count(host, graph, EW_COUNT_EDGES), edges.size());
  EXPECT_EQ(host->graph_count(host, graph, EW_COUNT_ORIGIN_EDGES), numOriginEdges);
  auto expectArray = [&]<typename Element>(ew_array what, std::vector<Element> expected) {
    if (what != EW_ARRAY_CSC_OFFSETS)
      expected.resize(expected.size() + EW_INDEX_PADDING);
    const auto *data = static_cast<const Element *>(host->graph_array(host, graph, what));
    EXPECT_EQ(std::vector(data, data + expected.size()), expected) << "array " << what;
  };
  NaiveRows<Id> csc(edges.destinations, edges.sources, edges.numDestinations);
  expectArray(EW_ARRAY_SOURCES, edges.sources);
  expectArray(EW_ARRAY_DESTINATIONS, edges.destinations);
  expectArray(EW_ARRAY_ORIGINS, origins);
  expectArray(EW_ARRAY_CSC_OFFSETS, csc.offsets);
  expectArray(EW_ARRAY_CSC_SOURCES, csc.neighbors);
  expectArray(EW_ARRAY_CSC_EDGE_IDS, csc.edgeIds);
}

template <typename Id>
void expectGraph(ew_host *host, const ew_graph *graph, const Edges<Id> &edges) {
  expectGraph(host, graph, edges, idsBelow(edges.size()), edges.size());
}

template <typename Id>
Edges<Id> reverseOf(const Edges<Id> &edges) {
  return {edges.destinations, edges.sources, edges.numDestinations, edges.numSources};
}

template <typename Id>
void expectSelection(const Edges<Id> &parent, ew_derivation how, const std::vector<Id> &first,
                     const std::vector<Id> &second, std::vector<Id> expectedIds) {
  std::ranges::sort(expectedIds);
  Edges<Id> expected{{}, {}, parent.numSources, parent.numDestinations};
  for (Id edge : expectedIds) {
    expected.sources.push_back(parent.sources[edge]);
    expected.destinations.push_back(parent.destinations[edge]);
  }
  Graph graph = parent.build();
  withHost([&](ew_host *host) {
    const ew_graph *selected =
        host->derive_graph(host, graph.get(), how, first.data(), second.data(), std::ssize(first));
    expectGraph(host, selected, expected, expectedIds, parent.size());
    expectGraph(host, host->derive_graph(host, selected, EW_DERIVE_REVERSE, nullptr, nullptr, 0),
                reverseOf(expected), expectedIds, parent.size());
  });
}

template <typename Id>
class RandomGraphs : public testing::Test {
protected:
  std::vector<Id> randomIds(int count, int64_t limit) {
    std::vector<Id> ids(limit == 0 ? 0 : count);
    std::ranges::generate(ids, [&] { return Id(random() % limit); });
    return ids;
  }

  std::mt19937 random{1}; // NOLINT(bugprone-random-generator-seed): tests must repeat.
  std::vector<Edges<Id>> cases{randomEdges<Id>(random, 0, 0, 0), randomEdges<Id>(random, 5, 5, 0),
                               randomEdges<Id>(random, 1, 1, 3), randomEdges<Id>(random, 9, 40, 60),
                               randomEdges<Id>(random, 200, 200, 6000)};
};
using IdTypes = testing::Types<int32_t, int64_t>;
TYPED_TEST_SUITE(RandomGraphs, IdTypes);

TYPED_TEST(RandomGraphs, CompressesStably) {
  using Id = TypeParam;
  auto expectRows = [](const Graph::Compressed &actual, const NaiveRows<Id> &expected) {
    EXPECT_EQ(toVector<int64_t>(actual.offsets), expected.offsets);
    EXPECT_EQ(toVector<Id>(actual.neighbors), expected.neighbors);
    EXPECT_EQ(toVector<Id>(actual.edgeIds), expected.edgeIds);
  };
  for (const Edges<Id> &edges : this->cases) {
    Graph graph = edges.build();
    expectRows(graph.compress(EW_FORMAT_CSR),
               {edges.sources, edges.destinations, edges.numSources});
    expectRows(graph.compress(EW_FORMAT_CSC),
               {edges.destinations, edges.sources, edges.numDestinations});
  }
}

TYPED_TEST(RandomGraphs, BuildsFromCooInsideACall) {
  for (const auto &edges : this->cases)
    withHost([&](ew_host *host) {
      expectGraph(host,
                  host->graph_from_coo(host, sizeof(TypeParam) * 8, edges.sources.data(),
                                       edges.destinations.data(), edges.size(), edges.numSources,
                                       edges.numDestinations),
                  edges);
    });
}

TYPED_TEST(RandomGraphs, ReverseIsKeptAndSharesTheParentsCsr) {
  for (const auto &edges : this->cases) {
    Graph graph = edges.build();
    withHost([&](ew_host *host) {
      auto reverse = [&](const ew_graph *of) {
        return host->derive_graph(host, of, EW_DERIVE_REVERSE, nullptr, nullptr, 0);
      };
      const ew_graph *reversed = reverse(graph.get());
      expectGraph(host, reversed, reverseOf(edges));
      expectGraph(host, reverse(reversed), edges);
      EXPECT_EQ(reverse(graph.get()), reversed);
      EXPECT_EQ(host->graph_array(host, reversed, EW_ARRAY_CSC_SOURCES),
                graph.compress(EW_FORMAT_CSR).neighbors.data);
    });
  }
}

TYPED_TEST(RandomGraphs, SelfLoopsFollowTheOtherEdges) {
  for (auto edges : this->cases) {
    edges.numSources = edges.numDestinations;
    Graph graph = edges.build();
    for (TypeParam node = 0; node < edges.numSources; ++node) {
      edges.sources.push_back(node);
      edges.destinations.push_back(node);
    }
    withHost([&](ew_host *host) {
      auto addLoops = [&] {
        return host->derive_graph(host, graph.get(), EW_DERIVE_SELF_LOOPS, nullptr, nullptr, 0);
      };
      const ew_graph *looped = addLoops();
      expectGraph(host, looped, edges);
      EXPECT_EQ(addLoops(), looped);
    });
  }
}

TYPED_TEST(RandomGraphs, SelectsTheEdgesAtASetOfNodes) {
  for (const auto &edges : this->cases) {
    for (int count : {0, 3, 150}) {
      for (bool incoming : {true, false}) {
        auto nodes = this->randomIds(count, incoming ? edges.numDestinations : edges.numSources);
        auto expected = idsBelow(edges.size());
        std::erase_if(expected, [&](TypeParam edge) {
          return !std::ranges::count(nodes, (incoming ? edges.destinations : edges.sources)[edge]);
        });
        expectSelection(edges, incoming ? EW_SELECT_IN_EDGES : EW_SELECT_OUT_EDGES, nodes, {},
                        expected);
      }
    }
  }
}

TYPED_TEST(RandomGraphs, SelectsEdgeIdsWithRepeats) {
  for (const auto &edges : this->cases) {
    for (int count : {0, 7, 3000}) {
      auto ids = this->randomIds(count, edges.size());
      expectSelection(edges, EW_SELECT_EDGE_IDS, ids, {}, ids);
    }
  }
}

TYPED_TEST(RandomGraphs, APairMeansItsLowestEdgeId) {
  for (const auto &edges : this->cases) {
    std::vector<TypeParam> sources, destinations, expected;
    for (TypeParam edge : this->randomIds(700, edges.size())) {
      sources.push_back(edges.sources[edge]);
      destinations.push_back(edges.destinations[edge]);
      TypeParam lowest = 0;
      while (edges.sources[lowest] != sources.back() ||
             edges.destinations[lowest] != destinations.back())
        ++lowest;
      expected.push_back(lowest);
    }
    expectSelection(edges, EW_SELECT_PAIRS, sources, destinations, expected);
  }
}

TYPED_TEST(RandomGraphs, ThreadsShareOneConversion) {
  Graph graph = this->cases.back().build();
  std::vector<void *> seen(4);
  {
    std::vector<std::jthread> threads;
    threads.reserve(seen.size());
    for (void *&data : seen)
      threads.emplace_back([&] { data = graph.compress(EW_FORMAT_CSC).edgeIds.data; });
  }
  EXPECT_EQ(seen, std::vector(4, graph.compress(EW_FORMAT_CSC).edgeIds.data));
}

TEST(Graph, CopiesStridedIds) {
  std::vector<int32_t> pairs{0, 3, 1, 4, 2, 5};
  int64_t length = 3, forwards = 2, backwards = -2;
  DLTensor sources{pairs.data(), {kDLCPU, 0}, 1, dtypeOf<int32_t>(), &length, &forwards, 0};
  DLTensor destinations{pairs.data(), {kDLCPU, 0}, 1, dtypeOf<int32_t>(), &length, &backwards, 20};
  Graph graph(sources, destinations, 3, 6);
  std::ranges::fill(pairs, -1);
  withHost([&](ew_host *host) {
    expectGraph<int32_t>(host, graph.get(), {{0, 1, 2}, {5, 4, 3}, 3, 6});
  });
}

TEST(Graph, RefusesBadEdgeLists) {
  std::vector<int32_t> good{0, 1, 2}, negative{0, -4, 2}, shorter{0};
  std::vector<int64_t> wide{0, 1, 2};
  EXPECT_FAILURE(EW_INVALID_ARGUMENT,
                 "destination id 2 at position 2 is out of range: the graph has 2 destinations",
                 Graph(view(good), view(good), 3, 2));
  EXPECT_FAILURE(EW_INVALID_ARGUMENT, "source id -4 at position 1",
                 Graph(view(negative), view(good), 3, 3));
  EXPECT_FAILURE(EW_INVALID_ARGUMENT, "got 3 and 1", Graph(view(good), view(shorter), 3, 3));
  EXPECT_FAILURE(EW_WRONG_TYPE, "got int32 and int64", Graph(view(good), view(wide), 3, 3));
  EXPECT_FAILURE(EW_INVALID_ARGUMENT, "got shape [3, 1]",
                 Graph(view(good, {3, 1}), view(good), 3, 3));
  EXPECT_FAILURE(EW_INVALID_ARGUMENT, "negative, got -1", Graph(view(good), view(good), 3, -1));
  EXPECT_FAILURE(EW_INVALID_ARGUMENT, "got 2147483648",
                 Graph(view(good), view(good), int64_t{1} << 31, 3));
  EXPECT_FAILURE(EW_OUT_OF_MEMORY, "overflows",
                 Graph(view(wide), view(wide), 3, INT64_MAX).compress(EW_FORMAT_CSC));
}

TEST(Graph, RefusesBadDerivations) {
  Graph graph = Edges<int32_t>{{0, 1}, {2, 0}, 2, 3}.build();
  auto derive = [&](ew_derivation how, std::vector<int32_t> first, std::vector<int32_t> second) {
    withHost([&](ew_host *host) {
      EXPECT_EQ(host->derive_graph(host, graph.get(), how, first.data(), second.data(),
                                   std::ssize(first)),
                nullptr);
    });
  };
  EXPECT_FAILURE(EW_INVALID_ARGUMENT, "got 2 and 3", derive(EW_DERIVE_SELF_LOOPS, {}, {}));
  EXPECT_FAILURE(EW_INVALID_ARGUMENT, "destination id 3 at position 1",
                 derive(EW_SELECT_IN_EDGES, {2, 3}, {}));
  EXPECT_FAILURE(EW_INVALID_ARGUMENT, "source id 2 at position 0",
                 derive(EW_SELECT_OUT_EDGES, {2}, {}));
  EXPECT_FAILURE(EW_INVALID_ARGUMENT, "edge id -1", derive(EW_SELECT_EDGE_IDS, {-1}, {}));
  EXPECT_FAILURE(EW_INVALID_ARGUMENT, "destination id 9", derive(EW_SELECT_PAIRS, {0}, {9}));
  EXPECT_FAILURE(EW_INVALID_ARGUMENT, "(0, 0) at position 1 is not an edge",
                 derive(EW_SELECT_PAIRS, {1, 0}, {0, 0}));
}

} // namespace
} // namespace edgewise::test
