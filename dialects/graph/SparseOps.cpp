#include "dialects/graph/OpSupport.h"
#include "dialects/graph/SparseFormat.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace edgewise::graph {
namespace {

/// Whether `actual` is `rows`, or the same with a static length.
bool isArrayOf(Type actual, Type rows) {
  auto tensor = cast<RankedTensorType>(actual);
  return !tensor.getEncoding() && tensor.getRank() > 0 &&
         rowsType(tensor.getShape().drop_front(), tensor.getElementType()) == rows;
}

LogicalResult verifyAdjacency(Operation *op, Type matrix, GraphType graph, Type values) {
  FailureOr<SparseFormat> format = SparseFormat::of(matrix, op);
  if (failed(format))
    return failure();
  if (format->sparseRank != 2)
    return op->emitOpError("needs a matrix with 2 sparse axes, got one with ")
           << format->sparseRank << "; convert it to COO, CSR or CSC of that many";
  if (graph.getIdType() != format->indexType() || values != format->valuesType)
    return op->emitOpError("needs a graph with ")
           << format->indexType() << " ids and values of type " << format->valuesType
           << " for this matrix, got " << graph << " and " << values;
  return success();
}

LogicalResult verifyPattern(Operation *op, SparseLayout layout, ValueRange pattern, size_t rank) {
  size_t least = layout != SparseLayout::Dense, most = layout == SparseLayout::Coo ? rank : least;
  if (hasOffsets(layout))
    least = most = 2;
  if (rank == 0 || pattern.size() < least || pattern.size() > most)
    return op->emitOpError("cannot have ")
           << pattern.size() << " arrays of offsets and indices for '"
           << stringifySparseLayout(layout) << "' of rank " << rank;
  if (!llvm::all_of(pattern.getTypes(), isRowsType) || !llvm::all_equal(pattern.getTypes()))
    return op->emitOpError("needs offsets and indices of one type, with a dynamic length, got (")
           << pattern.getTypes() << ")";
  return success();
}

} // namespace

LogicalResult AssembleOp::verify() {
  FailureOr<SparseFormat> format = SparseFormat::of(getType(), *this);
  if (failed(format))
    return failure();
  if (!llvm::equal(getArrays().getTypes(), format->arrayTypes(), isArrayOf))
    return emitOpError("needs the arrays (")
           << format->arrayTypes() << ") for this result, got (" << getArrays().getTypes() << ")";
  if (getSizes().size() != getType().getNumDynamicDims())
    return emitOpError("needs a size for each of the result's ")
           << getType().getNumDynamicDims() << " dynamic axes, got " << getSizes().size();
  return success();
}

LogicalResult DisassembleOp::verify() {
  FailureOr<SparseFormat> format = SparseFormat::of(getInput().getType(), *this);
  return failed(format) ? failure() : verifyResultTypes(*this, format->arrayTypes());
}

LogicalResult CoalesceOp::verify() { return SparseFormat::of(getType(), *this); }

LogicalResult FromSparseOp::verify() {
  return verifyAdjacency(*this, getMatrix().getType(), getGraph().getType(), getValues().getType());
}

LogicalResult ToSparseOp::verify() {
  return verifyAdjacency(*this, getType(), getGraph().getType(), getValues().getType());
}

LogicalResult CheckArraysOp::verify() {
  if (getLayout() == SparseLayout::Dense)
    return emitOpError("has nothing to check in a dense tensor");
  return verifyPattern(*this, getLayout(), getPattern(), getSizes().size());
}

LogicalResult ConvertArraysOp::verify() {
  size_t rank = getSizes().size();
  if (getAxes().size() != rank || !isPermutationVector(getAxes()))
    return emitOpError("needs 'axes' to be a permutation of its ") << rank << " sizes";
  if (!getAt().empty() && !getNewPattern().empty())
    return emitOpError("gives only values with 'at'");
  if (failed(verifyPattern(*this, getFrom(), getPattern(), rank)) ||
      failed(verifyPattern(*this, getTo(), getResultPattern(), rank)))
    return failure();
  if ((getFrom() != SparseLayout::Dense && !isRowsType(getValues().getType())) ||
      (getTo() != SparseLayout::Dense && !isRowsType(getNewValues().getType())))
    return emitOpError("needs the values of a sparse layout to have a dynamic first axis");
  Type element = getElementTypeOrSelf(getValues());
  if (element != getElementTypeOrSelf(getNewValues()))
    return emitOpError("cannot change the type of the values, ") << element;
  if (getKeepDuplicates() && isa<FloatType>(element))
    return emitOpError("can keep only the duplicates of integers, got ") << element;
  return success();
}

SmallVector<Value> ConvertArraysOp::getResultSizes() {
  return llvm::map_to_vector(getAxes(), [&](int64_t axis) -> Value { return getSizes()[axis]; });
}

} // namespace edgewise::graph
