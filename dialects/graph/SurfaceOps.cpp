#include "dialects/graph/OpSupport.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace edgewise::graph {
namespace {

SmallVector<Type> rowTypes(ValueRange values) {
  return llvm::map_to_vector(values, [](Value value) -> Type { return rowType(value.getType()); });
}

SmallVector<Type> stackedTypes(Region &region) {
  return llvm::map_to_vector(yieldedValues(region),
                             [](Value value) -> Type { return rowsType(value.getType()); });
}

/// Checks a region that takes `required`, perhaps followed by all of `optional`.
LogicalResult verifyFunction(Operation *op, Region &region, StringRef name, TypeRange required,
                             TypeRange optional = {}) {
  auto arguments = region.getArgumentTypes();
  if (!llvm::equal(arguments, required) &&
      !llvm::equal(arguments, llvm::concat<Type>(required, optional))) {
    InFlightDiagnostic error = op->emitOpError("needs its ")
                               << name << " region to take (" << required << ")";
    if (!optional.empty())
      error << ", optionally followed by (" << optional << ")";
    return error << ", got (" << arguments << ")";
  }
  if (failed(verifyYield(op, region, name)))
    return failure();
  for (Type type : yieldedValues(region).getTypes())
    if (!isRowType(type))
      return region.front().back().emitOpError("needs static tensors of numbers in a ")
             << name << " region, got " << type;
  return success();
}

template <typename OpTy>
LogicalResult verifyMessage(OpTy op) {
  SmallVector<Type> rows = rowTypes(op.getSrc());
  rows.append(rowTypes(op.getDst()));
  rows.append(rowTypes(op.getEdge()));
  return verifyFunction(op, op.getMessage(), "message", rows);
}

LogicalResult verifyMessagePassing(MessagePassingOpInterface op) {
  SmallVector<Type> destination = rowTypes(op.getDst());
  if (failed(verifyMessage(op)) ||
      failed(
          verifyFunction(op, op.getReduce(), "reduce", stackedTypes(op.getMessage()), destination)))
    return failure();
  bool hasApply = !op.getApply().empty();
  if (hasApply && failed(verifyFunction(op, op.getApply(), "apply",
                                        yieldedValues(op.getReduce()).getTypes(), destination)))
    return failure();
  if (failed(verifyResultTypes(op, stackedTypes(hasApply ? op.getApply() : op.getReduce()))))
    return failure();
  if (!op.getInto().empty() && !llvm::equal(op.getInto().getTypes(), op->getResultTypes()))
    return op.emitOpError("needs 'into' to have the results' types (")
           << op->getResultTypes() << "), got (" << op.getInto().getTypes() << ")";
  std::optional<Selection> selection = op.getSelection();
  return selection ? verifySelection(op, op.getGraph(), *selection, op.getIds()) : success();
}

} // namespace

LogicalResult UpdateAllOp::verifyRegions() { return verifyMessagePassing(*this); }
LogicalResult PullOp::verifyRegions() { return verifyMessagePassing(*this); }
LogicalResult PushOp::verifyRegions() { return verifyMessagePassing(*this); }
LogicalResult SendAndRecvOp::verifyRegions() { return verifyMessagePassing(*this); }

LogicalResult ApplyEdgesOp::verifyRegions() {
  if (failed(verifyMessage(*this)))
    return failure();
  return verifyResultTypes(*this, stackedTypes(getMessage()));
}

FailureOr<RankedTensorType> BinaryOp::inferType(BinaryKind kind, RankedTensorType lhs,
                                                RankedTensorType rhs,
                                                function_ref<InFlightDiagnostic()> emitError) {
  if (lhs.getElementType() != rhs.getElementType() || !isa<FloatType>(lhs.getElementType()))
    return emitError() << "needs operands of one floating-point type, got " << lhs.getElementType()
                       << " and " << rhs.getElementType();
  if (kind == BinaryKind::Dot &&
      (lhs.getRank() == 0 || rhs.getRank() == 0 || lhs.getShape().back() != rhs.getShape().back()))
    return emitError() << "needs equal last axes to contract, got " << lhs << " and " << rhs;

  SmallVector<int64_t> shape(std::max(lhs.getRank(), rhs.getRank()), 1);
  for (RankedTensorType operand : {lhs, rhs}) {
    for (auto [merged, extent] :
         llvm::zip(llvm::reverse(shape), llvm::reverse(operand.getShape()))) {
      if (merged == 1)
        merged = extent;
      else if (extent != 1 && extent != merged)
        return emitError() << "cannot broadcast " << lhs << " with " << rhs;
    }
  }
  if (kind == BinaryKind::Dot)
    shape.back() = 1;
  return RankedTensorType::get(shape, lhs.getElementType());
}

LogicalResult BinaryOp::verify() {
  FailureOr<RankedTensorType> type =
      inferType(getKind(), getLhs().getType(), getRhs().getType(), [&] { return emitOpError(); });
  return failed(type) ? failure() : verifyResultTypes(*this, *type);
}

LogicalResult AggregateOp::verify() {
  Type element = getMailbox().getType().getElementType();
  if (element.isInteger(1) || (getReducer() == Reducer::Mean && !isa<FloatType>(element)))
    return emitOpError("has no ") << stringifyReducer(getReducer()) << " of " << element;
  return verifyResultTypes(*this, rowType(getMailbox().getType()));
}

LogicalResult RandomOp::verify() {
  if (!(isRowsType(getId().getType()) ? isRowsType(getType()) : isRowType(getType())))
    return emitOpError("needs a result with one static row for each id, got ")
           << getType() << " for " << getId().getType();
  return success();
}

LogicalResult EdgeSoftmaxOp::verify() {
  if (!isa<FloatType>(getType().getElementType()))
    return emitOpError("needs floating-point logits, got ") << getType();
  return success();
}

LogicalResult CountOp::verify() {
  if (getKey() == Key::Position)
    return emitOpError("has no count of 'position'");
  return success();
}

LogicalResult FromCooOp::verify() {
  return verifySelection(*this, getResult(), Selection::Pairs, {getSrc(), getDst()});
}

LogicalResult NodesOp::verify() {
  if (getKey() == Key::Edge || getKey() == Key::Position)
    return emitOpError("takes 'src', 'dst' or 'origin', got '") << stringifyKey(getKey()) << "'";
  return verifyResultTypes(*this, rowsType({}, getGraph().getType().getIdType()));
}

LogicalResult SampleOp::verify() {
  if (int64_t fanout = getFanoutAttr().getInt(); fanout < -1)
    return emitOpError("needs a fanout of at least -1, got ") << fanout;
  if (getWeights() && !isRowsType(getWeights().getType()))
    return emitOpError("needs weights with a dynamic length, got ") << getWeights().getType();
  return verifySelection(*this, getGraph(), Selection::InEdges, getNodes());
}

} // namespace edgewise::graph
