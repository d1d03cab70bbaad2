#include "lib/Transforms/Normalize/Normalizer.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "llvm/Support/CheckedArithmetic.h"

namespace edgewise {
namespace {

/// Later passes recurse along chains of ops, so this bounds their stack as well as compile time.
constexpr int64_t kMaxOps = 20000;
/// Compile time grows with the square of the rank.
constexpr int64_t kMaxRank = 1024;

bool fitsRowLimit(ArrayRef<int64_t> shape) {
  std::optional<int64_t> size = 1;
  for (int64_t extent : shape)
    if (size)
      size = llvm::checkedMul(*size, std::max<int64_t>(extent, 1));
  return size && *size <= graph::kMaxRowElements;
}

LogicalResult checkType(Operation *op, Type type) {
  if (isa<graph::GraphType>(type))
    return success();
  if (graph::isSparseType(type)) {
    FailureOr<graph::SparseFormat> format = graph::SparseFormat::of(type, op);
    return failed(format) ? failure() : checkType(op, format->valuesType);
  }
  auto tensor = dyn_cast<RankedTensorType>(type);
  Type element = tensor ? tensor.getElementType() : type;
  if ((!graph::isElementType(element) && !element.isIndex()) || (tensor && tensor.getEncoding()))
    return op->emitOpError("uses the type ")
           << type
           << "; only graphs, and scalars and dense or sparse tensors of f16, bf16, f32, f64, i1, "
           << "i8, i16, i32, i64 or index are compiled";
  if (tensor && tensor.getRank() > kMaxRank)
    return op->emitOpError("uses a tensor of rank ")
           << tensor.getRank() << ", which is past the limit of " << kMaxRank;
  if (tensor && tensor.getNumDynamicDims() > 1)
    return op->emitOpError("uses ") << type << ", but a tensor may have one dynamic axis at most";
  if (!fitsRowLimit(staticShapeOf(type)))
    return op->emitOpError("uses ") << type << ", but a row or a static tensor may have "
                                    << graph::kMaxRowElements << " elements at most";
  return success();
}

bool hasSparseValues(Operation *op) {
  return llvm::any_of(op->getOperandTypes(), graph::isSparseType) ||
         llvm::any_of(op->getResultTypes(), graph::isSparseType);
}

std::string describeRows(Value count, Location user) {
  if (auto dim = count.getDefiningOp<tensor::DimOp>())
    if (auto argument = dyn_cast<BlockArgument>(dim.getSource()))
      return "argument " + std::to_string(argument.getArgNumber());
  if (auto position = user->findInstanceOf<FileLineColLoc>())
    return "an operand on line " + std::to_string(position.getLine());
  return "an operand";
}

} // namespace

std::optional<unsigned> dynamicAxisOf(Type type) {
  if (auto tensor = dyn_cast<RankedTensorType>(type))
    for (unsigned axis = 0; axis < tensor.getRank(); ++axis)
      if (tensor.isDynamicDim(axis))
        return axis;
  return std::nullopt;
}

Shape staticShapeOf(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return tensor ? Shape(dropDynamicAxis(tensor.getShape(), type)) : Shape();
}

LogicalResult Normalizer::run(func::FuncOp source, func::FuncOp target) {
  for (auto [from, to] : llvm::zip(source.getArguments(), target.getArguments())) {
    if (isa<NoneType>(from.getType()) && from.use_empty())
      continue;
    if (failed(checkType(source, from.getType())))
      return failure();
    if (isa<graph::GraphType>(from.getType()))
      graphs[from] = to;
    else
      defineStored(from, to);
  }
  callStack.push_back(source);
  for (Operation &op : source.front().without_terminator())
    if (failed(read(&op)))
      return failure();
  Operation *terminator = source.front().getTerminator();
  terms.loc = terminator->getLoc();
  func::ReturnOp::create(
      terms.builder, terms.loc,
      llvm::map_to_vector(terminator->getOperands(), [&](Value value) { return stored(value); }));
  return success();
}

LogicalResult Normalizer::checkTypes(Operation *op) {
  for (Type type : op->getResultTypes())
    if (failed(checkType(op, type)))
      return failure();
  if ((terms.graph || loops) && hasSparseValues(op))
    return op->emitOpError("uses a sparse tensor inside a region; take its arrays outside, with "
                           "'graph.disassemble' or 'graph.from_sparse'");
  if (!terms.graph)
    return success();
  for (Value operand : op->getOperands())
    if (dynamicAxisOf(operand.getType()) && lookup(operand).extent != terms.graph)
      return op->emitOpError("uses a whole-graph tensor inside a region; pass it in src(...), "
                             "dst(...) or edge(...) instead");
  return success();
}

LogicalResult Normalizer::read(Operation *op) {
  if (++opsRead > kMaxOps)
    return op->emitOpError("is past the limit of ")
           << kMaxOps << " ops in a function and its calls";
  llvm::SaveAndRestore location(terms.loc, op->getLoc());
  return failure(failed(checkTypes(op)) || failed(dispatch(op)));
}

/// Checks come before the ops that rely on them.
void Normalizer::requireEqualRows(Operation *op) {
  Value first;
  for (Value operand : op->getOperands()) {
    if (!dynamicAxisOf(operand.getType()))
      continue;
    Value extent = lookup(operand).extent;
    if (!first)
      first = extent;
    else if (extent != first)
      requireRows(extent, first, "as many rows as " + describeRows(first, terms.loc));
  }
}

LogicalResult Normalizer::dispatch(Operation *op) {
  if (auto constant = dyn_cast<arith::ConstantOp>(op); constant && !hasSparseValues(op))
    return readConstant(constant);
  if (auto call = dyn_cast<func::CallOp>(op))
    return readCall(call);
  if (hasSparseValues(op))
    return readSparseOp(op);
  bool hasTensors = llvm::any_of(op->getResultTypes(), llvm::IsaPred<TensorType>);
  bool isGraphOp = isa<graph::GraphDialect>(op->getDialect()) && !isa<graph::DetachOp>(op);
  if (loops && (hasTensors || isGraphOp))
    return op->emitOpError("is not compiled inside the body of a linalg or tensor op");
  if (isGraphOp && !isa<graph::BinaryOp, graph::RandomOp>(op))
    return readGraphOp(op);

  if (llvm::any_of(op->getOperandTypes(), llvm::IsaPred<graph::GraphType>) ||
      llvm::any_of(op->getResultTypes(), llvm::IsaPred<graph::GraphType>))
    return op->emitOpError("cannot take or give a graph");
  requireEqualRows(op);
  if (auto binary = dyn_cast<graph::BinaryOp>(op))
    return readBinary(binary);
  if (auto random = dyn_cast<graph::RandomOp>(op))
    return readRandom(random);
  if (isa<arith::ArithDialect, math::MathDialect>(op->getDialect()) || isa<graph::DetachOp>(op))
    return readElementwise(op);
  if (isa<tensor::TensorDialect>(op->getDialect()))
    return readTensorOp(op);
  if (auto convert = dyn_cast<sparse_tensor::ConvertOp>(op);
      convert && elementOf(convert) == elementOf(convert.getSource()))
    return readReshape(op);
  if (auto structured = dyn_cast<linalg::LinalgOp>(op))
    return readStructured(structured);
  if (auto softmax = dyn_cast<linalg::SoftmaxOp>(op))
    return readSoftmax(softmax);
  if (auto index = dyn_cast<linalg::IndexOp>(op))
    return readIndex(index, op, index.getDim());
  return op->emitOpError("is not compiled; programs use graph, arith, math, linalg and tensor ops");
}

LogicalResult Normalizer::readCall(func::CallOp call) {
  constexpr size_t kMaxCallDepth = 64;
  auto callee = SymbolTable::lookupNearestSymbolFrom<func::FuncOp>(call, call.getCalleeAttr());
  if (!isStraightLine(callee))
    return call.emitOpError("needs '") << call.getCallee() << "' to be one block that returns";
  if (llvm::is_contained(callStack, callee) || callStack.size() > kMaxCallDepth)
    return call.emitOpError("recurses, or nests calls more than ") << kMaxCallDepth << " deep";

  auto bind = [&](ValueRange names, ValueRange sources) {
    for (auto [name, source] : llvm::zip_equal(names, sources)) {
      if (isa<graph::GraphType>(name.getType()))
        graphs[name] = graphs.lookup(source);
      else if (graph::isSparseType(name.getType()))
        sparseTensors.insert_or_assign(name, Arrays(sparseTensors.at(source)));
      else
        values.insert_or_assign(name, lookup(source));
    }
  };
  bind(callee.getArguments(), call.getOperands());
  callStack.push_back(callee);
  for (Operation &op : callee.front().without_terminator())
    if (failed(read(&op)))
      return failure();
  callStack.pop_back();
  bind(call.getResults(), callee.front().getTerminator()->getOperands());
  return success();
}

FailureOr<SmallVector<Term>> Normalizer::readRegion(Region &region, ArrayRef<Term> arguments) {
  // Trailing arguments are optional.
  for (auto [name, term] : llvm::zip(region.getArguments(), arguments))
    values.insert_or_assign(name, term);
  for (Operation &op : region.front().without_terminator())
    if (failed(read(&op)))
      return failure();
  return llvm::map_to_vector(graph::yieldedValues(region), [&](Value value) {
    return loops ? operandIn(value, loops->shape) : lookup(value);
  });
}

LogicalResult Normalizer::define(Value result, Term term) {
  term.extent = {};
  if (dynamicAxisOf(result.getType())) {
    for (Value operand : result.getDefiningOp()->getOperands())
      if (!term.extent && dynamicAxisOf(operand.getType()))
        term.extent = lookup(operand).extent;
    if (!term.extent)
      return result.getDefiningOp()->emitOpError("needs a static result type, got ")
             << result.getType();
  }
  values.insert_or_assign(result, std::move(term));
  return success();
}

Term Normalizer::storedTerm(Value tensor) {
  Term term = terms.widen(Term::whole(tensor));
  term.extent = hasRows(tensor) ? terms.rowCount(tensor) : Value();
  return term;
}

void Normalizer::defineStored(Value result, Value tensor) {
  values.insert_or_assign(result, storedTerm(tensor));
}

Value Normalizer::stored(Value value) {
  Term term = lookup(value);
  return terms.materialize(terms.narrow(term, elementOf(value)),
                           dynamicAxisOf(value.getType()) ? term.extent : Value());
}

Term Normalizer::lengthTerm(Value extent) {
  Term term;
  if (extent == terms.graph) {
    term = terms.degrees({});
  } else {
    Type i64 = terms.builder.getI64Type();
    Value count = arith::IndexCastOp::create(terms.builder, terms.loc, i64, extent);
    term = Term::whole(tensor::FromElementsOp::create(terms.builder, terms.loc,
                                                      RankedTensorType::get({}, i64), count));
  }
  term.extent = extent;
  return term;
}

FailureOr<Value> Normalizer::extentOf(Operation *user, Value scalar) {
  Term term = lookup(scalar);
  if (terms.graph) {
    if (term.extent == terms.graph)
      return term.extent;
    return user->emitOpError("needs a static size; in a region only a mailbox's length is dynamic");
  }
  if (term.extent)
    return term.extent;
  OpBuilder &builder = terms.builder;
  if (std::optional<int64_t> constant = constantOf(scalar); constant && *constant >= 0)
    return Value(arith::ConstantIndexOp::create(builder, terms.loc, *constant));
  Value tensor = term.access.tensor;
  if (!isa<BlockArgument>(tensor) || !shapeOf(tensor).empty() || hasRows(tensor))
    return user->emitOpError("needs a count that is a constant of at least 0, an 'index' argument, "
                             "a 'tensor.dim' or a 'graph.count'");
  Value argument = tensor::ExtractOp::create(builder, terms.loc, tensor, ValueRange());
  return Value(arith::IndexCastOp::create(builder, terms.loc, builder.getIndexType(), argument));
}

void Normalizer::requireRows(Value actual, Value expected, const Twine &rule) {
  graph::RequireEqualOp::create(terms.builder, terms.loc, actual, expected,
                                (describeRows(actual, terms.loc) + " needs " + rule).str());
}

} // namespace edgewise
