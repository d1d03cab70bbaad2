#include "lib/Dense/Dataflow.h"

#include "lib/Dense/DenseBuilder.h"

#include "mlir/IR/Dominance.h"
#include "mlir/IR/Iterators.h"
#include "mlir/Transforms/CSE.h"

namespace edgewise {
namespace {

bool runsOnHost(Operation *op) {
  if (auto constant = dyn_cast<arith::ConstantOp>(op))
    return isa<IntegerAttr, FloatAttr, DenseElementsAttr>(constant.getValue());
  if (auto dim = dyn_cast<tensor::DimOp>(op))
    return dim.getConstantIndex() == 0 && hasRows(dim.getSource());
  // A scalar argument can be a count, and a count can be a scalar.
  if (auto extract = dyn_cast<tensor::ExtractOp>(op))
    return isa<BlockArgument>(extract.getTensor()) && extract.getIndices().empty() &&
           extract.getType().isInteger(64);
  if (auto elements = dyn_cast<tensor::FromElementsOp>(op))
    return elements.getType().getRank() == 0 && elementOf(elements).isInteger(64);
  if (auto cast = dyn_cast<arith::IndexCastOp>(op))
    return cast.getType().isIntOrIndex();
  return isInitializer(op) ||
         isa<func::ReturnOp, graph::CountOp, graph::RequireEqualOp, graph::ReverseOp,
             graph::AddSelfLoopsOp, graph::FromCooOp, graph::SelectEdgesOp, graph::KernelOp,
             graph::ArrayOp, graph::AdjacencyOp, graph::LaunchOp, graph::DeviceLaunchOp,
             graph::OuterTotalOp, graph::CheckArraysOp, graph::ConvertArraysOp, graph::SampleOp,
             graph::WithOriginsOp, graph::FromIdsOp, graph::ByOriginOp, graph::DistinctPairsOp,
             graph::NumberPairsOp, graph::InMemoryOp>(op);
}

/// Whether `access` reads its whole tensor in memory order as `order` lists the loops.
bool isLaidOut(const Access &access, ArrayRef<int64_t> loops, ArrayRef<unsigned> order) {
  MLIRContext *context = access.tensor.getContext();
  SmallVector<AffineExpr> renumbered(loops.size(), getAffineConstantExpr(0, context));
  Shape extents;
  for (auto [position, loop] : llvm::enumerate(order)) {
    renumbered[loop] = getAffineDimExpr(position, context);
    extents.push_back(loops[loop]);
  }
  return access.through(AffineMap::get(order.size(), 0, renumbered, context)).isInOrder(extents);
}

} // namespace

bool isComputation(Operation *op) {
  return isa<graph::GatherOp, graph::ReduceOp, graph::TotalOp, graph::EdgesOp, graph::DegreesOp>(
             op) ||
         (op->getNumResults() == 1 && DenseOp::match(op->getResult(0)));
}

SmallVector<Value> inputsOf(Operation *op) {
  if (auto generic = dyn_cast<linalg::GenericOp>(op))
    return generic.getInputs();
  return llvm::filter_to_vector(op->getOperands(),
                                [](Value operand) { return isa<TensorType>(operand.getType()); });
}

bool isStraightLine(func::FuncOp function) {
  return function.getBody().hasOneBlock() && isa<func::ReturnOp>(function.front().back());
}

bool isEntry(func::FuncOp function) { return function.isPublic(); }

SmallVector<func::FuncOp> entriesOf(ModuleOp module) {
  return llvm::filter_to_vector(module.getOps<func::FuncOp>(), isEntry);
}

LogicalResult verifyDataflowForm(func::FuncOp function) {
  auto isTensor = [](Type type) { return graph::isRowType(type) || graph::isRowsType(type); };
  if (!isStraightLine(function) || !llvm::all_of(function.getResultTypes(), isTensor) ||
      !llvm::all_of(function.getArgumentTypes(), [&](Type type) {
        return isTensor(type) || isa<graph::GraphType, NoneType>(type);
      }))
    return function.emitOpError("is not in dataflow form; run --graph-normalize first");
  for (Operation &op : function.front())
    if (!isComputation(&op) && !runsOnHost(&op))
      return op.emitOpError("is not in dataflow form; run --graph-normalize first");
  return success();
}

void cleanUp(Operation *op) {
  op->walk<WalkOrder::PostOrder, ReverseIterator>([](Operation *nested) {
    if (isOpTriviallyDead(nested))
      nested->erase();
  });
  IRRewriter rewriter(op->getContext());
  DominanceInfo dominance;
  eliminateCommonSubExpressions(rewriter, dominance, op);
}

void eraseRedundantChecks(func::FuncOp function) {
  cleanUp(function);
  DenseSet<std::pair<Value, Value>> checked;
  for (auto check : llvm::make_early_inc_range(function.getOps<graph::RequireEqualOp>()))
    if (check.getActual() == check.getExpected() ||
        !checked.insert({check.getActual(), check.getExpected()}).second)
      check.erase();
  cleanUp(function);
}

void eraseDetaches(func::FuncOp function) {
  for (auto generic : function.getOps<linalg::GenericOp>()) {
    if (auto op = DenseOp::matchMap<graph::DetachOp>(generic.getResult(0))) {
      OpBuilder builder(generic);
      op->result.replaceAllUsesWith(
          DenseBuilder(builder, generic.getLoc()).copy(op->shape, op->inputs[0]));
    }
  }
  cleanUp(function);
}

SetVector<Value> coneOf(ValueRange roots, function_ref<bool(Value)> passes) {
  SetVector<Value> cone(roots.begin(), roots.end());
  for (size_t next = 0; next < cone.size(); ++next)
    if (Operation *op = cone[next].getDefiningOp(); op && passes(cone[next]))
      cone.insert_range(inputsOf(op));
  return cone;
}

Value EdgeGraphs::of(Value tensor) {
  if (auto found = known.find(tensor); found != known.end())
    return found->second;
  Operation *op = tensor.getDefiningOp();
  Value graph;
  if (isa_and_present<graph::GatherOp, graph::EdgesOp>(op)) {
    graph = op->getOperand(0);
  } else if (isa_and_present<linalg::GenericOp, tensor::ConcatOp>(op)) {
    for (Value input : inputsOf(op))
      if (!graph)
        graph = of(input);
  }
  return known[tensor] = graph;
}

std::optional<MatrixProduct> MatrixProduct::match(Value value) {
  std::optional<DenseOp> op = DenseOp::match(value);
  if (!op || op->kind != DenseOp::Kind::Product)
    return std::nullopt;
  Access rows = op->inputs[0], matrix = op->inputs[1];
  if (!hasRows(rows.tensor))
    std::swap(rows, matrix);
  if (!hasRows(rows.tensor) || hasRows(matrix.tensor))
    return std::nullopt;

  Shape loops = op->loops();
  SmallVector<unsigned> m, n, k;
  for (unsigned loop = 0; loop < loops.size(); ++loop) {
    bool inRows = rows.usesLoop(loop), inMatrix = matrix.usesLoop(loop);
    if (loop >= op->shape.size() && inRows && inMatrix)
      k.push_back(loop);
    else if (loop < op->shape.size() && inRows && !inMatrix && n.empty())
      m.push_back(loop);
    else if (loop < op->shape.size() && !inRows && inMatrix)
      n.push_back(loop);
    else
      return std::nullopt;
  }
  auto isStored = [&](const Access &access, ArrayRef<unsigned> outer, ArrayRef<unsigned> inner) {
    return isLaidOut(access, loops, llvm::to_vector(llvm::concat<const unsigned>(outer, inner)));
  };
  auto size = [&](ArrayRef<unsigned> group) {
    return sizeOf(llvm::map_to_vector(group, [&](unsigned loop) { return loops[loop]; }));
  };
  bool transposed = !isStored(matrix, k, n);
  if (n.empty() || !isStored(rows, m, k) || (transposed && !isStored(matrix, n, k)))
    return std::nullopt;
  return MatrixProduct{rows.tensor, matrix.tensor, size(m), size(n), size(k), transposed};
}

} // namespace edgewise
