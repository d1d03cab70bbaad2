// A product with a matrix that is looked up, as by an edge's or a node's type, moves to a graph
// whose destinations are the types. A kernel then multiplies one segment of rows after another.
#include "lib/Transforms/Reorder/Reorderer.h"

#include "lib/Dense/GraphViews.h"

namespace edgewise {
namespace {

using graph::Key;

/// The tensors with rows that dense ops make the value of.
SmallVector<Value> leavesOf(Value value) {
  auto isComputed = [](Value input) {
    std::optional<DenseOp> op = DenseOp::match(input);
    return op && llvm::any_of(op->tensors(), hasRows);
  };
  return llvm::filter_to_vector(coneOf(value, isComputed),
                                [&](Value input) { return hasRows(input) && !isComputed(input); });
}

bool dependsOnlyOn(Value value, Value graph, ArrayRef<Key> keys) {
  return llvm::all_of(leavesOf(value), [&](Value leaf) {
    auto gather = leaf.getDefiningOp<graph::GatherOp>();
    return gather && gather.getGraph() == graph && llvm::is_contained(keys, gather.getKey());
  });
}

bool isTypedProduct(Value value, Value graph) {
  std::optional<DenseOp> op = DenseOp::match(value);
  std::optional<unsigned> matrix = op ? matrixInputOf(*op) : std::nullopt;
  return matrix && dependsOnlyOn(op->inputs[*matrix].tensor, graph, Key::Origin);
}

bool feedsOnlyProducts(Value matrix, Value graph) {
  return llvm::all_of(matrix.getUsers(), [&](Operation *user) {
    Value result = user->getNumResults() == 1 ? user->getResult(0) : Value();
    return result && DenseOp::match(result) &&
           (isTypedProduct(result, graph) ||
            (dependsOnlyOn(result, graph, Key::Origin) && feedsOnlyProducts(result, graph)));
  });
}

/// The other rows of the tables would be stored for each pair, which must not be a matrix.
bool canNumberPairs(Value graph) {
  return llvm::all_of(graph.getUsers(), [&](Operation *user) {
    auto gather = dyn_cast<graph::GatherOp>(user);
    return !gather || gather.getKey() != Key::Origin || widthOf(gather) < kMinMatrixElements ||
           feedsOnlyProducts(gather, graph);
  });
}

/// Where the rows of a value come from, if each is a function of one row of some tables.
struct TableIds {
  graph::FromIdsOp lookup;
  /// These take the rows that were looked up to the value's.
  SmallVector<End> gathers = {};
  bool operator==(const TableIds &) const = default;

