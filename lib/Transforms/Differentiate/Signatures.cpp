#include "lib/Transforms/Differentiate/Signatures.h"

#include "lib/Dense/Ties.h"
#include "lib/Transforms/Differentiate/Factoring.h"

#include "llvm/ADT/EquivalenceClasses.h"

namespace edgewise {
namespace {

bool isReadAsEdgeData(Value value) {
  return llvm::any_of(value.getUsers(), [](Operation *user) {
    auto gather = dyn_cast<graph::GatherOp>(user);
    return gather && (gather.getKey() == graph::Key::Edge || gather.getKey() == graph::Key::Origin);
  });
}

bool isOnlyCounted(Value argument) {
  return isa<TensorType>(argument.getType()) &&
         llvm::all_of(argument.getUsers(), llvm::IsaPred<tensor::DimOp>);
}

/// Replaces a row count by an equal one that does not come from a `dropped` argument, if any is at
/// hand.
void recount(tensor::DimOp dim, const llvm::EquivalenceClasses<Value> &equal,
             const DenseSet<Value> &dropped) {
  if (!equal.contains(dim))
    return;
  for (Value count : equal.members(dim)) {
    Operation *op = count.getDefiningOp();
    if (!isa<tensor::DimOp, graph::CountOp>(op) || dropped.contains(op->getOperand(0)))
      continue;
    if (isa<BlockArgument>(op->getOperand(0))) {
      OpBuilder builder(dim);
      count = isa<graph::CountOp>(op)
                  ? builder.clone(*op)->getResult(0)
                  : DenseBuilder(builder, dim.getLoc()).rowCount(op->getOperand(0));
    } else if (!llvm::all_of(dim->getUsers(),
                             [&](Operation *user) { return op->isBeforeInBlock(user); })) {
      continue;
    }
    return dim.replaceAllUsesWith(count);
  }
}

} // namespace

SetVector<Value> chooseSavedValues(ValueRange gradients, ValueRange cotangents) {
  BackwardValues backward(cotangents);
  EdgeGraphs edgeGraphs;
  auto isCostly = [&](Value value) {
    if (isa_and_present<graph::ReduceOp, graph::TotalOp>(value.getDefiningOp()))
      return true;
    if (auto stored = value.getDefiningOp<graph::InMemoryOp>())
      return isFeatureSum(stored.getInput());
    std::optional<DenseOp> op = DenseOp::match(value);
    return op && op->reduces() && hasRows(value) && !edgeGraphs.of(value) &&
           !isReadAsEdgeData(value);
  };
  auto isSaved = [&](Value value) {
    return !backward.contains(value) &&
           (isCostly(value) || isFragileComparison(value, edgeGraphs) ||
            comparesWithKnownExtreme(value, isCostly));
  };
  auto cutAt = [&](function_ref<bool(Value)> isCut) {
    SetVector<Value> cut = coneOf(gradients, std::not_fn(isCut));
    cut.remove_if(std::not_fn(isCut));
    return cut;
  };
  SetVector<Value> saved = cutAt(isSaved);
  // Values that only decide a comparison on nodes, such as a ReLU's, take more room than its mask.
  SetVector<Value> withMasks = cutAt([&](Value value) {
    return isSaved(value) ||
           (!backward.contains(value) && DenseOp::matchMap<arith::CmpFOp>(value) &&
            hasRows(value) && !edgeGraphs.of(value) &&
            llvm::any_of(coneOf(value),
                         [&](Value input) { return hasRows(input) && saved.contains(input); }));
  });
  auto bytesOf = [](const SetVector<Value> &values) {
    return llvm::sum_of(llvm::map_range(values, rowBytes));
  };
  return bytesOf(withMasks) < bytesOf(saved) ? withMasks : saved;
}

void requireRowsOf(OpBuilder &builder, BlockArgument argument, Value like, const Twine &rule) {
  if (!hasRows(argument))
    return;
  DenseBuilder dense(builder, like.getLoc());
  Value actual = dense.rowCount(argument);
  graph::RequireEqualOp::create(
      builder, dense.loc, actual, dense.rowCount(like),
      ("argument " + Twine(argument.getArgNumber()) + " needs " + rule).str());
}

void dropUnusedArguments(func::FuncOp function, const SetVector<Value> &kept) {
  DenseSet<Value> dropped;
  for (Value argument : function.getArguments())
    if (!kept.contains(argument) && isOnlyCounted(argument))
      dropped.insert(argument);
  llvm::EquivalenceClasses<Value> equal;
  for (auto check : function.getOps<graph::RequireEqualOp>())
    equal.unionSets(check.getActual(), check.getExpected());
  for (Value argument : function.getArguments())
    if (dropped.contains(argument))
      for (Operation *dim : argument.getUsers())
        recount(cast<tensor::DimOp>(dim), equal, dropped);
  eraseRedundantChecks(function);
  for (Value argument : dropped)
    if (argument.use_empty())
      argument.setType(NoneType::get(function.getContext()));
  function.setType(FunctionType::get(function.getContext(), function.front().getArgumentTypes(),
                                     function.getResultTypes()));
}

void setResults(func::FuncOp function, ValueRange results) {
  Block &body = function.front();
  body.getTerminator()->setOperands(results);
  function.setType(
      FunctionType::get(function.getContext(), body.getArgumentTypes(), results.getTypes()));
}

} // namespace edgewise
