#include "Support.h"

#include <unistd.h>

#include <condition_variable>
#include <cstring>
#include <map>
#include <mutex>
#include <set>
#include <thread>

namespace edgewise::test {
namespace {

using BlockBody = std::function<void(const ew_block &)>;

void launch(ew_kernel kernel, int threads, const Graph *graph, int64_t count, BlockBody body) {
  kernel.run = [](const ew_buffer *buffers, const ew_block *block) {
    (*static_cast<BlockBody *>(buffers[0].data))(*block);
  };
  Context context;
  context.setThreads(threads);
  ew_buffer buffer{&body, 1};
  withHost(context, [&](ew_host *host) {
    host->launch(host, &kernel, &buffer, graph ? graph->get() : nullptr, count);
  });
}

struct Span {
  int64_t phase, rowBegin, rowEnd, edgeBegin, edgeEnd;
  auto operator<=>(const Span &) const = default;
};

/// The kernel's calls, sorted.
std::vector<Span> record(const ew_kernel &kernel, int threads, const Graph *graph, int64_t count) {
  std::mutex mutex;
  std::vector<Span> spans;
  launch(kernel, threads, graph, count, [&](const ew_block &block) {
    std::scoped_lock lock(mutex);
    spans.push_back(
        {block.phase, block.row_begin, block.row_end, block.edge_begin, block.edge_end});
  });
  EXPECT_TRUE(std::ranges::is_sorted(spans, {}, &Span::phase)) << "phases overlapped";
  std::ranges::sort(spans);
  return spans;
}

/// The odd sizes show any area that is not rounded up.
ew_kernel kernelOver(ew_traversal traversal) {
  return {.run = nullptr,
          .traversal = traversal,
          .sweeps = 2,
          .block_rows = 4,
          .block_edges = 8,
          .segment_edges = 20,
          .row_bytes = 12,
          .edge_bytes = 5,
          .partial_bytes = 24};
}

Graph skewedGraph(unsigned seed) {
  std::mt19937 random(seed);
  return randomEdges<int32_t>(random, 1000, 9000, 30000).build();
}

const int64_t *offsetsOf(const Graph &graph) {
  return static_cast<const int64_t *>(graph.compress(EW_FORMAT_CSC).offsets.data);
}

/// Adds a term whose rounding depends on the order of summing, for each edge of phases 0 and 2.
float totalOverEdges(const Graph &graph, int threads, int64_t bits = 32) {
  ew_kernel kernel = kernelOver(EW_TRAVERSE_CSC);
  kernel.run = [](const ew_buffer *buffers, const ew_block *block) {
    if (block->phase == 0 || block->phase == 2)
      for (int64_t edge = block->edge_begin; edge < block->edge_end; ++edge)
        *static_cast<float *>(buffers[0].data) += 1 / float(edge + 1);
  };
  Context context;
  context.setThreads(threads);
  float sum = -1;
  ew_buffer buffer{&sum, 1};
  ew_total total{0, bits, 1};
  withHost(context, [&](ew_host *host) {
    host->launch_with_totals(host, &kernel, &buffer, graph.get(), 0, 1, &total, 1);
  });
  return sum;
}

TEST(Launch, TotalsAreTheSameBitsForAnyThreadCount) {
  Graph graph = skewedGraph(1);
  double exact = 0;
  for (int64_t edge = 0; edge < graph.numEdges(); ++edge)
    exact += 1 / double(edge + 1);
  float alone = totalOverEdges(graph, 1);
  EXPECT_NEAR(alone, exact, 1e-5);
  for (int threads : {2, 3, 7})
    EXPECT_EQ(totalOverEdges(graph, threads), alone);
  EXPECT_FAILURE(EW_BAD_MODULE, "a total of 16 bits", totalOverEdges(graph, 1, 16));
}

TEST(Launch, OnceIsOneZeroedBlockOnTheCallingThread) {
  int calls = 0;
  std::thread::id caller = std::this_thread::get_id();
  launch(kernelOver(EW_TRAVERSE_ONCE), 4, nullptr, 0, [&](const ew_block &block) {
    ew_block zeroed{};
    EXPECT_EQ(std::memcmp(&block, &zeroed, sizeof(block)), 0);
    EXPECT_EQ(std::this_thread::get_id(), caller);
    ++calls;
  });
  EXPECT_EQ(calls, 1);
}

TEST(Launch, RangesAreCoveredByFixedBlocks) {
  for (int64_t count : {0, 1, 8, 9, 10001}) {
    std::vector<Span> rows, edges;
    for (int64_t begin = 0; begin < count; begin += 4)
      rows.push_back({0, begin, std::min(begin + 4, count), 0, 0});
    for (int64_t begin = 0; begin < count; begin += 8)
      edges.push_back({0, 0, 0, begin, std::min(begin + 8, count)});
    for (int threads : {1, 3}) {
      EXPECT_EQ(record(kernelOver(EW_TRAVERSE_ROWS), threads, nullptr, count), rows);
      EXPECT_EQ(record(kernelOver(EW_TRAVERSE_EDGES), threads, nullptr, count), edges);
    }
  }
}

TEST(Launch, RowsAreGroupedAndCutAtTheLimits) {
  std::vector<int32_t> degrees{0, 0, 0, 0, 0, 5, 3, 1, 20, 0, 21, 0}, ids;
  for (int32_t row = 0; row < std::ssize(degrees); ++row)
    ids.insert(ids.end(), degrees[row], row);
  Graph graph(view(ids), view(ids), 12, 12);
  ew_kernel kernel = kernelOver(EW_TRAVERSE_CSC);
  kernel.sweeps = 1;
  std::vector<Span> expected{{0, 0, 4, 0, 0},     {0, 4, 7, 0, 8},     {0, 7, 8, 8, 9},
                             {0, 8, 9, 9, 29},    {0, 9, 10, 29, 29},  {0, 11, 12, 50, 50},
                             {1, 10, 11, 29, 50}, {2, 10, 11, 29, 49}, {2, 10, 11, 49, 50},
                             {3, 10, 11, 29, 50}};
  EXPECT_EQ(record(kernel, 2, &graph, 0), expected);

  kernel.block_rows = 16;
  kernel.block_edges = kernel.segment_edges = 64;
  EXPECT_EQ(record(kernel, 2, &graph, 0), (std::vector<Span>{{0, 0, 12, 0, 50}}));
}

TEST(Launch, AGraphWithoutNodesHasNoBlocks) {
  Graph graph = Edges<int64_t>{}.build();
  EXPECT_TRUE(record(kernelOver(EW_TRAVERSE_CSC), 2, &graph, 0).empty());
}

TEST(Launch, BlocksDoNotDependOnTheThreadCount) {
  ew_kernel kernel = kernelOver(EW_TRAVERSE_CSC);
  Graph graph = skewedGraph(1);
  std::vector<Span> serial = record(kernel, 1, &graph, 0);
  for (int threads : {2, 3, 7}) {
    Graph uncached = skewedGraph(1);
    EXPECT_EQ(record(kernel, threads, &uncached, 0), serial);
  }
}

/// Counts each row's edges in two sweeps, the way a generated kernel reduces.
TEST(Launch, CutRowsKeepTheirStateThroughThePhases) {
  ew_kernel kernel = kernelOver(EW_TRAVERSE_CSC);
  Graph graph = skewedGraph(2);
  const int64_t *offsets = offsetsOf(graph);
  struct Record {
    int64_t phase, edgeBegin, edges;
  };
  std::vector<int64_t> counted(graph.numDestinations(), -1), expected;
  std::atomic<int> cutRows = 0;
  launch(kernel, 3, &graph, 0, [&](const ew_block &block) {
    ASSERT_TRUE(isAligned(block.row_scratch));
    ASSERT_EQ(block.row_capacity, block.phase == 0 ? kernel.block_rows : 1);
    if (block.phase % 2 == 0) {
      ASSERT_TRUE(isAligned(block.edge_scratch));
      std::memset(block.edge_scratch, 0xff,
                  kernel.segment_edges * kernel.edge_bytes + EW_ALIGNMENT);
    }
    auto *total = static_cast<int64_t *>(block.row_scratch);
    auto *records = static_cast<Record *>(block.partials);
    if (block.phase == 0) {
      std::memset(block.row_scratch, 0xff, kernel.block_rows * kernel.row_bytes);
      for (int64_t row = block.row_begin; row < block.row_end; ++row)
        counted[row] += 1 + kernel.sweeps * (offsets[row + 1] - offsets[row]);
    } else if (block.phase == 1) {
      ASSERT_TRUE(isAligned(records));
      *total = 0;
      ++cutRows;
    } else if (block.phase % 2 == 0) {
      *records = {block.phase, block.edge_begin, block.edge_end - block.edge_begin};
    } else {
      for (int64_t index = 0; index < block.num_partials; ++index) {
        ASSERT_EQ(records[index].phase, block.phase - 1);
        ASSERT_EQ(records[index].edgeBegin, block.edge_begin + index * kernel.segment_edges);
        *total += records[index].edges;
      }
      if (block.phase == 2 * kernel.sweeps + 1)
        counted[block.row_begin] += 1 + *total;
    }
  });
  expected.reserve(counted.size());
  for (int64_t row = 0; row < graph.numDestinations(); ++row)
    expected.push_back(kernel.sweeps * (offsets[row + 1] - offsets[row]));
  EXPECT_EQ(counted, expected);
  EXPECT_GT(cutRows, 64);
}

TEST(Launch, EachThreadHasItsOwnScratch) {
  ew_kernel kernel = kernelOver(EW_TRAVERSE_EDGES);
  std::mutex mutex;
  std::condition_variable arrived;
  std::map<std::thread::id, ew_block> blocks;
  launch(kernel, 3, nullptr, 100000, [&](const ew_block &block) {
    std::unique_lock lock(mutex);
    if (blocks.emplace(std::this_thread::get_id(), block).second) {
      arrived.notify_all();
      arrived.wait_for(lock, std::chrono::minutes(1), [&] { return blocks.size() == 3; });
    }
  });
  std::map<std::byte *, int64_t> areas;
  for (const auto &[thread, block] : blocks) {
    areas[static_cast<std::byte *>(block.row_scratch)] = kernel.block_rows * kernel.row_bytes;
    areas[static_cast<std::byte *>(block.edge_scratch)] =
        kernel.segment_edges * kernel.edge_bytes + EW_ALIGNMENT;
  }
  ASSERT_EQ(areas.size(), 6U);
  std::byte *previousEnd = areas.begin()->first;
  for (auto [begin, bytes] : areas) {
    EXPECT_TRUE(isAligned(begin));
    EXPECT_GE(begin, previousEnd);
    previousEnd = begin + bytes;
  }
}

TEST(Launch, ASmallOneStaysOnTheCallingThread) {
  std::set<std::thread::id> used;
  launch(kernelOver(EW_TRAVERSE_ROWS), 4, nullptr, 500,
         [&](const ew_block &) { used.insert(std::this_thread::get_id()); });
  EXPECT_EQ(used, std::set{std::this_thread::get_id()});
}

TEST(Launch, WorksInAForkedChild) {
  auto countBlocks = [] { return record(kernelOver(EW_TRAVERSE_ROWS), 2, nullptr, 40000).size(); };
  ASSERT_EQ(countBlocks(), 10000U);
  auto inChild = [&] {
    alarm(60); // Turns a hang into a failure.
    _exit(countBlocks() == 10000 ? 0 : 1);
  };
  EXPECT_EXIT(inChild(), testing::ExitedWithCode(0), "");
}

TEST(Launch, AnInterruptEndsEveryTraversalAndLeavesTheContextUsable) {
  // Blocks are slow until the callback has been asked, so the call cannot finish first.
  struct Progress {
    std::atomic<int64_t> blocks = 0;
    std::atomic<bool> wasAsked = false;
    std::thread::id asker;
  };
  auto stop = [](void *user) {
    auto &progress = *static_cast<Progress *>(user);
    progress.asker = std::this_thread::get_id();
    progress.wasAsked = true;
    return ew_status_create(EW_NOT_FOUND, "stopped");
  };
  std::vector<int32_t> zeros(400000);
  Graph star(view(zeros), view(zeros), 1, 1), skewed = skewedGraph(1);
  for (auto [traversal, graph] : {std::pair{EW_TRAVERSE_ROWS, &star},
                                  {EW_TRAVERSE_EDGES, &star},
                                  {EW_TRAVERSE_CSC, &star},
                                  {EW_TRAVERSE_CSC, &skewed}}) {
    for (int threads : {1, 2}) {
      ew_kernel kernel = kernelOver(traversal);
      int64_t allBlocks = std::ssize(record(kernel, 1, graph, 400000));
      kernel.run = [](const ew_buffer *buffers, const ew_block *) {
        auto &progress = *static_cast<Progress *>(buffers[0].data);
        ++progress.blocks;
        if (!progress.wasAsked)
          std::this_thread::sleep_for(std::chrono::milliseconds(1));
      };
      Progress progress;
      ew_buffer buffer{&progress, 1};
      Context context;
      context.setThreads(threads);
      auto call = [&] {
        withHost(context, [&](ew_host *host) {
          host->launch(host, &kernel, &buffer, graph->get(), 400000);
        });
      };
      ew_context_set_interrupt(context.get(), stop, &progress);
      EXPECT_FAILURE(EW_NOT_FOUND, "stopped", call());
      EXPECT_LT(progress.blocks.exchange(0), allBlocks);
      EXPECT_EQ(progress.asker, std::this_thread::get_id());

      ew_context_set_interrupt(context.get(), nullptr, nullptr);
      call();
      EXPECT_EQ(progress.blocks, allBlocks);
    }
  }
}

TEST(Launch, RefusesAMalformedKernel) {
  ew_kernel kernel = kernelOver(EW_TRAVERSE_ROWS);
  kernel.block_rows = 0;
  EXPECT_FAILURE(EW_BAD_MODULE, "block_rows must be positive", record(kernel, 1, nullptr, 5));
  kernel.traversal = 9;
  EXPECT_FAILURE(EW_BAD_MODULE, "unknown traversal 9", record(kernel, 1, nullptr, 5));
}

} // namespace
} // namespace edgewise::test
