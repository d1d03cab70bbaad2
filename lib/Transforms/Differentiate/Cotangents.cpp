#include "lib/Transforms/Differentiate/Cotangents.h"

namespace edgewise {
namespace {

/// The graph for which DenseBuilder::hasInEdges gave this value, or null.
Value matchHasInEdges(Value value) {
  auto op = DenseOp::matchMap<arith::CmpIOp>(value);
  auto degrees = op ? op->inputs[0].tensor.getDefiningOp<graph::DegreesOp>() : nullptr;
  if (!degrees || !op->shape.empty() || !isZero(op->inputs[1].tensor) ||
      cast<arith::CmpIOp>(op->scalar.getOwner()).getPredicate() != arith::CmpIPredicate::ne)
    return {};
  return degrees.getGraph();
}

bool dependsOnDegreesAlone(Value rows) {
  auto op = DenseOp::matchMap<arith::AndIOp, arith::OrIOp>(rows);
  return op ? op->shape.empty() && llvm::all_of(op->tensors(), dependsOnDegreesAlone)
            : static_cast<bool>(matchHasInEdges(rows));
}

} // namespace

void Cotangents::add(Value value, Cotangent cotangent) {
  if (isZero(cotangent.term.access.tensor))
    return;
  if (Value graph = edgeGraphs.of(value))
    cotangent.term = onEdgesOf(graph, cotangent.term);
  auto [entry, isFirst] = sums.try_emplace(value, cotangent);
  if (isFirst)
    return;
  Cotangent &sum = entry->second;
  if (sum.readRows == cotangent.readRows) {
    sum.term = terms.combine(Combiner::addf, sum.term, cotangent.term);
    sum.isMasked &= cotangent.isMasked;
    return;
  }
  Term earlier = masked(sum);
  sum = {terms.combine(Combiner::addf, earlier, masked(cotangent)),
         sum.readRows && cotangent.readRows
             ? combineRows(Combiner::ori, sum.readRows, cotangent.readRows)
             : Value(),
         /*isMasked=*/true};
}

std::optional<Cotangent> Cotangents::of(Value value) const {
  auto found = sums.find(value);
  return found == sums.end() ? std::nullopt : std::optional(found->second);
}

Term Cotangents::mask(const Term &term, Value rows) {
  if (!rows)
    return term;
  return terms.apply<arith::SelectOp>(
      {terms.broadcast(Term::whole(rows), term.shape), term, terms.number(0, term)});
}

Value Cotangents::hasInEdges(Value graph) {
  Value &rows = receivingRows[graph];
  if (!rows)
    rows = terms.hasInEdges(graph);
  return rows;
}

Value Cotangents::combineRows(Combiner combiner, Value lhs, Value rhs) {
  return lhs == rhs ? lhs
                    : terms.combine(combiner, Term::whole(lhs), Term::whole(rhs)).access.tensor;
}

Value Cotangents::narrowRows(Value rows, Value condition) {
  if (!dependsOnDegreesAlone(condition))
    return {};
  if (Value graph = matchHasInEdges(condition))
    condition = hasInEdges(graph);
  return rows ? combineRows(Combiner::andi, rows, condition) : condition;
}

Term Cotangents::withRows(Term term, Value like) {
  Value &tensor = term.access.tensor;
  if (!hasRows(tensor))
    tensor = terms.copy(shapeOf(tensor), Access::whole(tensor), terms.rowCount(like));
  return term;
}

Term Cotangents::onEdgesOf(Value graph, Term term) {
  Value &tensor = term.access.tensor;
  if (!hasRows(tensor) || edgeGraphs.of(tensor) == graph)
    return term;
  tensor = graph::GatherOp::create(terms.builder, terms.loc, graph, graph::Key::Edge, tensor);
  return term;
}

} // namespace edgewise