  static std::optional<TableIds> of(Value value) {
    std::optional<TableIds> common;
    for (Value leaf : leavesOf(value)) {
      std::optional<TableIds> own;
      if (std::optional<Lookup> found = Lookup::match(leaf)) {
        own = {found->ids};
      } else if (auto gather = leaf.getDefiningOp<graph::GatherOp>()) {
        own = of(gather.getInput());
        if (own)
          own->gathers.push_back({gather.getGraph(), gather.getKey()});
      }
      if (!own || (common && common != own))
        return std::nullopt;
      common = own;
    }
    return common;
  }
};

} // namespace

std::optional<unsigned> Reorderer::matrixOfSegment(const DenseOp &op) {
  std::optional<unsigned> matrix = matrixInputOf(op);
  std::optional<End> end = matrix ? endOf(op.inputs[*matrix].tensor) : std::nullopt;
  bool isOfType = end && end->key == Key::Destination &&
                  isa_and_present<graph::ByOriginOp, graph::DistinctPairsOp, graph::FromIdsOp>(
                      end->graph.getDefiningOp());
  return isOfType ? matrix : std::nullopt;
}

/// For a value that depends on no more than an edge's source and origin.
Value Reorderer::onPairs(Value value, Value pairs) {
  if (!hasRows(value) || rebuilt.contains(value))
    return rebuilt.lookup_or(value, value);
  Value result;
  if (auto gather = value.getDefiningOp<graph::GatherOp>()) {
    Key key = gather.getKey() == Key::Origin ? Key::Destination : Key::Source;
    result = graph::GatherOp::create(dense.builder, value.getLoc(), pairs, key, gather.getInput());
  } else {
    DenseOp op = *DenseOp::match(value);
    auto inputs =
        llvm::map_to_vector(op.tensors(), [&](Value input) { return onPairs(input, pairs); });
    result = DenseBuilder(dense.builder, value.getLoc()).rebuild(op, inputs);
  }
  return rebuilt[value] = result;
}

/// A sum of matrices with different ids would need one of them for each row.
Value Reorderer::splitOverMatrices(Value value) {
  std::optional<DenseOp> op = DenseOp::match(value);
  std::optional<unsigned> matrix = op && hasRows(value) ? matrixInputOf(*op) : std::nullopt;
  if (!matrix)
    return {};
  const Access &whole = op->inputs[*matrix];
  auto sum = DenseOp::matchMap<arith::AddFOp, arith::SubFOp>(whole.tensor);
  auto isFull = [&](Value term) { return widthOf(term) == widthOf(whole.tensor); };
  auto isLookedUp = [](Value leaf) { return TableIds::of(leaf).has_value(); };
  if (!sum || !llvm::all_of(sum->tensors(), isFull) || TableIds::of(whole.tensor) ||
      llvm::none_of(leavesOf(whole.tensor), isLookedUp))
    return {};
  auto parts = llvm::map_to_vector(sum->inputs, [&](const Access &term) {
    return Access::whole(
        dense.product(op->shape, op->reduced, op->inputs[1 - *matrix], term.through(whole.map)));
  });
  remark("split a product with a sum of matrices that have different ids");
  return dense.map(op->shape, *sum, parts);
}

Value Reorderer::multiplyByEdgeType(Value value) {
  Value graph = edgeGraphs.of(value);
  if (!graph || !graph.getDefiningOp<graph::WithOriginsOp>() || !isTypedProduct(value, graph))
    return {};
  if (dependsOnlyOn(value, graph, {Key::Source, Key::Origin}) && canNumberPairs(graph)) {
    remark("moved a product to the distinct pairs of source and type, in segments by type");
    Value products = onPairs(value, derivedGraph<graph::DistinctPairsOp>(graph));
    return graph::GatherOp::create(
        dense.builder, dense.loc, derivedGraph<graph::NumberPairsOp>(graph), Key::Origin, products);
  }
  remark("moved a product to segments of the edges by type");
  Value products = onView(value, derivedGraph<graph::ByOriginOp>(graph));
  return graph::GatherOp::create(dense.builder, dense.loc, graph, Key::Edge, products);
}

void moveToNumberedPairs(func::FuncOp function) {
  for (auto numbered : llvm::to_vector(function.getOps<graph::NumberPairsOp>())) {
    Value graph = numbered.getGraph();
    for (Operation *user : llvm::to_vector(graph.getUsers())) {
      auto edges = dyn_cast<graph::EdgesOp>(user);
      if (!isComputation(user) || (edges && edges.getKey() == Key::Origin))
        continue;
      user->setOperand(0, derivedGraph<graph::NumberPairsOp>(graph));
      if (auto gather = dyn_cast<graph::GatherOp>(user); gather && gather.getKey() == Key::Origin) {
        Value pairs = derivedGraph<graph::DistinctPairsOp>(graph);
        OpBuilder builder(gather);
        gather.getInputMutable().assign(graph::GatherOp::create(
            builder, gather.getLoc(), pairs, Key::Destination, gather.getInput()));
      }
    }
  }
  cleanUp(function);
}

/// For a value that has `TableIds`.
Value Reorderer::onTable(Value value) {
  if (!hasRows(value) || rebuilt.contains(value))
    return rebuilt.lookup_or(value, value);
  if (std::optional<Lookup> lookup = Lookup::match(value))
    return lookup->table;
  if (auto gather = value.getDefiningOp<graph::GatherOp>())
    return onTable(gather.getInput());
  DenseOp op = *DenseOp::match(value);
  auto inputs = llvm::map_to_vector(op.tensors(), [&](Value input) { return onTable(input); });
  Value moved = DenseBuilder(dense.builder, value.getLoc()).rebuild(op, inputs);
  return rebuilt[value] = moved;
}

Value Reorderer::multiplyByRowType(Value value) {
  std::optional<DenseOp> op = DenseOp::match(value);
  std::optional<unsigned> matrix = op && hasRows(value) ? matrixInputOf(*op) : std::nullopt;
  std::optional<TableIds> types = matrix ? TableIds::of(op->inputs[*matrix].tensor) : std::nullopt;
  if (!types)
    return {};
  OpBuilder &builder = dense.builder;
  auto gather = [&](Value graph, Key key, Value rows) -> Value {
    return graph::GatherOp::create(builder, dense.loc, graph, key, rows);
  };
  Value ids = types->lookup.getIds();
  for (auto [graph, key] : types->gathers)
    ids = key == Key::Edge ? ids : gather(graph, key, ids);
  Value segments = graph::FromIdsOp::create(builder, dense.loc, types->lookup.getType(), ids,
                                            types->lookup.getLength());
  SmallVector<Value> inputs = op->tensors();
  inputs[*matrix] = gather(segments, Key::Destination, onTable(inputs[*matrix]));
  if (Value &other = inputs[1 - *matrix]; hasRows(other))
    other = gather(segments, Key::Edge, graph::InMemoryOp::create(builder, dense.loc, other));
  remark("moved a product to segments of the rows by type");
  Value products = graph::InMemoryOp::create(builder, dense.loc, dense.rebuild(*op, inputs));
  Value graph = edgeGraphs.of(value);
  return graph ? gather(graph, Key::Edge, products) : products;
}

Value Reorderer::packMatrices(Value value) {
  std::optional<DenseOp> op = DenseOp::match(value);
  std::optional<unsigned> matrix = op ? matrixOfSegment(*op) : std::nullopt;
  if (!matrix)
    return {};
  Access weights = op->inputs[*matrix], other = op->inputs[1 - *matrix];
  End end = *endOf(weights.tensor);
  std::optional<Access> packed = packedWeights(dense, *op, other, onNodes(weights));
  if (!packed)
    return {};
  // A kernel would read through the copy.
  Value stored = graph::InMemoryOp::create(dense.builder, dense.loc, packed->tensor);
  packed->tensor = graph::GatherOp::create(dense.builder, dense.loc, end.graph, end.key, stored);
  return dense.product(op->shape, op->reduced, other, *packed);
}

} // namespace edgewise
