#include "lib/Dense/DenseBuilder.h"

#include "dialects/graph/SparseFormat.h"
#include "lib/Dense/GraphViews.h"

namespace edgewise {
namespace {

AffineMap writeAccess(Access access, bool rows, ArrayRef<int64_t> loops) {
  MLIRContext *context = access.tensor.getContext();
  SmallVector<AffineExpr> results;
  if (hasRows(access.tensor))
    results.push_back(getAffineDimExpr(0, context));
  for (auto [index, extent] : llvm::zip(access.map.getResults(), shapeOf(access.tensor))) {
    AffineExpr result = index;
    // Linalg takes a bare loop to span its whole axis, so a leading slice must not be bare.
    if (auto loop = dyn_cast<AffineDimExpr>(index); loop && loops[loop.getPosition()] != extent)
      result = result % loops[loop.getPosition()];
    results.push_back(result.shiftDims(loops.size(), rows));
  }
  return AffineMap::get(loops.size() + rows, 0, results, context);
}

} // namespace

Value DenseBuilder::generic(ArrayRef<int64_t> shape, ArrayRef<int64_t> reduced, Type element,
                            ArrayRef<Access> inputs, Value rows, TypedAttr initial, ScalarFn body) {
  for (const Access &input : inputs)
    if (!rows && hasRows(input.tensor))
      rows = rowCount(input.tensor);
  RankedTensorType type =
      rows ? graph::rowsType(shape, element) : RankedTensorType::get(shape, element);
  Value init = tensor::EmptyOp::create(builder, loc, type, rows ? ValueRange(rows) : ValueRange());
  if (initial) {
    Value value = arith::ConstantOp::create(builder, loc, initial);
    init = linalg::FillOp::create(builder, loc, value, init).getResult(0);
  }

  Shape loops(shape);
  llvm::append_range(loops, reduced);
  SmallVector<Value> tensors;
  SmallVector<AffineMap> maps;
  for (const Access &input : inputs) {
    tensors.push_back(input.tensor);
    maps.push_back(writeAccess(input, static_cast<bool>(rows), loops));
  }
  SmallVector<utils::IteratorType> iterators(type.getRank(), utils::IteratorType::parallel);
  iterators.append(reduced.size(), utils::IteratorType::reduction);
  maps.push_back(builder.getMultiDimIdentityMap(iterators.size()).getSliceMap(0, type.getRank()));
  return linalg::GenericOp::create(builder, loc, type, tensors, init, maps, iterators,
                                   [&](OpBuilder &b, Location loc, ValueRange arguments) {
                                     linalg::YieldOp::create(b, loc, body(b, loc, arguments));
                                   })
      .getResult(0);
}

Access DenseBuilder::constant(TypedAttr value, unsigned rank) {
  auto elements =
      DenseElementsAttr::get(RankedTensorType::get({}, value.getType()), Attribute(value));
  return {arith::ConstantOp::create(builder, loc, elements),
          AffineMap::get(rank, 0, builder.getContext())};
}

Value DenseBuilder::copy(ArrayRef<int64_t> shape, Access input, Value rows) {
  if (hasRows(input.tensor))
    rows = {};
  if (!rows && shapeOf(input.tensor) == shape && input.isInOrder(shape))
    return input.tensor;
  return generic(shape, {}, elementOf(input.tensor), input, rows, {},
                 [](OpBuilder &, Location, ValueRange arguments) { return arguments[0]; });
}

Value DenseBuilder::map(ArrayRef<int64_t> shape, Type element, ArrayRef<Access> inputs,
                        ScalarFn scalar) {
  return generic(shape, {}, element, inputs, {}, {},
                 [&](OpBuilder &b, Location loc, ValueRange arguments) {
                   return scalar(b, loc, arguments.drop_back());
                 });
}

Value DenseBuilder::map(ArrayRef<int64_t> shape, const DenseOp &like, ArrayRef<Access> inputs) {
  return map(shape, like.scalar.getType(), inputs,
             [&](OpBuilder &b, Location, ValueRange operands) {
               Operation *scalar = b.clone(*like.scalar.getOwner());
               scalar->setOperands(operands);
               return scalar->getResult(like.scalar.getResultNumber());
             });
}

Value DenseBuilder::reduction(Combiner combiner, ArrayRef<int64_t> shape, ArrayRef<int64_t> reduced,
                              Access input) {
  Type element = elementOf(input.tensor);
  return generic(shape, reduced, element, input, {}, identityOf(combiner, element),
                 [&](OpBuilder &b, Location loc, ValueRange arguments) {
                   return arith::getReductionOp(combiner, b, loc, arguments[1], arguments[0]);
                 });
}

Value DenseBuilder::product(ArrayRef<int64_t> shape, ArrayRef<int64_t> reduced, Access lhs,
                            Access rhs) {
  Type element = elementOf(lhs.tensor);
  return generic(shape, reduced, element, {lhs, rhs}, {}, builder.getZeroAttr(element),
                 [](OpBuilder &b, Location loc, ValueRange arguments) -> Value {
                   Value term = arith::MulFOp::create(b, loc, arguments[0], arguments[1]);
                   return arith::AddFOp::create(b, loc, arguments[2], term);
                 });
}

Value DenseBuilder::concat(unsigned axis, ValueRange inputs) {
  if (inputs.size() == 1)
    return inputs[0];
  auto withRows = llvm::find_if(inputs, hasRows);
  Value rows = withRows == inputs.end() ? Value() : rowCount(*withRows);
  SmallVector<Value> pieces = llvm::map_to_vector(
      inputs, [&](Value input) { return copy(shapeOf(input), Access::whole(input), rows); });
  return tensor::ConcatOp::create(builder, loc, axis + static_cast<bool>(rows), pieces);
}

Value DenseBuilder::rebuild(const DenseOp &op, ValueRange tensors) {
  SmallVector<Access> inputs = op.inputs;
  for (auto [input, tensor] : llvm::zip_equal(inputs, tensors))
    input.tensor = tensor;
  switch (op.kind) {
  case DenseOp::Kind::Copy:
    return copy(op.shape, inputs[0]);
  case DenseOp::Kind::Map:
    return map(op.shape, op, inputs);
  case DenseOp::Kind::Reduction:
    return reduction(op.combiner, op.shape, op.reduced, inputs[0]);
  case DenseOp::Kind::Product:
    return product(op.shape, op.reduced, inputs[0], inputs[1]);
  case DenseOp::Kind::Concat:
    return concat(op.axis, tensors);
  }
  llvm_unreachable("unknown kind");
}

Value DenseBuilder::hasInEdges(Value graph) {
  Access degrees = Access::whole(graph::DegreesOp::create(builder, loc, graph));
  return map({}, builder.getI1Type(), {degrees, constant(builder.getI64IntegerAttr(0))},
             [](OpBuilder &b, Location loc, ValueRange operands) -> Value {
               return arith::CmpIOp::create(b, loc, arith::CmpIPredicate::ne, operands[0],
                                            operands[1]);
             });
}

Value DenseBuilder::zeroIfEmpty(Value graph, Value value) {
  Value received = hasInEdges(graph);
  Access zero = constant(builder.getZeroAttr(elementOf(value)), shapeOf(value).size());
  return map<arith::SelectOp>(shapeOf(value), {{received, zero.map}, Access::whole(value), zero});
}

Value DenseBuilder::degreesAs(Value graph, Type element) {
  return map({}, element, Access::whole(graph::DegreesOp::create(builder, loc, graph)),
             [&](OpBuilder &b, Location loc, ValueRange operands) -> Value {
               return arith::SIToFPOp::create(b, loc, element, operands[0]);
             });
}

Value DenseBuilder::rowCount(Value tensor) {
  Operation *op = tensor.getDefiningOp();
  auto count = [&](Value graph, graph::Key key) {
    return graph::CountOp::create(builder, loc, graph, key);
  };
  if (isa_and_present<graph::GatherOp, graph::EdgesOp>(op)) {
    auto loops = op->getOperand(0).getDefiningOp<graph::FromIdsOp>();
    return loops ? rowCount(loops.getIds()) : count(op->getOperand(0), graph::Key::Edge);
  }
  if (isa_and_present<graph::ReduceOp, graph::DegreesOp>(op))
    return count(op->getOperand(0), graph::Key::Destination);
  if (auto structured = dyn_cast_if_present<DestinationStyleOpInterface>(op))
    return rowCount(structured.getDpsInits()[0]);
  if (isa_and_present<tensor::ConcatOp, graph::InMemoryOp>(op))
    return rowCount(op->getOperand(0));
  if (auto array = dyn_cast_if_present<graph::ArrayOp>(op))
    if (std::optional<graph::Key> key = countOf(array.getKind()))
      return count(array.getGraph(), *key);
  if (auto empty = dyn_cast_if_present<tensor::EmptyOp>(op))
    return empty.getDynamicSizes()[0];
  if (auto convert = dyn_cast_if_present<graph::ConvertArraysOp>(op)) {
    ValueRange pattern = convert.getResultPattern();
    if (pattern.empty())
      return convert.getResultSizes()[0];
    bool isOffsets = graph::hasOffsets(convert.getTo()) && tensor == pattern.front();
    if (!isOffsets && tensor != pattern.back())
      return rowCount(pattern.back());
  }
  return tensor::DimOp::create(builder, loc, tensor, 0);
}

} // namespace edgewise
