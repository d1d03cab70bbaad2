#ifndef EDGEWISE_LIB_TRANSFORMS_NORMALIZE_NORMALIZER_H
#define EDGEWISE_LIB_TRANSFORMS_NORMALIZE_NORMALIZER_H

#include "dialects/graph/SparseFormat.h"
#include "lib/Dense/Dataflow.h"
#include "lib/Dense/Terms.h"

#include "mlir/Dialect/SparseTensor/IR/SparseTensor.h"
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
  Term storedTerm(Value tensor);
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
  Term rowsOf(Term term, Value graph, graph::Key key);
  Term gather(Term term, graph::Key key);
  Term writtenRows(graph::MessagePassingOpInterface op);
  /// Copies an op that is the same in both forms.
  LogicalResult readUnchanged(Operation *op);

  // Lookups.cpp
  LogicalResult readLookup(graph::LookupOp op);
  LogicalResult readNodes(graph::NodesOp op);
  LogicalResult readSample(graph::SampleOp op);
  /// The rows of edge operands, which the current graph reads by `key`. If some are looked up, that
  /// graph becomes one whose origins are their ids.
  SmallVector<Term> gatherEdgeOperands(ValueRange operands, graph::Key key);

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

  // SparseOps.cpp
  /// A sparse or dense tensor, as the runtime's conversions take it.
  struct Arrays {
    graph::SparseLayout layout;
    /// The offsets, if any, and the vectors of indices.
    SmallVector<Value> pattern;
    Value values;
    /// An `index` for each axis.
    SmallVector<Value> sizes;
  };
  LogicalResult readSparseOp(Operation *op);
  LogicalResult readAssemble(graph::AssembleOp op);
  LogicalResult readAssemble(sparse_tensor::AssembleOp op);
  LogicalResult readSparseEmpty(tensor::EmptyOp op);
  LogicalResult readConversion(Value source, Value result, ArrayRef<int64_t> axes = {});
  LogicalResult readSparseCast(tensor::CastOp op);
  LogicalResult readSparseTranspose(linalg::TransposeOp op);
  LogicalResult readNumberOfEntries(sparse_tensor::NumberOfEntriesOp op);
  LogicalResult defineAssembled(Value result, ValueRange arrays, ValueRange dynamicSizes);
  FailureOr<Arrays> arraysOf(Operation *user, Value value);
  Arrays denseArrays(Value tensor);
  Arrays convert(const Arrays &from, Type type, ArrayRef<int64_t> axes = {});
  /// The stored tensor with its first axis made dynamic, or static as in `type`.
  Value withRows(Value tensor);
  Value retyped(Value tensor, Type type);
  Value indexConstant(int64_t value);
  void requireSizes(ValueRange actual, ArrayRef<OpFoldResult> expected, const Twine &what);

  // SparseGraphs.cpp
  LogicalResult readFromSparse(graph::FromSparseOp op);
  LogicalResult readToSparse(graph::ToSparseOp op);
  LogicalResult readSparseProduct(linalg::LinalgOp op);
  /// An edge for each entry, from its index on `sourceAxis` to its other one.
  Value graphOf(const Arrays &matrix, unsigned sourceAxis);

  TermBuilder terms;
  DenseMap<Value, Term> values;
  DenseMap<Value, Value> graphs;
  DenseMap<Value, Arrays> sparseTensors;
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
