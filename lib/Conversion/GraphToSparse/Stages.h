// The CPU's plan for a kernel.
//
// A kernel runs on one block of rows at a time, as a series of stages. A stage is one loop nest
// over the block's rows or edges, with its elementwise work inlined. Values that pass between
// stages sit in scratch that is small enough to stay in cache. Because a stage sees many edges,
// narrow values fill vectors, and products on edges are small matrix products.
#ifndef EDGEWISE_LIB_CONVERSION_GRAPHTOSPARSE_STAGES_H
#define EDGEWISE_LIB_CONVERSION_GRAPHTOSPARSE_STAGES_H

#include "lib/Dense/DenseOp.h"

#include <set>

namespace edgewise::cpu {

constexpr int64_t kLineBytes = 64;

/// Which row of some memory the current edge or node uses.
enum class RowIndex { None, Source, Row, Edge, Origin, RowInBlock, EdgeInBlock };

RowIndex rowIndexOf(graph::Key key);

/// Memory that a kernel reads or writes.
struct Buffer {
  enum class Kind { Input, Output, RowScratch, EdgeScratch };
  Kind kind;
  Type element;
  int64_t width;
  /// The input or output's number; for scratch, the bytes of each row that earlier buffers take.
  int64_t position;
  /// An output of whole cache lines that the kernel does not read back.
  bool canStream = false;
};

/// Elements of one buffer, as a function of a stage's loops.
struct Address {
  unsigned buffer;
  RowIndex row;
  AffineExpr offset;
};

/// One scalar of a stage, as a function of its loops.
struct Expr {
  enum class Kind { Load, Constant, Id, Degree, Scalar, Reduced };
  Kind kind;
  Type element;
  Address address = {};
  TypedAttr constant = {};
  graph::Key key = {};
  /// Applied to `operands`, which come earlier in the stage.
  OpResult scalar = {};
  SmallVector<unsigned, 3> operands = {};
  unsigned reduction = 0;
};

struct Reduction {
  Combiner combiner;
  /// One expression, or two factors.
  SmallVector<unsigned, 2> inputs;
  Type element;
  /// In a sweep, the byte at which its state starts in a segment's record.
  int64_t partialOffset = 0;
  /// For the id of the first edge that attains an earlier reduction of the sweep: that one.
  std::optional<unsigned> extreme = {};
};

struct Write {
  Address address;
  unsigned expr;
};

struct Stage {
  enum class Kind {
    /// For each row, or each edge: reduces along `reduced`, if there is a reduction, and writes.
    Rows,
    Edges,
    /// For each row: reduces over its edges, and writes.
    Sweep
  };
  Kind kind;
  Location loc;
  Shape shape;
  Shape reduced = {};
  std::vector<Expr> exprs = {};
  SmallVector<Reduction> reductions = {};
  SmallVector<Write> writes = {};
  /// The phases of a cut row in which it runs; see `ew_block`. A sweep reduces each segment in its
  /// one phase, and finishes in the next.
  std::set<int64_t> phases = {};
  int64_t costPerElement = 0;
  /// In a total, which also reduces over the block's rows or edges: the sum of earlier blocks.
  std::optional<unsigned> earlierSum = {};
  /// A product of each edge with a matrix of its row, which several edges at a time can share.
  bool hasMatrixOfRow = false;
};

struct StagePlan {
  /// The tensors that the kernel reads.
  SmallVector<Value> inputs;
  SmallVector<Buffer> buffers;
  /// In an order that they can run in.
  std::vector<Stage> stages;
  int64_t sweeps = 0;
  int64_t rowBytes = 0, edgeBytes = 0, partialBytes = 0;

  bool uses(function_ref<bool(const Stage &, const Expr &)> predicate) const;
};

FailureOr<StagePlan> planStages(graph::KernelOp kernel);

} // namespace edgewise::cpu

#endif
