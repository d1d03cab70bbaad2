// The reference lowering. It stays simple enough to be right by inspection: gathers and reductions
// walk the edge list, and upstream lowers the dense ops.
#include "lib/Conversion/KernelFunction.h"
#include "lib/Dense/DenseBuilder.h"

#include "edgewise/Passes.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/ImplicitLocOpBuilder.h"

namespace edgewise {
#define GEN_PASS_DEF_CONVERTGRAPHTOLOOPS
#include "edgewise/Passes.h.inc"

namespace {

Value convertFloat(OpBuilder &builder, Type type, Value value) {
  return convertScalarToDtype(builder, value.getLoc(), value, type, /*isUnsignedCast=*/false);
}

using graph::Key;

class LoopLowering {
public:
  LoopLowering(Operation *op, SymbolTable &symbols)
      : op(op), symbols(symbols), builder(op->getLoc(), op) {}

  void run() {
    if (auto gather = dyn_cast<graph::GatherOp>(op))
      lowerGather(gather);
    else if (auto reduce = dyn_cast<graph::ReduceOp>(op))
      lowerReduce(reduce);
    else if (auto total = dyn_cast<graph::TotalOp>(op))
      lowerTotal(total);
    else if (auto edges = dyn_cast<graph::EdgesOp>(op))
      edges.getKey() == Key::Position ? lowerPositions(edges) : lowerEdges(edges);
    else if (auto degrees = dyn_cast<graph::DegreesOp>(op))
      lowerDegrees(degrees);
    else if (auto concat = dyn_cast<tensor::ConcatOp>(op))
      lowerConcat(concat);
    else
      lowerGeneric(cast<linalg::GenericOp>(op));
  }

private:
  /// Replaces the op's uses, and moves the builder into the new function.
  void outline(ValueRange tensors) {
    Value result = op->getResult(0);
    Value rows = hasRows(result) ? DenseBuilder(builder, op->getLoc()).rowCount(result) : index(1);
    auto [launch, function] =
        createLaunch(builder, op->getLoc(), symbols, runOnce(op->getContext()), {}, tensors, rows,
                     result.getType());
    op->replaceAllUsesWith(launch);
    inputs = function.inputs;
    output = function.outputs[0];
    builder.setInsertionPointToStart(&function.op.front());
  }

  Value index(int64_t value) { return arith::ConstantIndexOp::create(builder, value); }
  Value load(Value memref, ValueRange indices) {
    return memref::LoadOp::create(builder, memref, indices);
  }
  void store(Value value, ValueRange indices) {
    memref::StoreOp::create(builder, value, output, indices);
  }
  Value convert(Type type, Value value) { return arith::IndexCastOp::create(builder, type, value); }
  Value loadId(Value memref, Value position) {
    return convert(builder.getIndexType(), load(memref, position));
  }
  Value array(graph::ArrayKind kind) {
    return graph::ArrayOp::create(builder, op->getOperand(0), kind);
  }
  void fill(TypedAttr value) {
    linalg::FillOp::create(builder, Value(arith::ConstantOp::create(builder, value)), output);
  }

  /// The array that holds each edge's key, or nothing where the key is the edge's own id.
  SmallVector<Value> keyArrays(Key key) {
    if (key == Key::Edge)
      return {};
    if (key == Key::Origin)
      return {array(graph::ArrayKind::Origins)};
    return {array(key == Key::Source ? graph::ArrayKind::Sources : graph::ArrayKind::Destinations)};
  }

  void forEachElement(Value memref, function_ref<void(SmallVector<Value>)> body) {
    int64_t rank = cast<MemRefType>(memref.getType()).getRank();
    SmallVector<Value> zeros(rank, index(0)), ones(rank, index(1)), extents;
    for (int64_t axis = 0; axis < rank; ++axis)
      extents.push_back(builder.createOrFold<memref::DimOp>(memref, axis));
    scf::buildLoopNest(builder, builder.getLoc(), zeros, extents, ones,
                       [&](OpBuilder &, Location, ValueRange indices) { body(indices); });
  }

  void lowerGather(graph::GatherOp gather) {
    SmallVector<Value> tensors = keyArrays(gather.getKey());
    tensors.push_back(gather.getInput());
    outline(tensors);
    forEachElement(output, [&](const SmallVector<Value> &to) {
      SmallVector<Value> from = to;
      if (inputs.size() == 2)
        from[0] = loadId(inputs[0], to[0]);
      store(load(inputs.back(), from), to);
    });
  }

  void lowerReduce(graph::ReduceOp reduce) {
    outline({array(graph::ArrayKind::Destinations), reduce.getInput()});
    fill(identityOf(reduce.getCombiner(), elementOf(output)));
    forEachElement(inputs[1], [&](const SmallVector<Value> &from) {
      SmallVector<Value> to = from;
      to[0] = loadId(inputs[0], from[0]);
      Value accumulator = load(output, to);
      store(arith::getReductionOp(reduce.getCombiner(), builder, builder.getLoc(), accumulator,
                                  load(inputs[1], from)),
            to);
    });
  }

