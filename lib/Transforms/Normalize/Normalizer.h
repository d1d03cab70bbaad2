#ifndef EDGEWISE_LIB_TRANSFORMS_NORMALIZE_NORMALIZER_H
#define EDGEWISE_LIB_TRANSFORMS_NORMALIZE_NORMALIZER_H

#include "lib/Dense/Dataflow.h"
#include "lib/Dense/Terms.h"

#include "llvm/Support/SaveAndRestore.h"

namespace edgewise {

/// The position of a type's one dynamic axis.
std::optional<unsigned> dynamicAxisOf(Type type);
/// A type's static axes; none for a scalar.
Shape staticShapeOf(Type type);
/// `values` without the entry for the dynamic axis of `type`.
template <typename T>
SmallVector<T> dropDynamicAxis(ArrayRef<T> values, Type type) {
  SmallVector<T> rest(values);
  if (std::optional<unsigned> axis = dynamicAxisOf(type))
    rest.erase(rest.begin() + *axis);
  return rest;
}

/// Reads a function op by op, and writes its dataflow form. Regions describe one edge or node, so
/// reading them with a Term for each value is what turns them into whole-graph ops.
class Normalizer {
public:
  Normalizer(OpBuilder &builder, Location loc) : terms(builder, loc) {}

  /// Fills `target`, which has one empty block.
  LogicalResult run(func::FuncOp source, func::FuncOp target);

private:
  // Normalizer.cpp: blocks, calls and row counts.
  LogicalResult read(Operation *op);
  LogicalResult dispatch(Operation *op);
  LogicalResult checkTypes(Operation *op);
  LogicalResult readCall(func::CallOp call);
  FailureOr<SmallVector<Term>> readRegion(Region &region, ArrayRef<Term> arguments);
  /// Defines an op's result. A dynamic one is as long as the op's dynamic operands.
  LogicalResult define(Value result, Term term);
  /// Defines a result from a tensor as it is stored in memory.
  void defineStored(Value result, Value tensor);
  Term lookup(Value value) const { return values.at(value); }
  /// A tensor of the value's own type, for an op that needs it in memory or by rows.
  Value stored(Value value);
  Term lengthTerm(Value extent);
  /// The extent that a scalar stands for, as the length of a dynamic axis or as a node count.
  FailureOr<Value> extentOf(Operation *user, Value scalar);
  void requireEqualRows(Operation *op);
  void requireRows(Value actual, Value expected, const Twine &rule);

  // GraphOps.cpp
  LogicalResult readGraphOp(Operation *op);
  LogicalResult readMessagePassing(graph::MessagePassingOpInterface op);
  LogicalResult readApplyEdges(graph::ApplyEdgesOp op);
  LogicalResult readEdgeSoftmax(graph::EdgeSoftmaxOp op);
  LogicalResult readBinary(graph::BinaryOp op);
  LogicalResult readAggregate(graph::AggregateOp op);
  template <typename OpTy>
  FailureOr<SmallVector<Term>> readMessages(OpTy op, graph::Key edgeKey);
  Term rowsOf(Value operand, Value graph, graph::Key key);
  Term gather(Value operand, graph::Key key);
  Term writtenRows(graph::MessagePassingOpInterface op);
  /// Copies an op that is the same in both forms.
  LogicalResult readUnchanged(Operation *op);

  // ElementwiseOps.cpp
  LogicalResult readConstant(arith::ConstantOp op);
  LogicalResult readElementwise(Operation *op);
  LogicalResult readRandom(graph::RandomOp op);
  Term applyScalarOp(Operation *op, unsigned resultNumber, SmallVector<Term> operands);
  /// The term of an operand; a scalar is broadcast to `shape`.
  Term operandIn(Value operand, ArrayRef<int64_t> shape);

  // LinalgOps.cpp
  LogicalResult readStructured(linalg::LinalgOp op);
  LogicalResult readSoftmax(linalg::SoftmaxOp op);
  LogicalResult readIndex(Value result, Operation *user, unsigned loop);
  LogicalResult requireMailbox(Operation *op);
  /// Along a static axis, or else along the mailbox.
  Term softmax(const Term &logits, std::optional<unsigned> axis);

  // TensorOps.cpp
  LogicalResult readTensorOp(Operation *op);
  LogicalResult readDim(tensor::DimOp op);
  LogicalResult readFilled(Operation *op, const Term &contents, ValueRange dynamicSizes);
  LogicalResult readFromElements(tensor::FromElementsOp op);
  LogicalResult readGenerate(tensor::GenerateOp op);
  LogicalResult readExtract(tensor::ExtractOp op);
  LogicalResult readInsert(tensor::InsertOp op);
  LogicalResult readExtractSlice(tensor::ExtractSliceOp op);
  LogicalResult readInsertSlice(tensor::InsertSliceOp op);
  LogicalResult readPad(tensor::PadOp op);
  LogicalResult readConcat(tensor::ConcatOp op);
  LogicalResult readReshape(Operation *op);
  struct Slice {
    Shape offsets, sizes, strides;
    /// The one message that the slice takes from a mailbox.
    std::optional<int64_t> position;
  };
  FailureOr<Slice> readSlice(OffsetSizeAndStrideOpInterface op, Value whole);
  std::optional<int64_t> constantOf(OpFoldResult value);
  Term messageAt(const Term &mailbox, const Term &position);

  TermBuilder terms;
  DenseMap<Value, Term> values;
  DenseMap<Value, Value> graphs;
  EdgeGraphs edgeGraphs;
  SmallVector<Operation *> callStack;
  int64_t opsRead = 0;
  bool inReduceRegion = false;

  /// The loops of the structured op whose body is being read. Its scalars have this shape.
  struct Loops {
    Shape shape;
    std::optional<unsigned> dynamicLoop;
  };
  std::optional<Loops> loops;
};

} // namespace edgewise

#endif
