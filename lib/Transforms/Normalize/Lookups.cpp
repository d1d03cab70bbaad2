// Normalisation of the ops that pick rows or edges by their ids.
#include "lib/Dense/GraphViews.h"
#include "lib/Transforms/Normalize/Normalizer.h"

namespace edgewise {
using graph::Key;

namespace {

bool isDense(Value tensor) { return DenseOp::match(tensor).has_value(); }

/// A graph has one origin for each edge, so only one vector of ids can spare its rows a trip
/// through memory.
std::optional<Lookup> widestLookup(ArrayRef<Term> rows) {
  auto tensors = llvm::map_to_vector(rows, [](const Term &term) { return term.access.tensor; });
  std::optional<Lookup> widest;
  for (Value tensor : coneOf(tensors, isDense))
    if (std::optional<Lookup> lookup = Lookup::match(tensor))
      if (!widest || rowBytes(lookup->table) > rowBytes(widest->table))
        widest = lookup;
  return widest;
}

} // namespace

LogicalResult Normalizer::readLookup(graph::LookupOp op) {
  if (!hasRows(op.getIds()))
    return op.emitOpError("needs ids with a dynamic length, got ") << op.getIds().getType();
  OpBuilder &builder = terms.builder;
  Value ids = stored(op.getIds()), table = stored(op.getTable());
  Value loops = graph::FromIdsOp::create(
      builder, terms.loc, builder.getType<graph::GraphType>(cast<IntegerType>(elementOf(ids))), ids,
      terms.rowCount(table));
  Value rows = graph::GatherOp::create(builder, terms.loc, loops, Key::Destination, table);
  defineStored(op, graph::InMemoryOp::create(builder, terms.loc, rows));
  return success();
}

LogicalResult Normalizer::readNodes(graph::NodesOp op) {
  auto kind = op.getKey() == Key::Origin   ? graph::ArrayKind::SourceOrigins
              : op.getKey() == Key::Source ? graph::ArrayKind::SourceIds
                                           : graph::ArrayKind::DestinationIds;
  defineStored(op,
               graph::ArrayOp::create(terms.builder, terms.loc, graphs.at(op.getGraph()), kind));
  return success();
}

LogicalResult Normalizer::readSample(graph::SampleOp op) {
  Value graph = graphs.at(op.getGraph()), weights = op.getWeights();
  if (weights)
    rowsOf(lookup(weights), graph, Key::Edge);
  Value nodes = stored(op.getNodes()), seed = stored(op.getSeed());
  graphs[op] = graph::SampleOp::create(terms.builder, terms.loc, graph, nodes, seed,
                                       op.getStreamAttr(), op.getFanoutAttr(), op.getReplaceAttr(),
                                       weights ? stored(weights) : Value());
  return success();
}

SmallVector<Term> Normalizer::gatherEdgeOperands(ValueRange operands, Key key) {
  auto rows = llvm::map_to_vector(operands, [&](Value operand) { return lookup(operand); });
  std::optional<Lookup> widest = widestLookup(rows);
  if (!widest)
    return llvm::map_to_vector(rows, [&](const Term &term) { return gather(term, key); });

  Value plain = terms.graph, ids = widest->ids.getIds(), length = widest->ids.getLength();
  auto gatherBy = [&](Value graph, Key by, Value tensor) -> Value {
    return graph::GatherOp::create(terms.builder, terms.loc, graph, by, tensor);
  };
  auto byEdgeId = [&](Value tensor) {
    return key == Key::Edge ? tensor : gatherBy(plain, key, tensor);
  };
  for (Term &term : rows)
    term = rowsOf(term, plain, key);
  terms.graph =
      graph::WithOriginsOp::create(terms.builder, terms.loc, plain, byEdgeId(ids), length);

  // What was computed from the rows before the op is computed on its edges, and so is not stored.
  DenseMap<Value, Value> known;
  std::function<Value(Value)> onEdges = [&](Value tensor) -> Value {
    if (!hasRows(tensor) || known.contains(tensor))
      return known.lookup_or(tensor, tensor);
    Value result;
    if (std::optional<Lookup> lookup = Lookup::match(tensor);
        lookup && lookup->ids.getIds() == ids) {
      requireRows(lookup->ids.getLength(), length, "as many rows as the other tables of its ids");
      result = gatherBy(terms.graph, Key::Origin, lookup->table);
    } else if (std::optional<DenseOp> op = DenseOp::match(tensor);
               op && llvm::any_of(op->tensors(), hasRows) &&
               (op->applies<arith::ExtFOp>() || widestLookup(Term::whole(tensor)))) {
      result = terms.rebuild(*op, llvm::map_to_vector(op->tensors(), onEdges));
    } else {
      result = gatherBy(terms.graph, Key::Edge, byEdgeId(tensor));
    }
    return known[tensor] = result;
  };
  for (Term &term : rows) {
    term.access.tensor = onEdges(term.access.tensor);
    term.onEdges = hasRows(term.access.tensor);
  }
  return rows;
}

} // namespace edgewise
