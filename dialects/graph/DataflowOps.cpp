#include "dialects/graph/OpSupport.h"

using namespace mlir;

namespace edgewise::graph {

LogicalResult verifySelection(Operation *op, Value graph, Selection selection, ValueRange ids) {
  size_t expected = selection == Selection::Pairs ? 2 : 1;
  if (ids.size() != expected)
    return op->emitOpError("needs ") << expected << " tensor of ids, got " << ids.size();
  Type idsType = rowsType({}, cast<GraphType>(graph.getType()).getIdType());
  for (Type type : ids.getTypes())
    if (type != idsType)
      return op->emitOpError("needs ids of type ") << idsType << " for this graph, got " << type;
  return success();
}

LogicalResult verifyCombiner(Operation *op, arith::AtomicRMWKind combiner, Type elementType) {
  StringRef name = arith::stringifyAtomicRMWKind(combiner);
  if (combiner == arith::AtomicRMWKind::assign ||
      name.ends_with("f") != isa<FloatType>(elementType))
    return op->emitOpError("cannot combine ") << elementType << " with '" << name << "'";
  return success();
}

LogicalResult GatherOp::verify() {
  if (getKey() == Key::Position)
    return emitOpError("cannot gather by 'position'");
  return success();
}

LogicalResult ReduceOp::verify() {
  return verifyCombiner(*this, getCombiner(), getType().getElementType());
}

LogicalResult TotalOp::verify() {
  if (failed(verifyCombiner(*this, arith::AtomicRMWKind::addf, getType().getElementType())))
    return failure();
  return verifyResultTypes(*this, rowType(getInput().getType()));
}

LogicalResult SelectEdgesOp::verify() {
  return verifySelection(*this, getGraph(), getSelection(), getIds());
}

LogicalResult FromIdsOp::verify() {
  return verifySelection(*this, getResult(), Selection::InEdges, getIds());
}

} // namespace edgewise::graph
