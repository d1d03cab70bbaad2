// Normalisation of the graph dialect's own ops.
#include "lib/Transforms/Normalize/Normalizer.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/IRMapping.h"
#include "llvm/ADT/TypeSwitch.h"

namespace edgewise {
using graph::Key;

namespace {

Combiner combinerFor(graph::Reducer reducer, Type element) {
  bool isFloat = isa<FloatType>(element);
  switch (reducer) {
  case graph::Reducer::Sum:
  case graph::Reducer::Mean:
    return isFloat ? Combiner::addf : Combiner::addi;
  case graph::Reducer::Max:
    return isFloat ? Combiner::maximumf : Combiner::maxs;
  case graph::Reducer::Min:
    return isFloat ? Combiner::minimumf : Combiner::mins;
  case graph::Reducer::Prod:
    return isFloat ? Combiner::mulf : Combiner::muli;
  }
  llvm_unreachable("unknown reducer");
}

StringRef describeRow(Key key) {
  if (key == Key::Source)
    return "source node";
  return key == Key::Destination ? "destination node" : "edge";
}

/// Whether the value is 0 for an empty mailbox without being told to be.
bool isPlainSum(Value tensor, Value graph) {
  if (std::optional<DenseOp> op = DenseOp::match(tensor); op && op->kind == DenseOp::Kind::Copy)
    return isPlainSum(op->inputs[0].tensor, graph);
  auto reduce = tensor.getDefiningOp<graph::ReduceOp>();
  return reduce && reduce.getGraph() == graph &&
         llvm::is_contained({Combiner::addf, Combiner::addi}, reduce.getCombiner());
}

} // namespace

Term Normalizer::rowsOf(Term term, Value graph, Key key) {
  requireRows(term.extent, graph::CountOp::create(terms.builder, terms.loc, graph, key),
              "one row per " + describeRow(key));
  term.extent = {};
  return term;
}

Term Normalizer::gather(Term term, Key key) {
  term = rowsOf(term, terms.graph, key);
  Value &tensor = term.access.tensor;
  if (!hasRows(tensor))
    return term;
  if (key != Key::Edge || edgeGraphs.of(tensor) != terms.graph) {
    // Half precision is gathered as it is stored, and widened on the edges.
    Term narrow = DenseOp::matchMap<arith::ExtFOp>(tensor) && !elementOf(tensor).isF64()
                      ? terms.narrow(term, elementOf(inputsOf(tensor.getDefiningOp())[0]))
                      : term;
    narrow.access.tensor =
        graph::GatherOp::create(terms.builder, terms.loc, terms.graph, key, narrow.access.tensor);
    term = terms.widen(narrow);
  }
  term.onEdges = true;
  return term;
}

template <typename OpTy>
FailureOr<SmallVector<Term>> Normalizer::readMessages(OpTy op, Key edgeKey) {
  SmallVector<Term> rows, edgeRows = gatherEdgeOperands(op.getEdge(), edgeKey);
  for (Value operand : op.getSrc())
    rows.push_back(gather(lookup(operand), Key::Source));
  for (Value operand : op.getDst())
    rows.push_back(gather(lookup(operand), Key::Destination));
  rows.append(edgeRows);
  return readRegion(op.getMessage(), rows);
}

Term Normalizer::writtenRows(graph::MessagePassingOpInterface op) {
  llvm::SaveAndRestore graph(terms.graph);
  if (op.getSelection() == graph::Selection::InEdges) {
    // A pulled node is written even if nothing reaches it. In a graph of one loop for each pulled
    // node, having an in-edge means being pulled.
    Value nodes = stored(op.getIds()[0]), count = terms.count(Key::Destination);
    terms.graph = graph::FromCooOp::create(terms.builder, terms.loc, terms.graph.getType(), nodes,
                                           nodes, count, count);
  }
  return Term::whole(terms.hasInEdges(terms.graph));
}

LogicalResult Normalizer::readMessagePassing(graph::MessagePassingOpInterface op) {
  Value graph = graphs.at(op.getGraph());
  std::optional<graph::Selection> selection = op.getSelection();
  if (selection) {
    auto ids = llvm::map_to_vector(op.getIds(), [&](Value value) { return stored(value); });
    if (ids.size() == 2)
      requireRows(terms.rowCount(ids[1]), terms.rowCount(ids[0]),
                  "one destination for each source");
    graph = graph::SelectEdgesOp::create(terms.builder, terms.loc, *selection, graph, ids);
  }
  llvm::SaveAndRestore scope(terms.graph, graph);
  FailureOr<SmallVector<Term>> results = readMessages(op, selection ? Key::Origin : Key::Edge);
  if (failed(results))
    return failure();
  graph = terms.graph;
  SmallVector<Term> destination = llvm::map_to_vector(
      op.getDst(), [&](Value operand) { return rowsOf(lookup(operand), graph, Key::Destination); });

  for (Term &mailbox : *results)
    mailbox.extent = graph;
  results->append(destination);
  inReduceRegion = true;
  results = readRegion(op.getReduce(), *results);
  inReduceRegion = false;
  if (failed(results))
    return failure();
  for (Term &result : *results)
    if (!isPlainSum(result.access.tensor, graph))
      result.access.tensor = terms.zeroIfEmpty(graph, result.access.tensor);

  if (!op.getApply().empty()) {
    results->append(destination);
    results = readRegion(op.getApply(), *results);
    if (failed(results))
      return failure();
  }
  for (auto [index, name, result] : llvm::enumerate(op->getResults(), *results)) {
    if (selection) {
      Term kept = op.getInto().empty()
                      ? terms.zeros(result.element(), result.shape)
                      : rowsOf(lookup(op.getInto()[index]), graph, Key::Destination);
      result = terms.apply<arith::SelectOp>(
          {terms.broadcast(writtenRows(op), result.shape), result, kept});
    }
    defineStored(name, terms.materialize(terms.narrow(result, elementOf(name)),
                                         terms.count(Key::Destination)));
  }
  return success();
}

LogicalResult Normalizer::readApplyEdges(graph::ApplyEdgesOp op) {
  llvm::SaveAndRestore scope(terms.graph, graphs.at(op.getGraph()));
  FailureOr<SmallVector<Term>> messages = readMessages(op, Key::Edge);
  if (failed(messages))
    return failure();
  for (auto [name, message] : llvm::zip(op.getResults(), *messages))
    defineStored(name,
                 terms.materialize(terms.narrow(message, elementOf(name)), terms.count(Key::Edge)));
  return success();
}

LogicalResult Normalizer::readEdgeSoftmax(graph::EdgeSoftmaxOp op) {
  llvm::SaveAndRestore scope(terms.graph, graphs.at(op.getGraph()));
  Term logits = terms.toEdges(gather(lookup(op.getLogits()), Key::Edge));
  Term weights = softmax(logits, std::nullopt);
  Term masked = terms.equal(
      logits, terms.splat(identityOf(Combiner::maximumf, logits.element()), logits.shape));
  weights =
      terms.apply<arith::SelectOp>({masked, terms.zeros(logits.element(), logits.shape), weights});
  defineStored(op, terms.materialize(terms.narrow(weights, elementOf(op)), terms.count(Key::Edge)));
  return success();
}

LogicalResult Normalizer::readBinary(graph::BinaryOp op) {
  RankedTensorType type = op.getType();
  std::optional<unsigned> dynamicAxis = dynamicAxisOf(type);
  Shape full(type.getShape());
  if (op.getKind() == graph::BinaryKind::Dot)
    full.back() = op.getLhs().getType().getShape().back();
  if (ShapedType::isDynamicShape(full) && !dynamicAxis)
    return op.emitOpError("cannot contract the dynamic axis; multiply, then use 'graph.aggregate'");
  Shape shape(dropDynamicAxis<int64_t>(full, type));

  SmallVector<Term> operands;
  for (TypedValue<RankedTensorType> operand : {op.getLhs(), op.getRhs()}) {
    Shape aligned(type.getRank() - operand.getType().getRank(), 1);
    llvm::append_range(aligned, operand.getType().getShape());
    Term term = terms.reshape(lookup(operand), dropDynamicAxis<int64_t>(aligned, type));
    operands.push_back(terms.broadcast(term, shape));
  }
  switch (op.getKind()) {
  case graph::BinaryKind::Add:
    return define(op, terms.apply<arith::AddFOp>(operands));
  case graph::BinaryKind::Sub:
    return define(op, terms.apply<arith::SubFOp>(operands));
  case graph::BinaryKind::Mul:
    return define(op, terms.apply<arith::MulFOp>(operands));
  case graph::BinaryKind::Div:
    return define(op, terms.apply<arith::DivFOp>(operands));
  case graph::BinaryKind::Dot:
    Term sum = terms.reduce(Combiner::addf, terms.apply<arith::MulFOp>(operands), shape.size() - 1);
    return define(
        op, terms.slice(sum, Shape(shape.size(), 0), staticShapeOf(type), Shape(shape.size(), 1)));
  }
  llvm_unreachable("unknown kind");
}

LogicalResult Normalizer::readAggregate(graph::AggregateOp op) {
  if (failed(requireMailbox(op)))
    return failure();
  Term mailbox = lookup(op.getMailbox());
  bool picks = llvm::is_contained({graph::Reducer::Max, graph::Reducer::Min}, op.getReducer());
  Term result = terms.reduceMailbox(combinerFor(op.getReducer(), mailbox.element()), mailbox,
                                    /*first=*/picks);
  if (op.getReducer() == graph::Reducer::Mean) {
    Term degrees = Term::whole(terms.degreesAs(terms.graph, result.element()));
    result = terms.apply<arith::DivFOp>({result, terms.broadcast(degrees, result.shape)});
  }
  return define(op, result);
}

LogicalResult Normalizer::readGraphOp(Operation *op) {
  if (auto aggregate = dyn_cast<graph::AggregateOp>(op))
    return readAggregate(aggregate);
  if (auto count = dyn_cast<graph::CountOp>(op)) {
    Value extent = graph::CountOp::create(terms.builder, terms.loc, graphs.at(count.getGraph()),
                                          count.getKey());
    values.insert_or_assign(count, lengthTerm(extent));
    return success();
  }
  if (terms.graph)
    return op->emitOpError("works on a whole graph, so it cannot be inside a region");

  if (auto passing = dyn_cast<graph::MessagePassingOpInterface>(op))
    return readMessagePassing(passing);
  return TypeSwitch<Operation *, LogicalResult>(op)
      .Case([&](graph::ApplyEdgesOp op) { return readApplyEdges(op); })
      .Case([&](graph::EdgeSoftmaxOp op) { return readEdgeSoftmax(op); })
      .Case([&](graph::LookupOp op) { return readLookup(op); })
      .Case([&](graph::NodesOp op) { return readNodes(op); })
      .Case([&](graph::SampleOp op) { return readSample(op); })
      .Case([&](graph::GatherOp op) {
        llvm::SaveAndRestore scope(terms.graph, graphs.at(op.getGraph()));
        Term rows = terms.narrow(gather(lookup(op.getInput()), op.getKey()), elementOf(op));
        defineStored(op, terms.materialize(rows, terms.count(Key::Edge)));
        return success();
      })
      .Case([&](graph::ReduceOp op) {
        llvm::SaveAndRestore scope(terms.graph, graphs.at(op.getGraph()));
        Term rows = terms.reduceMailbox(op.getCombiner(), gather(lookup(op.getInput()), Key::Edge),
                                        op.getFirst());
        defineStored(op, terms.materialize(terms.narrow(rows, elementOf(op)),
                                           terms.count(Key::Destination)));
        return success();
      })
      .Case([&](graph::TotalOp op) {
        Term rows = lookup(op.getInput());
        return define(op, Term::whole(graph::TotalOp::create(
                              terms.builder, terms.loc, terms.materialize(rows, rows.extent))));
      })
      .Case<graph::DegreesOp, graph::EdgesOp, graph::ReverseOp, graph::AddSelfLoopsOp,
            graph::FromCooOp, graph::SelectEdgesOp, graph::RequireEqualOp, graph::CheckArraysOp,
            graph::ConvertArraysOp, graph::WithOriginsOp, graph::FromIdsOp, graph::ByOriginOp,
            graph::DistinctPairsOp, graph::NumberPairsOp, graph::InMemoryOp, graph::ArrayOp>(
          [&](Operation *op) { return readUnchanged(op); })
      .Default([](Operation *op) { return op->emitOpError("is past normalisation already"); });
}

LogicalResult Normalizer::readUnchanged(Operation *op) {
  IRMapping operands;
  Value firstIds;
  for (Value operand : op->getOperands()) {
    if (isa<graph::GraphType>(operand.getType())) {
      operands.map(operand, graphs.at(operand));
    } else if (operand.getType().isIndex()) {
      FailureOr<Value> extent = extentOf(op, operand);
      if (failed(extent))
        return failure();
      operands.map(operand, *extent);
    } else if (isa<graph::CheckArraysOp, graph::ConvertArraysOp>(op)) {
      operands.map(operand, stored(operand));
    } else {
      if (!graph::isRowsType(operand.getType()))
        return op->emitOpError("needs ids with a dynamic length, got ") << operand.getType();
      if (firstIds)
        requireRows(lookup(operand).extent, lookup(firstIds).extent,
                    "one destination for each source");
      firstIds = operand;
      operands.map(operand, stored(operand));
    }
  }
  Operation *clone = terms.builder.clone(*op, operands);
  for (auto [name, result] : llvm::zip(op->getResults(), clone->getResults())) {
    if (isa<graph::GraphType>(name.getType()))
      graphs[name] = result;
    else
      defineStored(name, result);
  }
  return success();
}

} // namespace edgewise