  /// In f64, because one f32 sum over all edges would be a poor oracle.
  void lowerTotal(graph::TotalOp total) {
    outline(total.getInput());
    Value rows = memref::DimOp::create(builder, inputs[0], 0);
    Value zero = arith::ConstantOp::create(builder, builder.getF64FloatAttr(0));
    forEachElement(output, [&](const SmallVector<Value> &to) {
      auto addRow = [&](OpBuilder &, Location, Value row, ValueRange sum) {
        SmallVector<Value> from{row};
        from.append(to);
        Value next = arith::AddFOp::create(
            builder, sum[0], convertFloat(builder, zero.getType(), load(inputs[0], from)));
        scf::YieldOp::create(builder, next);
      };
      auto loop = scf::ForOp::create(builder, index(0), rows, index(1), zero, addRow);
      store(convertFloat(builder, elementOf(output), loop.getResult(0)), to);
    });
  }

  void lowerEdges(graph::EdgesOp edges) {
    outline(keyArrays(edges.getKey()));
    forEachElement(output, [&](const SmallVector<Value> &edge) {
      store(convert(builder.getI64Type(), inputs.empty() ? edge[0] : loadId(inputs[0], edge[0])),
            edge);
    });
  }

  void lowerPositions(graph::EdgesOp edges) {
    outline({array(graph::ArrayKind::CscEdgeIds), array(graph::ArrayKind::Destinations),
             array(graph::ArrayKind::CscOffsets)});
    forEachElement(output, [&](const SmallVector<Value> &place) {
      Value edge = loadId(inputs[0], place[0]);
      Value first = load(inputs[2], loadId(inputs[1], edge));
      store(arith::SubIOp::create(builder, convert(builder.getI64Type(), place[0]), first), edge);
    });
  }

  void lowerDegrees(graph::DegreesOp degrees) {
    outline(array(graph::ArrayKind::Destinations));
    fill(builder.getI64IntegerAttr(0));
    Value one = arith::ConstantOp::create(builder, builder.getI64IntegerAttr(1));
    forEachElement(inputs[0], [&](const SmallVector<Value> &edge) {
      Value node = loadId(inputs[0], edge[0]);
      store(arith::AddIOp::create(builder, load(output, node), one), node);
    });
  }

  void lowerConcat(tensor::ConcatOp concat) {
    outline(concat.getInputs());
    int64_t offset = 0;
    for (Value piece : inputs) {
      forEachElement(piece, [&](const SmallVector<Value> &from) {
        SmallVector<Value> to = from;
        to[concat.getDim()] = arith::AddIOp::create(builder, from[concat.getDim()], index(offset));
        store(load(piece, from), to);
      });
      offset += cast<MemRefType>(piece.getType()).getDimSize(concat.getDim());
    }
  }

  void lowerGeneric(linalg::GenericOp generic) {
    DenseOp dense = *DenseOp::match(generic.getResult(0));
    outline(generic.getInputs());
    if (dense.reduces())
      fill(identityOf(dense.combiner, elementOf(output)));
    auto onMemrefs =
        linalg::GenericOp::create(builder, inputs, ValueRange(output),
                                  generic.getIndexingMapsArray(), generic.getIteratorTypesArray());
    IRMapping mapping;
    generic.getRegion().cloneInto(&onMemrefs.getRegion(), mapping);
  }

  Operation *op;
  SymbolTable &symbols;
  ImplicitLocOpBuilder builder;
  ValueRange inputs;
  Value output;
};

/// As with a total, one f32 sum over a hub's edges would be a poor oracle.
void widenSum(graph::ReduceOp reduce) {
  Type element = elementOf(reduce.getInput());
  if (reduce.getCombiner() != Combiner::addf || element.isF64())
    return;
  OpBuilder builder(reduce);
  DenseBuilder dense{builder, reduce.getLoc()};
  auto convertTo = [&](Type type, Value rows) {
    return dense.map(shapeOf(rows), type, Access::whole(rows),
                     [&](OpBuilder &b, Location, ValueRange operands) {
                       return convertFloat(b, type, operands[0]);
                     });
  };
  Value wide = graph::ReduceOp::create(builder, dense.loc, Combiner::addf, reduce.getGraph(),
                                       convertTo(builder.getF64Type(), reduce.getInput()));
  reduce.replaceAllUsesWith(convertTo(element, wide));
  reduce.erase();
}

struct ConvertGraphToLoops : impl::ConvertGraphToLoopsBase<ConvertGraphToLoops> {
  void runOnOperation() override {
    SymbolTable symbols(getOperation());
    for (func::FuncOp function : entriesOf(getOperation())) {
      if (failed(verifyDataflowForm(function)))
        return signalPassFailure();
      eraseDetaches(function);
      function.walk(widenSum);
      // Last first, so that each op still finds its row count through the ops before it.
      for (Operation &op : llvm::make_early_inc_range(llvm::reverse(function.front()))) {
        if (isComputation(&op)) {
          LoopLowering(&op, symbols).run();
          op.erase();
        }
      }
    }
    cleanUp(getOperation());
  }
};

} // namespace
} // namespace edgewise
