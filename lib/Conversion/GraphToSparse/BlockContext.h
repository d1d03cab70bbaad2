// What a kernel function can reach while it runs one block: its graph, its buffers, their rows.
#ifndef EDGEWISE_LIB_CONVERSION_GRAPHTOSPARSE_BLOCKCONTEXT_H
#define EDGEWISE_LIB_CONVERSION_GRAPHTOSPARSE_BLOCKCONTEXT_H

#include "lib/Conversion/GraphToSparse/Stages.h"
#include "lib/Target/Cpu.h"

#include "edgewise/Passes.h"

#include "mlir/IR/ImplicitLocOpBuilder.h"

namespace edgewise::cpu {

/// An index as a value plus a constant, so that neighbouring elements can be told to be so.
struct Offset {
  /// Null for 0.
  Value base;
  int64_t constant = 0;
};

/// Index arithmetic that folds what it can.
class IndexBuilder : public ImplicitLocOpBuilder {
public:
  using ImplicitLocOpBuilder::ImplicitLocOpBuilder;

  Value index(int64_t constant);
  Value index(Offset offset) {
    return offset.base ? add(offset.base, offset.constant) : index(offset.constant);
  }
  /// Either operand may be null for 0, and then so may the result.
  Value add(Value lhs, Value rhs);
  Value add(Value lhs, int64_t rhs) { return rhs == 0 ? lhs : add(lhs, index(rhs)); }
  Value sub(Value lhs, Value rhs);
  Value mul(Value lhs, int64_t rhs);
  /// Reads a non-negative integer as an index.
  Value loadIndex(Value memref, Value position);
  /// Runs `body(index, carried)`, which returns the next carried values, and returns the last.
  using LoopBody = function_ref<SmallVector<Value>(Value, ValueRange)>;
  SmallVector<Value> loop(Value begin, Value end, int64_t step, ValueRange initial, LoopBody body);
  void loop(Value begin, Value end, int64_t step, function_ref<void(Value)> body);
};

/// The place of a stage's loop in the block. A stage may work on several *slots* at once:
/// consecutive edges if it has an edge, and otherwise consecutive rows.
struct Cursor {
  Value row;
  /// A position in the compressed arrays, or an edge id in a kernel that does not use them.
  Value edge;
};

using Options = ConvertGraphToSparseOptions;

struct BlockContext {
  const CpuTarget &target;
  const Options &options;
  const StagePlan &plan;
  /// The plan's buffers as flat memrefs.
  SmallVector<Value> buffers = {};

  /// The graph's arrays, where the kernel uses them. Without `offsets` they are in edge order.
  Value offsets = {}, sources = {}, destinations = {}, edgeIds = {}, origins = {};
  /// For each edge of the block, its row's place in the block.
  Value rowsOfEdges = {};
  /// Whether the outputs are so large that writing them through the caches would only evict the
  /// inputs. Null if no output can be streamed.
  Value streams = {};
  /// The fields of `ew_block`.
  Value phase = {}, rowBegin = {}, rowEnd = {}, edgeBegin = {}, edgeEnd = {}, numPartials = {},
        partials = {};

  Offset rowOf(IndexBuilder &builder, const Cursor &cursor, RowIndex kind, int64_t slot) const;
  /// The first and the end of those of the row's edges that are in the block.
  std::pair<Value, Value> edgesOf(IndexBuilder &builder, Value row) const;
  /// Whether consecutive edges may use rows that lie far apart.
  bool isScattered(RowIndex kind) const;
};

/// `bytes`, from `start` on, as a flat memref.
Value viewAs(IndexBuilder &builder, Value bytes, Value start, Value size, Type element);

} // namespace edgewise::cpu

#endif
