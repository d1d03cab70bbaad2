// Lowers weighted sums to a product with a sparse matrix, for upstream's sparsifier to schedule.
#include "lib/Conversion/KernelFunction.h"
#include "lib/Dense/DenseBuilder.h"
#include "lib/Dense/WeightedSum.h"

#include "edgewise/Passes.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/ImplicitLocOpBuilder.h"

namespace edgewise {
#define GEN_PASS_DEF_CONVERTGRAPHTOLINALG
#include "edgewise/Passes.h.inc"

namespace {

/// The matrix's entries: the weights in the order of its storage, or ones.
Value buildEntries(ImplicitLocOpBuilder &builder, SymbolTable &symbols, const WeightedSum &sum) {
  DenseBuilder dense(builder, builder.getLoc());
  Value edges = graph::CountOp::create(builder, sum.graph, graph::Key::Edge);
  Type element = elementOf(sum.rows);
  if (!sum.weights)
    return dense.copy({}, dense.constant(builder.getOneAttr(element)), edges);

  Value weights = sum.weights;
  if (auto gather = weights.getDefiningOp<graph::GatherOp>();
      gather && gather.getKey() == graph::Key::Edge)
    weights = gather.getInput();
  Value order = graph::ArrayOp::create(builder, sum.graph, graph::ArrayKind::CscEdgeIds);
  auto [launch, function] =
      createLaunch(builder, builder.getLoc(), symbols, runOnce(builder.getContext()), {},
                   {order, weights}, edges, graph::rowsType({}, element));
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(&function.op.front());
  linalg::MapOp::create(
      builder, function.inputs[0], function.outputs[0],
      [&, source = function.inputs[1]](OpBuilder &b, Location loc, ValueRange ids) {
        SmallVector<Value> indices(shapeOf(weights).size() + 1,
                                   arith::ConstantIndexOp::create(b, loc, 0));
        indices[0] = arith::IndexCastOp::create(b, loc, b.getIndexType(), ids[0]);
        linalg::YieldOp::create(b, loc, Value(memref::LoadOp::create(b, loc, source, indices)));
      });
  return launch.getResult(0);
}

/// `out[v, ...] += matrix[v, u] * rows[u, ...]`, in the function's own buffers.
void buildProduct(ImplicitLocOpBuilder &builder, const KernelFunction &function,
                  RankedTensorType type) {
  Value output = function.outputs[0];
  Value zero = arith::ConstantOp::create(builder, builder.getZeroAttr(type.getElementType()));
  linalg::FillOp::create(builder, zero, output);
  Value rows =
      bufferization::ToTensorOp::create(builder, type, function.inputs[1], /*restrict=*/true);
  Value init = bufferization::ToTensorOp::create(builder, type, output, /*restrict=*/true,
                                                 /*writable=*/true);

  AffineMap all = builder.getMultiDimIdentityMap(type.getRank() + 1);
  SmallVector<utils::IteratorType> iterators(type.getRank() + 1, utils::IteratorType::parallel);
  iterators[1] = utils::IteratorType::reduction;
  auto product = linalg::GenericOp::create(
      builder, type, ValueRange{function.inputs[0], rows}, init,
      ArrayRef{all.getSliceMap(0, 2), all.dropResult(0), all.dropResult(1)}, iterators,
      [](OpBuilder &b, Location loc, ValueRange values) {
        Value term = arith::MulFOp::create(b, loc, values[0], values[1]);
        linalg::YieldOp::create(b, loc, Value(arith::AddFOp::create(b, loc, values[2], term)));
      });
  bufferization::MaterializeInDestinationOp::create(builder, product.getResult(0), output)
      .setWritable(true);
}

void lowerSum(graph::ReduceOp reduce, SymbolTable &symbols) {
  std::optional<WeightedSum> sum = WeightedSum::match(reduce);
  auto gather = sum ? sum->rows.getDefiningOp<graph::GatherOp>() : nullptr;
  if (!gather || gather.getKey() != graph::Key::Source || gather.getGraph() != sum->graph)
    return;
  ImplicitLocOpBuilder builder(reduce.getLoc(), reduce);
  Value matrix =
      graph::AdjacencyOp::create(builder, sum->graph, buildEntries(builder, symbols, *sum));
  Value rows = graph::CountOp::create(builder, sum->graph, graph::Key::Destination);
  auto [launch, function] =
      createLaunch(builder, reduce.getLoc(), symbols, runOnce(reduce.getContext()), {},
                   {matrix, gather.getInput()}, rows, reduce.getType());
  builder.setInsertionPointToStart(&function.op.front());
  buildProduct(builder, function, reduce.getType());
  reduce->replaceAllUsesWith(launch);
}

struct ConvertGraphToLinalg : impl::ConvertGraphToLinalgBase<ConvertGraphToLinalg> {
  void runOnOperation() override {
    SymbolTable symbols(getOperation());
    for (func::FuncOp function : entriesOf(getOperation())) {
      if (failed(verifyDataflowForm(function)))
        return signalPassFailure();
      for (graph::ReduceOp reduce : function.getOps<graph::ReduceOp>())
        lowerSum(reduce, symbols);
      cleanUp(function);
    }
  }
};

} // namespace
} // namespace edgewise
