#include "lib/Conversion/GraphToSparse/Evaluator.h"

#include "mlir/Dialect/Affine/Utils.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/AffineExprVisitor.h"

namespace edgewise::cpu {

std::optional<LinearOffset> LinearOffset::match(AffineExpr expr, unsigned loops) {
  SimpleAffineExprFlattener flattener(loops, 0);
  if (failed(flattener.walkPostOrder(expr)) || flattener.numLocals != 0)
    return std::nullopt;
  ArrayRef<int64_t> terms = flattener.operandExprStack.back();
  return LinearOffset{terms.back(), Shape(terms.drop_back())};
}

void Evaluator::select(const Lanes &selected, ArrayRef<Value> reducedValues) {
  lanes = selected;
  reduced.assign(reducedValues);
  values.clear();
}

Offset Evaluator::offsetInRow(AffineExpr expr, const Lane &lane) {
  auto [entry, isNew] = rowParts.try_emplace(expr);
  RowPart &part = entry->second;
  if (isNew && (part.linear = LinearOffset::match(expr, loops.size())))
    for (auto [loop, stride] : llvm::zip(loops, part.linear->strides))
      part.base = builder.add(part.base, builder.mul(loop, stride));
  if (part.linear)
    return {part.base, part.linear->constant + linearize(lane.offsets, part.linear->strides)};

  SmallVector<AffineExpr> shifted;
  for (auto [index, loop, offset] : llvm::enumerate(loops, lane.offsets))
    shifted.push_back(loop ? builder.getAffineDimExpr(index) + offset : builder.getAffineConstantExpr(offset));
  expr = expr.replaceDims(shifted);
  if (auto constant = dyn_cast<AffineConstantExpr>(expr))
    return {{}, constant.getValue()};
  SmallVector<Value> dims = llvm::map_to_vector(loops, [&](Value loop) { return builder.index({loop}); });
  return {affine::expandAffineExpr(builder, builder.getLoc(), expr, dims, {})};
}

Offset Evaluator::startOfRow(const Address &address, int64_t slot) {
  auto rowOf = [&](int64_t slot) {
    auto [entry, isNew] = rows.try_emplace({address.row, slot});
    if (isNew)
      entry->second = context.rowOf(builder, cursor, address.row, slot);
    return entry->second;
  };
  Offset row = rowOf(slot);
  // Rows that follow one another share the base of the first.
  if (row.constant != 0)
    row.base = rowOf(0).base;
  int64_t width = context.plan.buffers[address.buffer].width;
  auto [entry, isNew] = products.try_emplace({row.base, width});
  if (isNew)
    entry->second = builder.mul(row.base, width);
  return {entry->second, row.constant * width};
}

SmallVector<Offset> Evaluator::addressesOf(const Address &address) {
  return llvm::map_to_vector(lanes, [&](const Lane &lane) {
    Offset row = startOfRow(address, lane.slot), within = offsetInRow(address.offset, lane);
    if (context.isScattered(address.row)) {
      auto *range = llvm::find_if(loadedRanges, [&](const LoadedRange &range) {
        return range.address.buffer == address.buffer && range.address.row == address.row &&
               range.within == within.base;
      });
      if (range == loadedRanges.end())
        range = &loadedRanges.emplace_back(LoadedRange{address, within.base, within.constant, within.constant});
      range->first = std::min(range->first, within.constant);
      range->last = std::max(range->last, within.constant);
    }
    auto [entry, isNew] = sums.try_emplace({row.base, within.base});
    if (isNew)
      entry->second = builder.add(row.base, within.base);
    return Offset{entry->second, row.constant + within.constant};
  });
}

SmallVector<Offset> Evaluator::indicesInRow() {
  AffineExpr inOrder = builder.getAffineConstantExpr(0);
  for (auto [loop, stride] : llvm::enumerate(computeStrides(stage.shape)))
    inOrder = inOrder + builder.getAffineDimExpr(loop) * stride;
  return llvm::map_to_vector(lanes, [&](const Lane &lane) { return offsetInRow(inOrder, lane); });
}

Value Evaluator::perSlot(function_ref<Value(int64_t)> indexOfSlot) {
  std::map<int64_t, Value> ofSlot;
  SmallVector<Value> elements;
  for (const Lane &lane : lanes) {
    Value &element = ofSlot[lane.slot];
    if (!element)
      element = arith::IndexCastOp::create(builder, builder.getI64Type(), indexOfSlot(lane.slot));
    elements.push_back(element);
  }
  if (ofSlot.size() == 1)
    return elements[0];
  return vector::FromElementsOp::create(builder, VectorType::get(elements.size(), builder.getI64Type()), elements);
}

Value Evaluator::idOf(graph::Key key, int64_t slot) {
  if (key != graph::Key::Position)
    return builder.index(context.rowOf(builder, cursor, rowIndexOf(key), slot));
  Value first = builder.loadIndex(context.offsets, idOf(graph::Key::Destination, slot));
  return builder.sub(builder.add(cursor.edge, slot), first);
}

Value Evaluator::compute(const Expr &expr) {
  switch (expr.kind) {
  case Expr::Kind::Load:
    return vectors.load(context.buffers[expr.address.buffer], expr.element, addressesOf(expr.address));
  case Expr::Kind::Constant:
    return arith::ConstantOp::create(builder, expr.constant);
  case Expr::Kind::Id:
    return perSlot([&](int64_t slot) { return idOf(expr.key, slot); });
  case Expr::Kind::Degree:
    return perSlot([&](int64_t slot) {
      Value row = idOf(graph::Key::Destination, slot);
      Value begin = builder.loadIndex(context.offsets, row);
      return builder.sub(builder.loadIndex(context.offsets, builder.add(row, 1)), begin);
    });
  case Expr::Kind::Scalar:
    return vectors.apply(expr.scalar, llvm::map_to_vector(expr.operands, [&](unsigned operand) {
                           return evaluate(operand);
                         }));
  case Expr::Kind::Reduced:
    return reduced[expr.reduction];
  }
  llvm_unreachable("unknown kind");
}

Value Evaluator::evaluate(unsigned expr) {
  if (Value known = values.lookup(expr))
    return known;
  Value value = compute(stage.exprs[expr]);
  return values[expr] = value;
}

Value Evaluator::accumulate(const Reduction &reduction, Value accumulator) {
  return vectors.accumulate(
      reduction.combiner, accumulator,
      llvm::map_to_vector(reduction.inputs, [&](unsigned input) { return evaluate(input); }));
}

void Evaluator::write(const Write &write) {
  Value value = evaluate(write.expr);
  vectors.store(context.buffers[write.address.buffer], value, addressesOf(write.address));
}

void Evaluator::prefetch(const Address &address, int64_t slot, Value within, int64_t first, int64_t last) {
  constexpr int64_t kLineBytes = 64, kMaxLines = 16;
  const Buffer &buffer = context.plan.buffers[address.buffer];
  int64_t line = kLineBytes / byteSize(buffer.element);
  last = std::min(last, first + kMaxLines * line - 1);
  SmallVector<int64_t> elements;
  for (int64_t element = first; element <= last; element += line)
    elements.push_back(element);
  // Unless rows keep to the lines' boundaries, the range may reach into one more.
  if (buffer.width % line != 0 && line % buffer.width != 0 && elements.back() != last)
    elements.push_back(last);
  Value start = builder.add(builder.index(startOfRow(address, slot)), within);
  for (int64_t element : elements)
    memref::PrefetchOp::create(builder, context.buffers[address.buffer], builder.add(start, element),
                               /*isWrite=*/false, /*localityHint=*/3, /*isDataCache=*/true);
}

void Evaluator::prefetchLoaded(int64_t distance) {
  for (const LoadedRange &range : loadedRanges)
    prefetch(range.address, distance, range.within, range.first, range.last);
}

} // namespace edgewise::cpu
