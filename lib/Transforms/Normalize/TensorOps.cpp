// Normalisation of the tensor dialect's ops.
#include "lib/Transforms/Normalize/Normalizer.h"

#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/CheckedArithmetic.h"

namespace edgewise {
namespace {

/// The sum that picks the one value that a mask leaves.
Combiner picker(Type element) { return isa<FloatType>(element) ? Combiner::addf : Combiner::ori; }

/// The elements before and after the dynamic axis.
std::pair<int64_t, int64_t> sizesAroundDynamicAxis(Type type) {
  Shape shape = staticShapeOf(type);
  std::optional<unsigned> axis = dynamicAxisOf(type);
  if (!axis)
    return {ShapedType::kDynamic, sizeOf(shape)};
  return {sizeOf(ArrayRef(shape).take_front(*axis)), sizeOf(ArrayRef(shape).drop_front(*axis))};
}

} // namespace

std::optional<int64_t> Normalizer::constantOf(OpFoldResult value) {
  auto scalar = dyn_cast<Value>(value);
  auto constant = dyn_cast_if_present<IntegerAttr>(
      scalar ? Attribute(splatOf(lookup(scalar).access.tensor)) : cast<Attribute>(value));
  return constant ? std::optional(constant.getValue().getSExtValue()) : std::nullopt;
}

Term Normalizer::messageAt(const Term &mailbox, const Term &position) {
  Term picked =
      terms.apply<arith::SelectOp>({terms.equal(terms.positions(mailbox.shape), position), mailbox,
                                    terms.zeros(mailbox.element(), mailbox.shape)});
  return terms.reduceMailbox(picker(mailbox.element()), picked);
}

LogicalResult Normalizer::readDim(tensor::DimOp op) {
  auto type = cast<RankedTensorType>(op.getSource().getType());
  std::optional<int64_t> axis = constantOf(op.getIndex());
  if (!axis || *axis < 0 || *axis >= type.getRank())
    return op.emitOpError("needs a constant axis below ") << type.getRank();
  auto extent = [&] {
    return graph::isSparseType(type) ? sparseTensors.at(op.getSource()).sizes[*axis]
                                     : lookup(op.getSource()).extent;
  };
  values.insert_or_assign(
      op, type.isDynamicDim(*axis)
              ? lengthTerm(extent())
              : terms.splat(terms.builder.getI64IntegerAttr(type.getDimSize(*axis)), {}));
  return success();
}

LogicalResult Normalizer::readFilled(Operation *op, const Term &contents, ValueRange dynamicSizes) {
  Term term = terms.broadcast(contents, staticShapeOf(op->getResult(0).getType()));
  if (!dynamicSizes.empty()) {
    FailureOr<Value> extent = extentOf(op, dynamicSizes[0]);
    if (failed(extent))
      return failure();
    term.extent = *extent;
  }
  values.insert_or_assign(op->getResult(0), term);
  return success();
}

LogicalResult Normalizer::readFromElements(tensor::FromElementsOp op) {
  Shape shape = staticShapeOf(op.getType());
  if (op.getElements().empty())
    return define(op, terms.zeros(computeType(elementOf(op)), shape));
  SmallVector<Term> elements =
      llvm::map_to_vector(op.getElements(), [&](Value element) { return operandIn(element, {1}); });
  return define(op, terms.reshape(terms.join(0, elements), shape));
}

LogicalResult Normalizer::readGenerate(tensor::GenerateOp op) {
  llvm::SaveAndRestore scope(
      loops, std::optional(Loops{staticShapeOf(op.getType()), dynamicAxisOf(op.getType())}));
  for (BlockArgument index : op.getBody().getArguments())
    if (!index.use_empty() && failed(readIndex(index, op, index.getArgNumber())))
      return failure();
  FailureOr<SmallVector<Term>> yielded = readRegion(op.getBody(), {});
  return failed(yielded) ? failure() : readFilled(op, yielded->front(), op.getDynamicExtents());
}

LogicalResult Normalizer::readExtract(tensor::ExtractOp op) {
  // A computed index becomes one more axis, along which a mask picks the element.
  Type type = op.getTensor().getType();
  Term source = lookup(op.getTensor());
  const Shape outer = loops ? loops->shape : Shape();
  Shape shape = outer;
  SmallVector<AffineExpr> indices;
  SmallVector<Value> computed;
  SmallVector<Value> operands = op.getIndices();
  for (auto [index, extent] : llvm::zip(dropDynamicAxis<Value>(operands, type), source.shape)) {
    std::optional<int64_t> constant = constantOf(index);
    if (constant && (*constant < 0 || *constant >= extent))
      return op.emitOpError("reads index ") << *constant << " of an axis of " << extent;
    indices.push_back(constant ? terms.builder.getAffineConstantExpr(*constant)
                               : terms.builder.getAffineDimExpr(shape.size()));
    if (!constant) {
      shape.push_back(extent);
      computed.push_back(index);
    }
  }
  std::optional<unsigned> dynamicAxis = dynamicAxisOf(type);
  if (dynamicAxis && failed(requireMailbox(op)))
    return failure();
  if (dynamicAxis && llvm::any_of(operands, [&](Value index) { return lookup(index).onEdges; }))
    return op.emitOpError("cannot read a mailbox at an index that varies along the mailbox");

  SmallVector<AffineExpr> outerAxes(
      terms.builder.getMultiDimIdentityMap(outer.size()).getResults());
  Term result = terms.reindex(source, shape, indices);
  SmallVector<unsigned> axes;
  for (Value index : computed) {
    axes.push_back(outer.size() + axes.size());
    Term isChosen = terms.equal(terms.iota(shape, axes.back()),
                                terms.reindex(operandIn(index, outer), shape, outerAxes));
    result = terms.apply<arith::SelectOp>({isChosen, result, terms.zeros(result.element(), shape)});
  }
  outerAxes.resize(shape.size(), terms.builder.getAffineConstantExpr(0));
  result = terms.reindex(terms.reduce(picker(result.element()), result, axes), outer, outerAxes);
  return define(op,
                dynamicAxis ? messageAt(result, operandIn(operands[*dynamicAxis], outer)) : result);
}

LogicalResult Normalizer::readInsert(tensor::InsertOp op) {
  Term into = lookup(op.getDest());
  if (dynamicAxisOf(op.getType()))
    return op.emitOpError("needs a static tensor, got ") << op.getType();
  Term isChosen = terms.splat(terms.builder.getBoolAttr(true), into.shape);
  for (auto [axis, index] : llvm::enumerate(op.getIndices()))
    isChosen =
        terms.combine(Combiner::andi, isChosen,
                      terms.equal(terms.iota(into.shape, axis), operandIn(index, into.shape)));
  return define(
      op, terms.apply<arith::SelectOp>({isChosen, operandIn(op.getScalar(), into.shape), into}));
}

FailureOr<Normalizer::Slice> Normalizer::readSlice(OffsetSizeAndStrideOpInterface op, Value whole) {
  auto type = cast<RankedTensorType>(whole.getType());
  Slice slice;
  for (auto [extent, mixedOffset, mixedSize, mixedStride] :
       llvm::zip(type.getShape(), op.getMixedOffsets(), op.getMixedSizes(), op.getMixedStrides())) {
    std::optional<int64_t> offset = constantOf(mixedOffset), stride = constantOf(mixedStride);
    auto dynamicSize = dyn_cast<Value>(mixedSize);
    if (!offset || !stride || (dynamicSize && ShapedType::isStatic(extent)))
      return op.emitOpError("needs constant offsets, sizes and strides on static axes");
    if (ShapedType::isStatic(extent)) {
      int64_t size = *constantOf(mixedSize);
      // What selects no element may be any number, and must not reach the index arithmetic.
      int64_t first = size > 0 ? *offset : 0, step = size > 1 ? *stride : 1;
      std::optional<int64_t> last = llvm::checkedMulAdd(size - 1, step, first);
      if (!last)
        return op.emitOpError("reaches past 64-bit indices, with a stride of ") << step;
      if (size > 0 && (std::min(first, *last) < 0 || std::max(first, *last) >= extent))
        return op.emitOpError("reaches from index ")
               << first << " to " << *last << " on an axis of " << extent;
      slice.offsets.push_back(first);
      slice.sizes.push_back(size);
      slice.strides.push_back(step);
    } else if (dynamicSize && offset == 0 && stride == 1) {
      FailureOr<Value> size = extentOf(op, dynamicSize);
      if (failed(size))
        return failure();
      if (*size != lookup(whole).extent)
        requireRows(lookup(whole).extent, *size, "as many rows as the slice of it takes");
    } else if (!dynamicSize && constantOf(mixedSize) == 1 && inReduceRegion) {
      slice.position = offset;
    } else {
      return op.emitOpError("needs to take all of a dynamic axis, or one message of a mailbox");
    }
  }
  return slice;
}

LogicalResult Normalizer::readExtractSlice(tensor::ExtractSliceOp op) {
  FailureOr<Slice> slice = readSlice(op, op.getSource());
  if (failed(slice))
    return failure();
  Term term = terms.slice(lookup(op.getSource()), slice->offsets, slice->sizes, slice->strides);
  if (slice->position)
    term =
        messageAt(term, terms.splat(terms.builder.getI64IntegerAttr(*slice->position), term.shape));
  return define(op, terms.reshape(term, staticShapeOf(op.getType())));
}

LogicalResult Normalizer::readInsertSlice(tensor::InsertSliceOp op) {
  FailureOr<Slice> slice = readSlice(op, op.getDest());
  if (failed(slice))
    return failure();
  if (slice->position || llvm::any_of(slice->strides, [](int64_t stride) { return stride < 1; }))
    return op.emitOpError("needs positive strides, and to write all of a dynamic axis");
  if (sizeOf(slice->sizes) == 0)
    return define(op, lookup(op.getDest()));
  Term source = terms.reshape(lookup(op.getSource()), slice->sizes), into = lookup(op.getDest());
  bool isDense = llvm::all_of(slice->strides, [](int64_t stride) { return stride == 1; });
  return define(op, isDense ? terms.insert(source, into, slice->offsets)
                            : terms.interleave(source, into, slice->offsets, slice->strides));
}

LogicalResult Normalizer::readPad(tensor::PadOp op) {
  std::optional<unsigned> dynamicAxis = dynamicAxisOf(op.getSourceType());
  auto refuse = [&] {
    return op.emitOpError("needs constant padding of at least 0, on static axes");
  };
  if (dynamicAxis != dynamicAxisOf(op.getType()))
    return refuse();
  Shape offsets;
  for (auto [axis, mixedLow, mixedHigh] :
       llvm::enumerate(op.getMixedLowPad(), op.getMixedHighPad())) {
    std::optional<int64_t> low = constantOf(mixedLow), high = constantOf(mixedHigh);
    int64_t added = axis == dynamicAxis
                        ? 0
                        : op.getType().getDimSize(axis) - op.getSourceType().getDimSize(axis);
    if (!low || !high || *low < 0 || *high < 0 || llvm::checkedAdd(*low, *high) != added)
      return refuse();
    if (axis != dynamicAxis)
      offsets.push_back(*low);
  }
  llvm::SaveAndRestore scope(loops, std::optional(Loops{staticShapeOf(op.getType()), dynamicAxis}));
  for (BlockArgument index : op.getRegion().getArguments())
    if (!index.use_empty() && failed(readIndex(index, op, index.getArgNumber())))
      return failure();
  FailureOr<SmallVector<Term>> padding = readRegion(op.getRegion(), {});
  if (failed(padding))
    return failure();
  return define(op, terms.insert(lookup(op.getSource()), padding->front(), offsets));
}

LogicalResult Normalizer::readConcat(tensor::ConcatOp op) {
  unsigned axis = op.getDim();
  std::optional<unsigned> dynamicAxis = dynamicAxisOf(op.getType());
  if (dynamicAxis == axis || llvm::any_of(op.getOperandTypes(), [&](Type type) {
        return dynamicAxisOf(type) != dynamicAxis;
      }))
    return op.emitOpError(
        "needs to join along a static axis, and the same dynamic axis throughout");
  SmallVector<Term> pieces =
      llvm::map_to_vector(op.getInputs(), [&](Value input) { return lookup(input); });
  return define(op, terms.join(axis - (dynamicAxis.value_or(axis) < axis), pieces));
}

LogicalResult Normalizer::readReshape(Operation *op) {
  Value source = op->getOperand(0), result = op->getResult(0);
  ArrayRef from = cast<ShapedType>(source.getType()).getShape(),
           to = cast<ShapedType>(result.getType()).getShape();
  // Between graph ops, a cast may turn a static first axis into rows, or the reverse.
  if (isa<tensor::CastOp>(op) && isa<func::FuncOp>(op->getParentOp()) &&
      hasRows(source) != hasRows(result) && from.drop_front() == to.drop_front() &&
      ShapedType::isStaticShape(to.drop_front())) {
    Value tensor = stored(source);
    if (hasRows(source))
      requireSizes(terms.rowCount(tensor), {terms.builder.getIndexAttr(to[0])}, "a cast tensor");
    defineStored(result, retyped(tensor, result.getType()));
    return success();
  }
  if (sizesAroundDynamicAxis(source.getType()) != sizesAroundDynamicAxis(result.getType()))
    return op->emitOpError("needs to leave the dynamic axis alone, and the others static, got ")
           << source.getType() << " to " << result.getType();
  return define(result, terms.reshape(lookup(source), staticShapeOf(result.getType())));
}

LogicalResult Normalizer::readTensorOp(Operation *op) {
  return TypeSwitch<Operation *, LogicalResult>(op)
      .Case([&](tensor::EmptyOp op) {
        return readFilled(op, terms.zeros(computeType(elementOf(op)), {}), op.getDynamicSizes());
      })
      .Case([&](tensor::SplatOp op) {
        return readFilled(op, lookup(op.getInput()), op.getDynamicSizes());
      })
      .Case([&](tensor::DimOp op) { return readDim(op); })
      .Case([&](tensor::FromElementsOp op) { return readFromElements(op); })
      .Case([&](tensor::GenerateOp op) { return readGenerate(op); })
      .Case([&](tensor::ExtractOp op) { return readExtract(op); })
      .Case([&](tensor::InsertOp op) { return readInsert(op); })
      .Case([&](tensor::ExtractSliceOp op) { return readExtractSlice(op); })
      .Case([&](tensor::InsertSliceOp op) { return readInsertSlice(op); })
      .Case([&](tensor::PadOp op) { return readPad(op); })
      .Case([&](tensor::ConcatOp op) { return readConcat(op); })
      .Case<tensor::ExpandShapeOp, tensor::CollapseShapeOp, tensor::ReshapeOp, tensor::CastOp>(
          [&](Operation *op) { return readReshape(op); })
      .Default([](Operation *op) { return op->emitOpError("is not compiled"); });
}

} // namespace edgewise
