#include "Launch.h"

#include "Graph.h"
#include "Status.h"
#include "Threads.h"

namespace edgewise::runtime {
namespace {

/// With fewer narrow rows and edges than this, waking the pool costs more than it saves.
constexpr double minParallelWork = 2048;
/// A call for one cut row, in the same unit.
constexpr int64_t workPerCutRow = 32;

class Launch {
public:
  Launch(const ew_kernel &kernel, const ew_buffer *buffers, Workspace &workspace, int threads,
         Interrupt &interrupt, Totals *totals)
      : kernel(kernel), sharedBuffers(buffers), workspace(workspace), threads(threads),
        interrupt(interrupt), totals(totals) {}

  void overRows(int64_t count) {
    requirePositive(kernel.block_rows, "block_rows");
    reserveScratch(/*edgesPerCall=*/0, /*sharedBytes=*/0);
    overRange(count, kernel.block_rows, threadsFor(count, 0), &ew_block::row_begin,
              &ew_block::row_end);
  }

  void overEdges(int64_t count) {
    requirePositive(kernel.block_edges, "block_edges");
    reserveScratch(std::max(kernel.block_edges, kernel.segment_edges), /*sharedBytes=*/0);
    overRange(count, kernel.block_edges, threadsFor(0, count), &ew_block::edge_begin,
              &ew_block::edge_end);
  }

  void overCsc(const ew_graph &graph) {
    requirePositive(kernel.block_rows, "block_rows");
    requirePositive(kernel.segment_edges, "segment_edges");
    if (kernel.segment_edges < kernel.block_edges)
      fail(EW_BAD_MODULE, "a kernel's segment_edges, ", kernel.segment_edges,
           ", is less than its block_edges, ", kernel.block_edges);
    const Partition &partition =
        graph.partition({kernel.block_rows, kernel.block_edges, kernel.segment_edges});
    std::byte *cutRowStates =
        reserveScratch(kernel.segment_edges,
                       stateOffset(std::ssize(partition.cutRows), std::ssize(partition.segments)));
    runWholeRows(partition);
    if (partition.cutRows.empty())
      return;
    for (int64_t phase = 1; phase <= 2 * kernel.sweeps + 1; ++phase) {
      if (phase % 2 == 1)
        runCutRows(partition, phase, cutRowStates);
      else
        runSegments(partition, phase, cutRowStates);
    }
  }

private:
  static void requirePositive(int64_t value, const char *field) {
    if (value <= 0)
      fail(EW_BAD_MODULE, "a kernel's ", field, " must be positive, got ", value);
  }

  /// The size of a kernel's scratch is the only sign of how wide its features are.
  int threadsFor(int64_t rows, int64_t edges) const {
    auto work = [](int64_t count, int64_t bytes) {
      return double(count) * (1 + double(bytes) / EW_ALIGNMENT);
    };
    bool isSmall = work(rows, kernel.row_bytes) + work(edges, kernel.edge_bytes) < minParallelWork;
    return isSmall ? 1 : threads;
  }

  /// Lays out each thread's scratch, and returns `sharedBytes` more.
  std::byte *reserveScratch(int64_t edgesPerCall, int64_t sharedBytes) {
    rowScratchBytes = alignSize(multiplySizes(kernel.block_rows, kernel.row_bytes));
    int64_t edgeScratchBytes =
        alignSize(addSizes(multiplySizes(edgesPerCall, kernel.edge_bytes), EW_ALIGNMENT));
    threadBytes = addSizes(rowScratchBytes, edgeScratchBytes);
    int64_t privateBytes = multiplySizes(threads, threadBytes);
    scratch = workspace.scratch(addSizes(privateBytes, sharedBytes));
    return scratch + privateBytes;
  }

  /// Calls `body(thread, buffers, begin, end)` on runs that together cover [0, count).
  template <typename Body>
  void forRuns(int team, int64_t count, Body body) const {
    if (!totals) {
      parallelFor(team, count, [&](int thread, int64_t begin, int64_t end) {
        body(thread, sharedBuffers, begin, end);
      });
      return interrupt.throwIfRequested();
    }
    int64_t chunks = totals->numChunks();
    parallelFor(team, chunks, [&](int thread, int64_t first, int64_t last) {
      for (int64_t chunk = first; chunk < last; ++chunk)
        body(thread, totals->buffersOf(chunk), count * chunk / chunks,
             count * (chunk + 1) / chunks);
    });
    interrupt.throwIfRequested();
  }

  ew_block blockFor(int thread) const {
    ew_block block{};
    block.row_capacity = kernel.block_rows;
    block.row_scratch = scratch + thread * threadBytes;
    block.edge_scratch = scratch + thread * threadBytes + rowScratchBytes;
    return block;
  }

