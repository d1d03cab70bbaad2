// Gather and sum are each other's adjoint, so a backward program is again in dataflow form. It
// reads the forward program's edge values freely: fusion recomputes them wherever they are used.
#include "lib/Transforms/Differentiate/Adjoint.h"

#include "lib/Dense/GraphViews.h"
#include "lib/Transforms/Differentiate/Cotangents.h"
#include "lib/Transforms/Differentiate/Derivatives.h"
#include "lib/Transforms/Differentiate/Factoring.h"
#include "lib/Transforms/Differentiate/Scatter.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "llvm/Support/SaveAndRestore.h"

namespace edgewise {
namespace {

using graph::Key;

/// If the tensor is `1 + exp(y)`, how the same loops read `y`.
std::optional<Access> matchOnePlusExp(const Access &access) {
  auto sum = DenseOp::matchMap<arith::AddFOp>(access.tensor);
  for (unsigned side = 0; sum && side < 2; ++side) {
    auto one = dyn_cast_if_present<FloatAttr>(splatOf(sum->inputs[1 - side].tensor));
    auto exp = DenseOp::matchMap<math::ExpOp>(sum->inputs[side].tensor);
    if (exp && one && one.getValueAsDouble() == 1)
      return exp->inputs[0].through(sum->inputs[side].map).through(access.map);
  }
  return std::nullopt;
}

/// For `select(condition, x, x * slope)` with a constant slope, that slope.
TypedAttr matchLeakySlope(const DenseOp &op) {
  auto leak = op.applies<arith::SelectOp>() ? DenseOp::matchMap<arith::MulFOp>(op.inputs[2].tensor)
                                            : std::nullopt;
  for (unsigned side = 0; leak && side < 2; ++side) {
    Access x = leak->inputs[side].through(op.inputs[2].map);
    if (x.tensor == op.inputs[1].tensor && x.map == op.inputs[1].map)
      return splatOf(leak->inputs[1 - side].tensor);
  }
  return {};
}

class AdjointBuilder {
public:
  AdjointBuilder(OpBuilder &builder, Location loc, DenseSet<Value> active, ValueRange seeds)
      : terms(builder, loc), cotangents(terms), backward(seeds), active(std::move(active)) {}

  void seed(Value result, Value cotangent);
  LogicalResult visit(Operation *op);
  Value gradientOf(Value argument);

private:
  Cotangent sumByKey(graph::GatherOp gather, const Cotangent &cotangent);
  void visitReduce(graph::ReduceOp reduce, const Cotangent &cotangent);
  void visitConversion(graph::ConvertArraysOp convert, const Cotangent &cotangent);
  void visitStored(graph::InMemoryOp stored, Cotangent cotangent);
  void visitConcat(const DenseOp &op, const Cotangent &cotangent);
  LogicalResult visitMap(const DenseOp &op, const Cotangent &cotangent);
  void visitProduct(const DenseOp &op, const Cotangent &cotangent);
  void visitReduction(const DenseOp &op, const Cotangent &cotangent);

  Derivation derivationOf(const DenseOp &op, const Term &cotangent);
  void addToInput(const DenseOp &op, const Access &input, Cotangent cotangent);
  Term convertTo(Type element, const Term &term);
  Term gatherByDestination(Value graph, Term term);
  Term reduceByDestination(Combiner combiner, Value graph, Term term);
  Term isFirstExtreme(graph::ReduceOp reduce, const Derivation &at);

