#include "lib/Conversion/GraphToSparse/BlockContext.h"

#include "lib/Conversion/KernelFunction.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace edgewise::cpu {

Value IndexBuilder::index(int64_t constant) {
  return arith::ConstantIndexOp::create(*this, constant);
}

Value IndexBuilder::add(Value lhs, Value rhs) {
  if (!lhs || !rhs)
    return lhs ? lhs : rhs;
  return createOrFold<arith::AddIOp>(lhs, rhs);
}

Value IndexBuilder::sub(Value lhs, Value rhs) { return createOrFold<arith::SubIOp>(lhs, rhs); }

Value IndexBuilder::mul(Value lhs, int64_t rhs) {
  if (!lhs || rhs == 0)
    return {};
  return rhs == 1 ? lhs : createOrFold<arith::MulIOp>(lhs, index(rhs));
}

Value IndexBuilder::loadIndex(Value memref, Value position) {
  return arith::IndexCastUIOp::create(*this, getIndexType(),
                                      memref::LoadOp::create(*this, memref, position));
}

SmallVector<Value> IndexBuilder::loop(Value begin, Value end, int64_t step, ValueRange initial,
                                      LoopBody body) {
  auto op = scf::ForOp::create(*this, begin, end, index(step), initial,
                               [](OpBuilder &, Location, Value, ValueRange) {});
  InsertionGuard guard(*this);
  setInsertionPointToEnd(op.getBody());
  scf::YieldOp::create(*this, body(op.getInductionVar(), op.getRegionIterArgs()));
  return op.getResults();
}

void IndexBuilder::loop(Value begin, Value end, int64_t step, function_ref<void(Value)> body) {
  loop(begin, end, step, {}, [&](Value index, ValueRange) {
    body(index);
    return SmallVector<Value>();
  });
}

Offset BlockContext::rowOf(IndexBuilder &builder, const Cursor &cursor, RowIndex kind,
                           int64_t slot) const {
  auto lookUp = [&](Value array, Offset position) {
    return Offset{builder.loadIndex(array, builder.index(position))};
  };
  Offset edge{cursor.edge, slot};
  int64_t rowSlot = cursor.edge ? 0 : slot;
  switch (kind) {
  case RowIndex::None:
    return {};
  case RowIndex::Source:
    return lookUp(sources, edge);
  case RowIndex::Edge:
    return edgeIds ? lookUp(edgeIds, edge) : edge;
  case RowIndex::Origin:
    return lookUp(origins, rowOf(builder, cursor, RowIndex::Edge, slot));
  case RowIndex::EdgeInBlock:
    return {builder.sub(cursor.edge, edgeBegin), slot};
  case RowIndex::RowInBlock:
    if (cursor.row)
      return {builder.sub(cursor.row, rowBegin), rowSlot};
    return lookUp(rowsOfEdges, rowOf(builder, cursor, RowIndex::EdgeInBlock, slot));
  case RowIndex::Row:
    if (cursor.row)
      return {cursor.row, rowSlot};
    if (!offsets)
      return lookUp(destinations, edge);
    return {builder.add(rowOf(builder, cursor, RowIndex::RowInBlock, slot).base, rowBegin)};
  }
  llvm_unreachable("unknown row index");
}

std::pair<Value, Value> BlockContext::edgesOf(IndexBuilder &builder, Value row) const {
  return {
      arith::MaxSIOp::create(builder, builder.loadIndex(offsets, row), edgeBegin),
      arith::MinSIOp::create(builder, builder.loadIndex(offsets, builder.add(row, 1)), edgeEnd)};
}

bool BlockContext::isScattered(RowIndex kind) const {
  return kind == RowIndex::Source || kind == RowIndex::Origin ||
         (offsets ? kind == RowIndex::Edge : kind == RowIndex::Row);
}

Value viewAs(IndexBuilder &builder, Value bytes, Value start, Value size, Type element) {
  return memref::ViewOp::create(builder,
                                MemRefType::get({ShapedType::kDynamic}, storedType(element)), bytes,
                                builder.index({start}), ValueRange(builder.index({size})));
}

} // namespace edgewise::cpu