  void overRange(int64_t count, int64_t blockSize, int team, int64_t ew_block::*begin,
                 int64_t ew_block::*end) const {
    int64_t numBlocks = divideRoundingUp(count, blockSize);
    forRuns(team, numBlocks,
            [&](int thread, const ew_buffer *buffers, int64_t first, int64_t last) {
              ew_block block = blockFor(thread);
              for (int64_t index = first; index < last && !interrupt.isRequested(thread); ++index) {
                block.*begin = index * blockSize;
                block.*end = block.*begin + std::min(blockSize, count - block.*begin);
                kernel.run(buffers, &block);
              }
            });
  }

  void runWholeRows(const Partition &partition) const {
    // The loop counts rows and edges, not blocks, so that its runs are equal in work.
    int64_t rows = partition.rowsInBlocks, edges = partition.edgesInBlocks;
    const auto &blocks = partition.blocks;
    forRuns(
        threadsFor(rows, edges), rows + edges,
        [&](int thread, const ew_buffer *buffers, int64_t begin, int64_t end) {
          ew_block block = blockFor(thread);
          auto next = std::ranges::lower_bound(blocks, begin, {}, &Partition::Block::workBefore);
          for (; next != blocks.end() && next->workBefore < end && !interrupt.isRequested(thread);
               ++next) {
            block.row_begin = next->rowBegin;
            block.row_end = next->rowEnd;
            block.edge_begin = next->edgeBegin;
            block.edge_end = next->edgeEnd;
            kernel.run(buffers, &block);
          }
        });
  }

  /// A cut row's state is its row scratch and then its partial records. The extra line for each
  /// row lets every state start aligned, whatever the size of a record.
  int64_t stateOffset(int64_t rowsBefore, int64_t segmentsBefore) const {
    return addSizes(multiplySizes(rowsBefore, addSizes(alignSize(kernel.row_bytes), EW_ALIGNMENT)),
                    alignSize(multiplySizes(segmentsBefore, kernel.partial_bytes)));
  }

  ew_block cutRowBlock(const Partition &partition, int64_t index, int64_t phase,
                       std::byte *states) const {
    const Partition::CutRow &cut = partition.cutRows[index];
    std::byte *state = states + stateOffset(index, cut.firstSegment);
    return {.phase = phase,
            .row_begin = cut.row,
            .row_end = cut.row + 1,
            .edge_begin = cut.edgeBegin,
            .edge_end = cut.edgeEnd,
            .row_capacity = 1,
            .num_partials = cut.numSegments,
            .row_scratch = state,
            .edge_scratch = nullptr,
            .partials = state + alignSize(kernel.row_bytes)};
  }

  void runCutRows(const Partition &partition, int64_t phase, std::byte *states) const {
    int64_t count = std::ssize(partition.cutRows);
    forRuns(threadsFor(count * workPerCutRow, 0), count,
            [&](int thread, const ew_buffer *buffers, int64_t begin, int64_t end) {
              for (int64_t index = begin; index < end && !interrupt.isRequested(thread); ++index) {
                ew_block block = cutRowBlock(partition, index, phase, states);
                kernel.run(buffers, &block);
              }
            });
  }

  void runSegments(const Partition &partition, int64_t phase, std::byte *states) const {
    int team = threadsFor(0, partition.edgesInSegments);
    forRuns(team, std::ssize(partition.segments),
            [&](int thread, const ew_buffer *buffers, int64_t begin, int64_t end) {
              for (int64_t index = begin; index < end && !interrupt.isRequested(thread); ++index) {
                const Partition::Segment &segment = partition.segments[index];
                int64_t record = index - partition.cutRows[segment.cutRow].firstSegment;
                ew_block block = cutRowBlock(partition, segment.cutRow, phase, states);
                block.edge_begin = segment.edgeBegin;
                block.edge_end = segment.edgeEnd;
                block.num_partials = 1;
                block.edge_scratch = blockFor(thread).edge_scratch;
                block.partials =
                    static_cast<std::byte *>(block.partials) + record * kernel.partial_bytes;
                kernel.run(buffers, &block);
              }
            });
  }

  const ew_kernel &kernel;
  const ew_buffer *sharedBuffers;
  Workspace &workspace;
  int threads;
  Interrupt &interrupt;
  Totals *totals;
  std::byte *scratch = nullptr;
  int64_t rowScratchBytes = 0, threadBytes = 0;
};

} // namespace

void launch(const ew_kernel &kernel, const ew_buffer *buffers, const ew_graph *graph, int64_t count,
            Workspace &workspace, int threads, Interrupt &interrupt, Totals *totals) {
  Launch traversal(kernel, buffers, workspace, threads, interrupt, totals);
  switch (kernel.traversal) {
  case EW_TRAVERSE_ONCE: {
    ew_block block{};
    return kernel.run(totals ? totals->buffersOf(0) : buffers, &block);
  }
  case EW_TRAVERSE_ROWS:
    return traversal.overRows(count);
  case EW_TRAVERSE_EDGES:
    return traversal.overEdges(count);
  case EW_TRAVERSE_CSC:
    requireNonNull(graph, "graph");
    return traversal.overCsc(*graph);
  default:
    fail(EW_BAD_MODULE, "a kernel has the unknown traversal ", kernel.traversal);
  }
}

} // namespace edgewise::runtime