  TermBuilder terms;
  Cotangents cotangents;
  BackwardValues backward;
  EdgeGraphs edgeGraphs;
  DenseSet<Value> active;
};

Term AdjointBuilder::convertTo(Type element, const Term &term) {
  if (element == term.element())
    return term;
  return element.getIntOrFloatBitWidth() > term.element().getIntOrFloatBitWidth()
             ? terms.convert<arith::ExtFOp>(element, term)
             : terms.convert<arith::TruncFOp>(element, term);
}

void AdjointBuilder::seed(Value result, Value cotangent) {
  cotangents.add(result, {terms.widen(Term::whole(cotangent))});
}

Value AdjointBuilder::gradientOf(Value argument) {
  std::optional<Cotangent> cotangent = cotangents.of(argument);
  Term gradient = cotangent ? cotangents.masked(*cotangent)
                            : terms.zeros(computeType(elementOf(argument)), shapeOf(argument));
  return terms.materialize(terms.narrow(gradient, elementOf(argument)),
                           hasRows(argument) ? terms.rowCount(argument) : Value());
}

Term AdjointBuilder::gatherByDestination(Value graph, Term term) {
  Value &tensor = term.access.tensor;
  if (hasRows(tensor))
    tensor = graph::GatherOp::create(terms.builder, terms.loc, graph, Key::Destination, tensor);
  return term;
}

Term AdjointBuilder::reduceByDestination(Combiner combiner, Value graph, Term term) {
  llvm::SaveAndRestore scope(terms.graph, graph);
  if (splatOf(term.access.tensor) && combiner == Combiner::addf)
    return terms.combine(
        Combiner::mulf, term,
        terms.broadcast(Term::whole(terms.degreesAs(graph, term.element())), term.shape));
  term = cotangents.onEdgesOf(graph, term);
  term.onEdges = hasRows(term.access.tensor);
  return terms.reduceMailbox(combiner, term);
}

/// Takes a cotangent from the gather's rows to those of its input.
Cotangent AdjointBuilder::sumByKey(graph::GatherOp gather, const Cotangent &cotangent) {
  if (gather.getKey() == Key::Edge)
    return cotangent;
  // The graph with the same edges whose destinations are the rows of the input.
  Value graph = gather.getGraph();
  // Every pair comes from an edge.
  bool readsAllRows = gather.getKey() == Key::Origin && graph.getDefiningOp<graph::NumberPairsOp>();
  if (gather.getKey() == Key::Source)
    graph = derivedGraph<graph::ReverseOp>(graph);
  else if (gather.getKey() == Key::Origin)
    graph = derivedGraph<graph::ByOriginOp>(graph);
  auto sum = [&](const Term &term) { return reduceByDestination(Combiner::addf, graph, term); };
  Term term = cotangents.masked(cotangent);
  std::optional<Term> factored =
      factorSum(terms, backward, term, {gather.getGraph(), gather.getKey()}, sum);
  return {factored ? *factored : sum(term), readsAllRows ? Value() : cotangents.hasInEdges(graph),
          /*isMasked=*/!factored};
}

/// Compares edge ids, because backward need not recompute a message to the same bits.
Term AdjointBuilder::isFirstExtreme(graph::ReduceOp reduce, const Derivation &at) {
  Value graph = reduce.getGraph();
  const Term &message = at.operands[0];
  Term isExtreme = terms.equal(message, at.result);
  if (llvm::is_contained({Combiner::maximumf, Combiner::minimumf}, reduce.getCombiner()))
    isExtreme =
        terms.combine(Combiner::ori, isExtreme,
                      terms.compare<arith::CmpFOp>(arith::CmpFPredicate::UNO, message, message));
  Term ids = Term::whole(graph::EdgesOp::create(terms.builder, terms.loc, graph, Key::Edge));
  if (Type idType = reduce.getGraph().getType().getIdType(); idType != ids.element())
    ids = terms.convert<arith::TruncIOp>(idType, ids);
  ids = terms.broadcast(ids, message.shape);
  Term none = terms.splat(identityOf(Combiner::minu, ids.element()), ids.shape);
  Term first = reduceByDestination(Combiner::minu, graph,
                                   terms.apply<arith::SelectOp>({isExtreme, ids, none}));
  return terms.equal(ids, gatherByDestination(graph, first));
}

void AdjointBuilder::visitReduce(graph::ReduceOp reduce, const Cotangent &cotangent) {
  Value graph = reduce.getGraph(), input = reduce.getInput();
  bool coversEdges = cotangent.readRows == cotangents.hasInEdges(graph);
  Derivation at{
      {cotangents.onEdgesOf(graph, Term::whole(input))},
      gatherByDestination(graph, Term::whole(reduce)),
      gatherByDestination(graph, coversEdges ? cotangent.term : cotangents.masked(cotangent))};
  auto reduceGroups = [&](Combiner combiner, const Term &term) {
    return gatherByDestination(graph, reduceByDestination(combiner, graph, term));
  };
  bool picks = !llvm::is_contained({Combiner::addf, Combiner::mulf}, reduce.getCombiner());
  if (!picks || !reduce.getFirst())
    return cotangents.add(input, {reducedCotangent(terms, reduce.getCombiner(), at, reduceGroups)});
  cotangents.add(input, {terms.apply<arith::SelectOp>({isFirstExtreme(reduce, at), at.cotangent,
                                                       terms.number(0, at.cotangent)})});
}

/// Each value of the input gets the cotangent that stands at its indices.
void AdjointBuilder::visitConversion(graph::ConvertArraysOp convert, const Cotangent &cotangent) {
  Value input = convert.getValues(), result = convert.getNewValues();
  Value values = terms.materialize(cotangents.masked(cotangent),
                                   hasRows(result) ? terms.rowCount(result) : Value());
  auto mask = graph::ConvertArraysOp::create(
      terms.builder, terms.loc, TypeRange(),
      cast<ShapedType>(input.getType()).clone(elementOf(values)), convert.getTo(),
      convert.getResultPattern(), values, convert.getResultSizes(),
      invertPermutationVector(convert.getAxes()), convert.getFrom(), convert.getPattern());
  cotangents.add(input, {Term::whole(mask.getNewValues())});
}

/// A cotangent leaves a graph's edges where the value entered them.
void AdjointBuilder::visitStored(graph::InMemoryOp stored, Cotangent cotangent) {
  Value &tensor = cotangent.term.access.tensor;
  if (edgeGraphs.of(tensor) && !edgeGraphs.of(stored.getInput()))
    tensor = graph::InMemoryOp::create(terms.builder, terms.loc, tensor);
  cotangents.add(stored.getInput(), cotangent);
}

Derivation AdjointBuilder::derivationOf(const DenseOp &op, const Term &cotangent) {
  Shape loops = op.loops();
  AffineMap resultMap =
      terms.builder.getMultiDimIdentityMap(loops.size()).getSliceMap(0, op.shape.size());
  auto over = [&](const Term &term, AffineMap map) {
    return terms.reindex(term, loops, map.getResults());
  };
  return {llvm::map_to_vector(
              op.inputs,
              [&](const Access &input) { return over(Term::whole(input.tensor), input.map); }),
          over(Term::whole(op.result), resultMap), over(cotangent, resultMap)};
}

/// `cotangent` has an element for each iteration of the op's loops.
void AdjointBuilder::addToInput(const DenseOp &op, const Access &input, Cotangent cotangent) {
  if (hasRows(op.result) && !hasRows(input.tensor)) {
    // A map's total comes before its sums over features, where it still fills vectors.
    Term term = cotangents.masked(cotangent);
    if (op.reduces())
      term = sumAlongIgnoredLoops(terms, term, input);
    term = cotangents.withRows(term, op.result);
    term.access.tensor = graph::TotalOp::create(terms.builder, terms.loc, term.access.tensor);
    cotangent = {term};
  }
  Value target = input.tensor;
  cotangent.term = sumAlongIgnoredLoops(terms, cotangent.term, input);
  // A part of a gathered row is padded on the nodes, so that the sweep sums no zeros.
  if (auto gather = target.getDefiningOp<graph::GatherOp>();
      gather && sizeOf(cotangent.term.shape) < widthOf(target)) {
    cotangent = sumByKey(gather, cotangent);
    target = gather.getInput();
  }
  cotangent.term = convertTo(computeType(elementOf(target)), scatter(terms, cotangent.term, input));
  cotangents.add(target, cotangent);
}

void AdjointBuilder::visitConcat(const DenseOp &op, const Cotangent &cotangent) {
  Shape offsets(op.shape.size(), 0), strides(op.shape.size(), 1);
  for (Value piece : op.tensors()) {
    if (active.contains(piece))
      cotangents.add(piece, {terms.slice(cotangent.term, offsets, shapeOf(piece), strides),
                             cotangent.readRows, cotangent.isMasked});
    offsets[op.axis] += shapeOf(piece)[op.axis];
  }
}

LogicalResult AdjointBuilder::visitMap(const DenseOp &op, const Cotangent &cotangent) {
  Operation *scalar = op.scalar.getOwner();
  Derivation at = derivationOf(op, cotangent.term);
  if (TypedAttr leak = matchLeakySlope(op)) {
    // Two instructions, where the chain rule would take five.
    Term slope = terms.apply<arith::SelectOp>(
        {at.operands[0], terms.number(1, at.result), terms.splat(leak, op.shape)});
    addToInput(op, op.inputs[1],
               {terms.apply<arith::MulFOp>({at.cotangent, slope}), cotangent.readRows});
    return success();
  }
  bool keepsZeros = op.applies<arith::AddFOp, arith::SubFOp, arith::NegFOp, arith::SelectOp,
                               arith::ExtFOp, arith::TruncFOp>();
  for (auto [index, input] : llvm::enumerate(op.inputs)) {
    if (!active.contains(input.tensor))
      continue;
    if (op.applies<arith::SelectOp>() && index == 1) {
      if (Value rows = cotangents.narrowRows(cotangent.readRows, op.inputs[0].tensor)) {
        addToInput(op, input,
                   {cotangent.term, rows, rows == cotangent.readRows && cotangent.isMasked});
        continue;
      }
    }
    if (std::optional<Access> exponent = matchOnePlusExp(input);
        exponent && op.applies<arith::DivFOp>() && index == 1) {
      addToInput(op, *exponent, {logisticCotangent(terms, at), cotangent.readRows});
      continue;
    }
    std::optional<Term> term = operandCotangent(terms, scalar, at, index);
    if (!term)
      return emitError(terms.loc, "cannot differentiate ") << op.describe();
    addToInput(op, input, {*term, cotangent.readRows, keepsZeros && cotangent.isMasked});
  }
  return success();
}

void AdjointBuilder::visitProduct(const DenseOp &op, const Cotangent &cotangent) {
  Derivation at = derivationOf(op, cotangent.term);
  for (auto [index, input] : llvm::enumerate(op.inputs)) {
    if (!active.contains(input.tensor))
      continue;
    Cotangent part{at.cotangent, cotangent.readRows, cotangent.isMasked};
    Term factor = at.operands[1 - index];
    // A weight's gradient masks both factors, which are far smaller than their outer product.
    bool isWeight = !hasRows(input.tensor) || matrixInputOf(op) == index;
    if (isWeight) {
      part.term = cotangents.masked(part);
      factor = cotangents.mask(factor, part.readRows);
    }
    addToInput(
        op, input,
        {terms.apply<arith::MulFOp>({part.term, factor}), part.readRows, /*isMasked=*/isWeight});
  }
}

void AdjointBuilder::visitReduction(const DenseOp &op, const Cotangent &cotangent) {
  SmallVector<unsigned> axes =
      llvm::to_vector(llvm::seq<unsigned>(op.shape.size(), op.loops().size()));
  Term term = reducedCotangent(
      terms, op.combiner, derivationOf(op, cotangent.term),
      [&](Combiner combiner, const Term &term) { return terms.reduce(combiner, term, axes); });
  addToInput(op, op.inputs[0],
             {term, cotangent.readRows, op.combiner == Combiner::addf && cotangent.isMasked});
}

LogicalResult AdjointBuilder::visit(Operation *op) {
  Value result = op->getResults().back();
  std::optional<Cotangent> cotangent = cotangents.of(result);
  if (!cotangent || sizeOf(shapeOf(result)) == 0)
    return success();
  terms.loc = op->getLoc();
  std::optional<DenseOp> dense = DenseOp::match(result);
  if (auto gather = dyn_cast<graph::GatherOp>(op))
    cotangents.add(gather.getInput(), sumByKey(gather, *cotangent));
  else if (auto reduce = dyn_cast<graph::ReduceOp>(op))
    visitReduce(reduce, *cotangent);
  else if (auto total = dyn_cast<graph::TotalOp>(op))
    cotangents.add(total.getInput(), *cotangent);
  else if (auto convert = dyn_cast<graph::ConvertArraysOp>(op))
    visitConversion(convert, *cotangent);
  else if (auto stored = dyn_cast<graph::InMemoryOp>(op))
    visitStored(stored, *cotangent);
  else if (dense->kind == DenseOp::Kind::Copy)
    addToInput(*dense, dense->inputs[0], *cotangent);
  else if (dense->kind == DenseOp::Kind::Concat)
    visitConcat(*dense, *cotangent);
  else if (dense->kind == DenseOp::Kind::Product)
    visitProduct(*dense, *cotangent);
  else if (dense->kind == DenseOp::Kind::Reduction)
    visitReduction(*dense, *cotangent);
  else
    return visitMap(*dense, *cotangent);
  return success();
}

} // namespace

DenseSet<Value> findActiveValues(func::FuncOp function, ValueRange arguments) {
  DenseSet<Value> active(arguments.begin(), arguments.end());
  for (Operation &op : function.front()) {
    if (auto convert = dyn_cast<graph::ConvertArraysOp>(op);
        convert && active.contains(convert.getValues()))
      active.insert(convert.getNewValues());
    if ((!isComputation(&op) && !isa<graph::InMemoryOp>(op)) ||
        !isa<FloatType>(elementOf(op.getResult(0))))
      continue;
    std::optional<DenseOp> dense = DenseOp::match(op.getResult(0));
    if (dense && dense->kind == DenseOp::Kind::Map && !hasDerivative(dense->scalar.getOwner()))
      continue;
    if (llvm::any_of(inputsOf(&op), [&](Value input) { return active.contains(input); }))
      active.insert(op.getResult(0));
  }
  return active;
}

FailureOr<SmallVector<Value>> buildAdjoint(func::FuncOp function, ValueRange arguments,
                                           ArrayRef<Value> resultCotangents) {
  DenseSet<Value> active = findActiveValues(function, arguments);
  SmallVector<Operation *> ops;
  for (Operation &op : function.front())
    if (op.getNumResults() > 0 && active.contains(op.getResults().back()))
      ops.push_back(&op);

  Operation *terminator = function.front().getTerminator();
  OpBuilder builder(terminator);
  AdjointBuilder adjoint(
      builder, terminator->getLoc(), std::move(active),
      llvm::filter_to_vector(resultCotangents, [](Value seed) { return static_cast<bool>(seed); }));
  for (auto [result, cotangent] : llvm::zip_equal(terminator->getOperands(), resultCotangents))
    if (cotangent)
      adjoint.seed(result, cotangent);
  for (Operation *op : llvm::reverse(ops))
    if (failed(adjoint.visit(op)))
      return failure();
  return llvm::map_to_vector(arguments,
                             [&](Value argument) { return adjoint.gradientOf(argument); });
}

} // namespace edgewise
