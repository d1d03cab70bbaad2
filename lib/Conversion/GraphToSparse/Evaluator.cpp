#include "lib/Conversion/GraphToSparse/Evaluator.h"

#include "edgewise/module_abi.h"

#include "mlir/Dialect/Affine/Utils.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/AffineExprVisitor.h"

namespace edgewise::cpu {

/// After this many, the hardware has seen the pattern.
constexpr size_t kMaxPrefetchedLines = 16;

std::optional<LinearOffset> LinearOffset::match(AffineExpr expr, unsigned loops) {
  SimpleAffineExprFlattener flattener(loops, 0);
  if (failed(flattener.walkPostOrder(expr)) || flattener.numLocals != 0)
    return std::nullopt;
  ArrayRef<int64_t> terms = flattener.operandExprStack.back();
  return LinearOffset{terms.back(), Shape(terms.drop_back())};
}

void Evaluator::select(const Lanes &selected) {
  lanes = selected;
  values.clear();
}

Offset Evaluator::offsetInRow(AffineExpr expr, const Lane &lane) {
  auto [entry, isNew] = rowParts.try_emplace(expr);
  RowPart &part = entry->second;
  if (isNew)
    part.linear = LinearOffset::match(expr, loops.size());
  if (isNew && part.linear)
    for (auto [loop, stride] : llvm::zip(loops, part.linear->strides))
      part.base = builder.add(part.base, builder.mul(loop, stride));
  if (part.linear)
    return {part.base, part.linear->constant + linearize(lane.offsets, part.linear->strides)};

  SmallVector<AffineExpr> shifted;
  for (auto [index, loop, offset] : llvm::enumerate(loops, lane.offsets))
    shifted.push_back(loop ? builder.getAffineDimExpr(index) + offset
                           : builder.getAffineConstantExpr(offset));
  expr = expr.replaceDims(shifted);
  if (auto constant = dyn_cast<AffineConstantExpr>(expr))
    return {{}, constant.getValue()};
  SmallVector<Value> dims =
      llvm::map_to_vector(loops, [&](Value loop) { return builder.index({loop}); });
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

void Evaluator::touch(const Address &address, int64_t slot, Offset within) {
  if (!context.isScattered(address.row))
    return;
  auto range = llvm::find_if(usedRanges, [&](const UsedRange &range) {
    return range.address.buffer == address.buffer && range.address.row == address.row &&
           range.slot == slot && range.within == within.base;
  });
  if (range == usedRanges.end())
    range =
        usedRanges.insert(range, {address, slot, within.base, within.constant, within.constant});
  range->first = std::min(range->first, within.constant);
  range->last = std::max(range->last, within.constant);
}

void Evaluator::touchRows(const Address &address, int64_t slots) {
  for (int64_t slot = 0; slot < slots; ++slot)
    for (int64_t end : {int64_t{0}, context.plan.buffers[address.buffer].width - 1})
      touch(address, slot, {{}, end});
}

SmallVector<Offset> Evaluator::addressesOf(const Address &address) {
  return llvm::map_to_vector(lanes, [&](const Lane &lane) {
    Offset row = startOfRow(address, lane.slot), within = offsetInRow(address.offset, lane);
    touch(address, lane.slot, within);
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
  return vector::FromElementsOp::create(
      builder, VectorType::get(elements.size(), builder.getI64Type()), elements);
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
    return vectors.load(context.buffers[expr.address.buffer], expr.element,
                        addressesOf(expr.address));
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

void Evaluator::storeOrStream(unsigned buffer, ArrayRef<Store> stores) {
  Value memref = context.buffers[buffer];
  int64_t size = byteSize(context.plan.buffers[buffer].element);
  Value address = builder.add(memref::ExtractAlignedPointerAsIndexOp::create(builder, memref),
                              builder.mul(builder.index(stores[0].addresses[0]), size));
  Value isAligned =
      arith::CmpIOp::create(builder, arith::CmpIPredicate::eq, builder.index(0),
                            arith::AndIOp::create(builder, address, builder.index(kLineBytes - 1)));
  auto branch =
      scf::IfOp::create(builder, arith::AndIOp::create(builder, context.streams, isAligned),
                        /*withElseRegion=*/true);
  OpBuilder::InsertionGuard guard(builder);
  for (bool streaming : {true, false}) {
    builder.setInsertionPoint(streaming ? branch.thenYield() : branch.elseYield());
    for (const Store &store : stores)
      vectors.store(memref, store.value, store.addresses, streaming);
  }
}

void Evaluator::write(ArrayRef<Lanes> tile, ArrayRef<Value> reducedValues) {
  int64_t perSlot = 0;
  for (const Lanes &vector : tile)
    perSlot += llvm::count_if(vector, [](const Lane &lane) { return lane.slot == 0; });
  // Only whole lines are worth streaming. A part of a concatenation need not be contiguous.
  auto canStream = [&](const Write &write) {
    const Buffer &buffer = context.plan.buffers[write.address.buffer];
    return buffer.canStream && buffer.width == sizeOf(stage.shape) &&
           perSlot * byteSize(buffer.element) % kLineBytes == 0;
  };

  // All loads come first, so that LLVM can share them between vectors without proving that no
  // store changes them.
  SmallVector<SmallVector<Store>> delayed(stage.writes.size());
  for (auto [index, vector] : llvm::enumerate(tile)) {
    select(vector);
    reduced = reducedValues.slice(index * stage.reductions.size(), stage.reductions.size());
    for (auto [write, stores] : llvm::zip(stage.writes, delayed))
      stores.push_back({evaluate(write.expr), addressesOf(write.address)});
  }
  for (auto [write, stores] : llvm::zip(stage.writes, delayed)) {
    if (canStream(write))
      storeOrStream(write.address.buffer, stores);
    else
      for (const Store &store : stores)
        vectors.store(context.buffers[write.address.buffer], store.value, store.addresses);
  }
}

/// Whether an earlier stage has read these rows whole, for this block.
bool Evaluator::isInCache(const Address &address) const {
  int64_t width = context.plan.buffers[address.buffer].width;
  return llvm::any_of(ArrayRef(context.plan.stages.data(), &stage), [&](const Stage &earlier) {
    return sizeOf(earlier.shape) * sizeOf(earlier.reduced) >= width &&
           llvm::any_of(earlier.exprs, [&](const Expr &expr) {
             return expr.kind == Expr::Kind::Load && expr.address.buffer == address.buffer &&
                    expr.address.row == address.row;
           });
  });
}

void Evaluator::prefetchAhead(int64_t distance) {
  for (const UsedRange &range : std::exchange(usedRanges, {})) {
    const Buffer &buffer = context.plan.buffers[range.address.buffer];
    int64_t line = kLineBytes / byteSize(buffer.element);
    if (distance == 0 || buffer.canStream || range.slot + distance >= EW_INDEX_PADDING ||
        isInCache(range.address))
      continue;
    // Of the ranges that share a line, the one with its first element fetches it.
    SmallVector<int64_t> elements;
    for (int64_t element = range.within ? range.first : llvm::alignTo(range.first, line);
         element <= range.last && elements.size() < kMaxPrefetchedLines; element += line)
      elements.push_back(element);
    // Unless rows keep to the lines' boundaries, they may reach into one more.
    if (buffer.width % line != 0 && line % buffer.width != 0 &&
        (range.within || range.last == buffer.width - 1))
      elements.push_back(range.last);
    for (int64_t element : elements) {
      Value row = builder.index(startOfRow(range.address, range.slot + distance));
      memref::PrefetchOp::create(builder, context.buffers[range.address.buffer],
                                 builder.add(builder.add(row, range.within), element),
                                 /*isWrite=*/false, /*localityHint=*/3, /*isDataCache=*/true);
    }
  }
}

} // namespace edgewise::cpu
