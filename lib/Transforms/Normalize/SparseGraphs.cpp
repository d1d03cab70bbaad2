// Normalisation of the ops that take a sparse matrix for a graph.
#include "lib/Transforms/Normalize/Normalizer.h"

namespace edgewise {
using graph::Key;
using graph::SparseLayout;

Value Normalizer::graphOf(const Arrays &matrix, unsigned sourceAxis) {
  SmallVector<Value> ends = matrix.pattern;
  if (graph::hasOffsets(matrix.layout)) {
    // The entries are grouped by the compressed axis, so sorting them leaves that index in place.
    bool byColumn = matrix.layout == SparseLayout::Csc;
    Value indices = ends[1];
    SmallVector<Value> sizes{matrix.sizes[byColumn], matrix.sizes[!byColumn]};
    auto sorted = graph::ConvertArraysOp::create(
        terms.builder, terms.loc, ValueRange(ends).getTypes(), indices.getType(), SparseLayout::Csr,
        ends, indices, sizes, ArrayRef<int64_t>{0, 1}, SparseLayout::Coo, ValueRange(),
        /*keep_duplicates=*/true);
    ends[byColumn] = sorted.getNewPattern()[0];
    ends[!byColumn] = indices;
  }
  auto type = terms.builder.getType<graph::GraphType>(cast<IntegerType>(elementOf(ends[0])));
  return graph::FromCooOp::create(terms.builder, terms.loc, type, ends[sourceAxis],
                                  ends[1 - sourceAxis], matrix.sizes[sourceAxis],
                                  matrix.sizes[1 - sourceAxis]);
}

LogicalResult Normalizer::readFromSparse(graph::FromSparseOp op) {
  const Arrays &matrix = sparseTensors.at(op.getMatrix());
  graphs[op.getGraph()] = graphOf(matrix, /*sourceAxis=*/0);
  defineStored(op.getValues(), matrix.values);
  return success();
}

LogicalResult Normalizer::readToSparse(graph::ToSparseOp op) {
  llvm::SaveAndRestore scope(terms.graph, graphs.at(op.getGraph()));
  rowsOf(lookup(op.getValues()), terms.graph, Key::Edge);
  Arrays matrix{SparseLayout::Coo, {}, stored(op.getValues()), {}};
  Type idType = op.getGraph().getType().getIdType();
  for (Key end : {Key::Source, Key::Destination}) {
    Term ids = Term::whole(graph::EdgesOp::create(terms.builder, terms.loc, terms.graph, end));
    matrix.pattern.push_back(terms.materialize(
        idType == ids.element() ? ids : terms.convert<arith::TruncIOp>(idType, ids)));
    matrix.sizes.push_back(terms.count(end));
  }
  for (int64_t size : shapeOf(matrix.values))
    matrix.sizes.push_back(indexConstant(size));
  requireSizes(matrix.sizes, getAsIndexOpFoldResult(op.getContext(), op.getType().getShape()),
               "a graph's sparse matrix");
  bool isCoo = graph::SparseFormat::of(op.getType()).layout == SparseLayout::Coo;
  sparseTensors.insert_or_assign(op, isCoo ? matrix : convert(matrix, op.getType()));
  return success();
}

/// A weighted sum, on the graph whose destinations are the matrix's rows.
LogicalResult Normalizer::readSparseProduct(linalg::LinalgOp op) {
  Value lhs = op->getOperand(0), rhs = op->getOperand(1), init = op->getOperand(2);
  if (graph::isSparseType(rhs.getType()) || graph::isSparseType(init.getType()))
    return op.emitOpError("may have a sparse left operand only");
  if (op.hasUserDefinedMaps())
    return op.emitOpError("needs its default 'indexing_maps' for a sparse operand; use "
                          "'linalg.transpose' first");
  if (graph::SparseFormat::of(lhs.getType()).sparseRank != 2)
    return op.emitOpError("needs a matrix with 2 sparse axes; convert it to COO, CSR or CSC");
  Type element = elementOf(init);
  if (elementOf(lhs) != element || elementOf(rhs) != element)
    return op.emitOpError("needs one element type with a sparse operand, got (")
           << op->getOperandTypes() << ")";
  FailureOr<Arrays> matrix = arraysOf(op, lhs), dense = arraysOf(op, rhs),
                    before = arraysOf(op, init);
  if (failed(dense) || failed(before))
    return failure();
  requireRows(dense->sizes[0], matrix->sizes[1], "one row per column of the sparse matrix");
  requireRows(before->sizes[0], matrix->sizes[0], "one row per row of the sparse matrix");

  llvm::SaveAndRestore scope(terms.graph, graphOf(*matrix, /*sourceAxis=*/1));
  Combiner add = isa<FloatType>(element) ? Combiner::addf : Combiner::addi;
  Combiner multiply = isa<FloatType>(element) ? Combiner::mulf : Combiner::muli;
  if (element.isInteger(1))
    add = Combiner::ori;
  Term features = gather(storedTerm(withRows(dense->values)), Key::Source);
  Term weights = terms.broadcast(gather(storedTerm(matrix->values), Key::Edge), features.shape);
  Term sum = terms.reduceMailbox(add, terms.combine(multiply, features, weights));
  Value rows = terms.materialize(sum, terms.count(Key::Destination));
  Type type = cast<RankedTensorType>(init.getType()).clone(sum.element());
  sum = terms.combine(add, lookup(init), Term::whole(retyped(rows, type)));
  sum.extent = lookup(init).extent;
  values.insert_or_assign(op->getResult(0), sum);
  return success();
}

} // namespace edgewise
