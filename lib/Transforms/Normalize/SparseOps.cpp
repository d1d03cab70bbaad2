// Normalisation of sparse tensors: each becomes its arrays, which only the runtime converts.
#include "lib/Transforms/Normalize/Normalizer.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "llvm/ADT/TypeSwitch.h"

namespace edgewise {
using graph::SparseFormat;
using graph::SparseLayout;

namespace {

RankedTensorType typeOf(Value tensor) { return cast<RankedTensorType>(tensor.getType()); }

LogicalResult requireRowsFirst(Operation *op, Type type) {
  if (!graph::isSparseType(type) && dynamicAxisOf(type).value_or(0) != 0)
    return op->emitOpError("uses ")
           << type
           << ", but beside a sparse tensor a dense one may have only its first axis dynamic";
  if (!graph::isSparseType(type) && getElementTypeOrSelf(type).isIndex())
    return op->emitOpError("uses ") << type << ", but needs i64 in the place of index";
  return success();
}

} // namespace

Value Normalizer::indexConstant(int64_t value) {
  return arith::ConstantIndexOp::create(terms.builder, terms.loc, value);
}

Normalizer::Arrays Normalizer::denseArrays(Value tensor) {
  return {SparseLayout::Dense,
          {},
          tensor,
          llvm::map_to_vector(typeOf(tensor).getShape(), [&](int64_t size) {
            return ShapedType::isDynamic(size) ? terms.rowCount(tensor) : indexConstant(size);
          })};
}

FailureOr<Normalizer::Arrays> Normalizer::arraysOf(Operation *user, Value value) {
  if (failed(requireRowsFirst(user, value.getType())))
    return failure();
  return graph::isSparseType(value.getType()) ? sparseTensors.at(value)
                                              : denseArrays(stored(value));
}

Normalizer::Arrays Normalizer::convert(const Arrays &from, Type type, ArrayRef<int64_t> axes) {
  SparseFormat format = SparseFormat::of(type);
  auto sameOrder = llvm::to_vector(llvm::seq<int64_t>(from.sizes.size()));
  auto op = graph::ConvertArraysOp::create(
      terms.builder, terms.loc, format.patternTypes, format.valuesType, from.layout, from.pattern,
      from.values, from.sizes, axes.empty() ? sameOrder : axes, format.layout, ValueRange());
  return {format.layout, llvm::to_vector_of<Value>(op.getNewPattern()), op.getNewValues(),
          op.getResultSizes()};
}

Value Normalizer::retyped(Value tensor, Type type) {
  return tensor.getType() == type ? tensor : convert(denseArrays(tensor), type).values;
}

Value Normalizer::withRows(Value tensor) {
  return retyped(tensor,
                 graph::rowsType(typeOf(tensor).getShape().drop_front(), elementOf(tensor)));
}

void Normalizer::requireSizes(ValueRange actual, ArrayRef<OpFoldResult> expected,
                              const Twine &what) {
  for (auto [axis, size, wanted] : llvm::enumerate(actual, expected)) {
    std::optional<int64_t> constant = getConstantIntValue(wanted);
    if (constant != ShapedType::kDynamic)
      graph::RequireEqualOp::create(terms.builder, terms.loc, size,
                                    constant ? indexConstant(*constant) : cast<Value>(wanted),
                                    ("the size of axis " + Twine(axis) + " of " + what).str());
  }
}

LogicalResult Normalizer::defineAssembled(Value result, ValueRange arrays,
                                          ValueRange dynamicSizes) {
  Arrays tensor{SparseFormat::of(result.getType()).layout,
                llvm::map_to_vector(arrays.drop_back(), [&](Value ids) { return withRows(ids); }),
                withRows(arrays.back()),
                {}};
  for (int64_t size : typeOf(result).getShape()) {
    if (ShapedType::isStatic(size)) {
      tensor.sizes.push_back(indexConstant(size));
      continue;
    }
    FailureOr<Value> extent = extentOf(result.getDefiningOp(), dynamicSizes.front());
    if (failed(extent))
      return failure();
    tensor.sizes.push_back(*extent);
    dynamicSizes = dynamicSizes.drop_front();
  }
  for (Value indices : ArrayRef(tensor.pattern).drop_front(graph::hasOffsets(tensor.layout)))
    requireRows(terms.rowCount(indices), terms.rowCount(tensor.values),
                "one index for each value of its sparse tensor");
  graph::CheckArraysOp::create(terms.builder, terms.loc, tensor.layout, tensor.pattern,
                               tensor.sizes);
  sparseTensors.insert_or_assign(result, tensor);
  return success();
}

LogicalResult Normalizer::readAssemble(graph::AssembleOp op) {
  return defineAssembled(
      op, llvm::map_to_vector(op.getArrays(), [&](Value array) { return stored(array); }),
      op.getSizes());
}

/// Upstream has verified that the types fit the encoding.
LogicalResult Normalizer::readAssemble(sparse_tensor::AssembleOp op) {
  SparseFormat format = SparseFormat::of(op.getType());
  ValueRange levels = op.getLevels();
  bool isMatrix = graph::hasOffsets(format.layout) && format.sparseRank == 2;
  bool isCoo = format.layout == SparseLayout::Coo && format.sparseRank == op.getType().getRank();
  // The indices of COO are the columns of one matrix.
  bool hasColumns = isCoo && format.sparseRank > 1;
  auto hasType = [](Value array, Type element, int64_t rank) {
    return !typeOf(array).getEncoding() && typeOf(array).getRank() == rank &&
           dynamicAxisOf(array.getType()).value_or(0) == 0 &&
           (elementOf(array) == element || (elementOf(array).isIndex() && element.isInteger(64)));
  };
  if (!(isMatrix || isCoo) || levels.size() != 2 || !hasType(levels[0], format.indexType(), 1) ||
      !hasType(levels[1], format.indexType(), 1 + hasColumns) ||
      !hasType(op.getValues(), elementOf(op), 1))
    return op.emitOpError("is compiled only for CSR, CSC, and COO without dense axes or 'soa', "
                          "with positions of the indices' type; use 'graph.assemble'");
  SmallVector<Value> arrays{stored(levels[0]), stored(levels[1]), stored(op.getValues())};
  if (isMatrix)
    return defineAssembled(op, arrays, {});

  Value positions = withRows(arrays[0]), indices = withRows(arrays[1]), values = arrays[2];
  arrays.clear();
  for (int64_t axis = 0; axis < format.sparseRank; ++axis)
    arrays.push_back(hasColumns
                         ? terms.materialize(terms.reindex(
                               Term::whole(indices), {}, terms.builder.getAffineConstantExpr(axis)))
                         : indices);
  arrays.push_back(values);
  if (failed(defineAssembled(op, arrays, {})))
    return failure();
  // The positions are those of a matrix's one row.
  graph::CheckArraysOp::create(terms.builder, terms.loc, SparseLayout::Csr,
                               ValueRange{positions, arrays[0]},
                               ValueRange{indexConstant(1), sparseTensors.at(op).sizes[0]});
  return success();
}

LogicalResult Normalizer::readSparseEmpty(tensor::EmptyOp op) {
  SparseFormat format = SparseFormat::of(op.getType());
  auto noRows = [&](Type element, ArrayRef<int64_t> shape) {
    return terms.materialize(terms.zeros(element, shape), indexConstant(0));
  };
  Arrays empty{SparseLayout::Coo,
               SmallVector<Value>(format.sparseRank, noRows(format.indexType(), {})),
               noRows(elementOf(op), format.valuesType.getShape().drop_front()),
               {}};
  for (OpFoldResult size : op.getMixedSizes()) {
    auto scalar = dyn_cast<Value>(size);
    FailureOr<Value> extent = scalar ? extentOf(op, scalar) : indexConstant(*constantOf(size));
    if (failed(extent))
      return failure();
    empty.sizes.push_back(*extent);
  }
  sparseTensors.insert_or_assign(op, convert(empty, op.getType()));
  return success();
}

LogicalResult Normalizer::readConversion(Value source, Value result, ArrayRef<int64_t> axes) {
  Operation *op = result.getDefiningOp();
  if (elementOf(source) != elementOf(result))
    return op->emitOpError("cannot change the values from ")
           << elementOf(source) << " to " << elementOf(result)
           << "; convert those of 'graph.disassemble' with an arith op";
  FailureOr<Arrays> from = arraysOf(op, source);
  if (failed(from) || failed(requireRowsFirst(op, result.getType())))
    return failure();
  if (!graph::isSparseType(result.getType())) {
    defineStored(result, convert(*from, result.getType(), axes).values);
    return success();
  }
  bool staysAsItIs = isa<sparse_tensor::ConvertOp>(op) &&
                     typeOf(source).getEncoding() == typeOf(result).getEncoding();
  sparseTensors.insert_or_assign(result,
                                 staysAsItIs ? *from : convert(*from, result.getType(), axes));
  return success();
}

LogicalResult Normalizer::readSparseCast(tensor::CastOp op) {
  if (typeOf(op.getSource()).getEncoding() != typeOf(op).getEncoding())
    return op.emitOpError("cannot change the encoding; use 'sparse_tensor.convert'");
  Arrays tensor = sparseTensors.at(op.getSource());
  requireSizes(tensor.sizes, getAsIndexOpFoldResult(op.getContext(), typeOf(op).getShape()),
               "a sparse tensor that is cast");
  sparseTensors.insert_or_assign(op, tensor);
  return success();
}

LogicalResult Normalizer::readSparseTranspose(linalg::TransposeOp op) {
  Value result = op->getResult(0);
  if (failed(readConversion(op.getInput(), result, op.getPermutation())))
    return failure();
  requireSizes(arraysOf(op, op.getInit())->sizes, getAsOpFoldResult(arraysOf(op, result)->sizes),
               "the 'outs' of a transpose");
  return success();
}

/// As upstream does, it counts each element of an entry's value.
LogicalResult Normalizer::readNumberOfEntries(sparse_tensor::NumberOfEntriesOp op) {
  Value entries = sparseTensors.at(op.getTensor()).values;
  Term count = lengthTerm(terms.rowCount(entries));
  if (widthOf(entries) != 1)
    count = terms.apply<arith::MulIOp>(
        {count, terms.splat(terms.builder.getI64IntegerAttr(widthOf(entries)), {})});
  values.insert_or_assign(op, count);
  return success();
}

LogicalResult Normalizer::readSparseOp(Operation *op) {
  return TypeSwitch<Operation *, LogicalResult>(op)
      .Case<graph::AssembleOp, sparse_tensor::AssembleOp>([&](auto op) { return readAssemble(op); })
      .Case([&](graph::DisassembleOp op) {
        const Arrays &tensor = sparseTensors.at(op.getInput());
        for (auto [name, array] : llvm::zip(op.getArrays(), tensor.pattern))
          defineStored(name, array);
        defineStored(op.getArrays().back(), tensor.values);
        return success();
      })
      .Case([&](graph::CoalesceOp op) { return readConversion(op.getInput(), op); })
      .Case([&](sparse_tensor::ConvertOp op) { return readConversion(op.getSource(), op); })
      .Case([&](sparse_tensor::NumberOfEntriesOp op) { return readNumberOfEntries(op); })
      .Case([&](graph::FromSparseOp op) { return readFromSparse(op); })
      .Case([&](graph::ToSparseOp op) { return readToSparse(op); })
      .Case([&](tensor::DimOp op) { return readDim(op); })
      .Case([&](tensor::EmptyOp op) { return readSparseEmpty(op); })
      .Case([&](tensor::CastOp op) { return readSparseCast(op); })
      .Case([&](linalg::TransposeOp op) { return readSparseTranspose(op); })
      .Case<linalg::MatmulOp, linalg::MatvecOp>([&](auto op) { return readSparseProduct(op); })
      .Default([](Operation *op) {
        return op->emitOpError("is not compiled for sparse tensors; work on the arrays of "
                               "'graph.disassemble', or on the graph of 'graph.from_sparse'");
      });
}

} // namespace edgewise
