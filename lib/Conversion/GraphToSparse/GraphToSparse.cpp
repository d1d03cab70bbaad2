// Turns each kernel into a function for one block, and a launch of it.
#include "lib/Conversion/GraphToSparse/StageEmitters.h"
#include "lib/Conversion/KernelFunction.h"

#include "edgewise/Passes.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/SparseTensor/IR/SparseTensor.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace edgewise {
#define GEN_PASS_DEF_CONVERTGRAPHTOSPARSE
#include "edgewise/Passes.h.inc"

namespace cpu {
namespace {

/// Scratch for one long row, or a segment of one, may fill the second-level cache.
constexpr int64_t kSegmentScratchBytes = 512 << 10;
/// Blocks of a multiple of this many rows keep their scratch on cache lines.
constexpr int64_t kBlockUnit = 16;

int64_t countFitting(int64_t budget, int64_t bytesEach, int64_t least, int64_t most) {
  int64_t count = std::clamp(budget / std::max<int64_t>(bytesEach, 1), least, most);
  return count < kBlockUnit ? count : count - count % kBlockUnit;
}

bool readsRow(const Expr &expr) {
  if (expr.kind == Expr::Kind::Load)
    return expr.address.row == RowIndex::Row || expr.address.row == RowIndex::RowInBlock;
  return expr.kind == Expr::Kind::Degree ||
         (expr.kind == Expr::Kind::Id &&
          (expr.key == graph::Key::Destination || expr.key == graph::Key::Position));
}

/// A kernel that computes nothing for its nodes needs no compressed format, and then reads and
/// writes edge data in order.
graph::Traversal chooseTraversal(graph::KernelOp kernel, const StagePlan &plan) {
  if (!kernel.getGraph())
    return graph::Traversal::Rows;
  bool needsRows = llvm::any_of(plan.stages,
                                [](const Stage &stage) {
                                  return stage.kind != Stage::Kind::Edges || stage.hasMatrixOfRow;
                                }) ||
                   plan.uses([](const Stage &, const Expr &expr) {
                     return expr.kind == Expr::Kind::Degree ||
                            (expr.kind == Expr::Kind::Id && expr.key == graph::Key::Position);
                   });
  return needsRows ? graph::Traversal::Csc : graph::Traversal::Edges;
}

class KernelLowering {
public:
  KernelLowering(graph::KernelOp kernel, const StagePlan &plan, const CpuTarget &target,
                 const Options &options)
      : kernel(kernel), plan(plan), traversal(chooseTraversal(kernel, plan)),
        builder(kernel.getLoc(), kernel), context{target, options, plan} {
    needsRowsOfEdges =
        traversal == graph::Traversal::Csc && plan.uses([](const Stage &stage, const Expr &expr) {
          return stage.kind == Stage::Kind::Edges && !stage.hasMatrixOfRow && readsRow(expr);
        });
    needsOrigins = plan.uses([](const Stage &, const Expr &expr) {
      return (expr.kind == Expr::Kind::Load && expr.address.row == RowIndex::Origin) ||
             (expr.kind == Expr::Kind::Id && expr.key == graph::Key::Origin);
    });
  }

  void run(SymbolTable &symbols) {
    Value graph = kernel.getGraph();
    auto array = [&](graph::ArrayKind kind) -> Value {
      return graph::ArrayOp::create(builder, graph, kind);
    };
    auto count = [&](graph::Key key) -> Value {
      return graph::CountOp::create(builder, graph, key);
    };
    SmallVector<Value> inputs = plan.inputs, rows;
    Value extent = graph;
    if (traversal == graph::Traversal::Csc) {
      inputs.push_back(
          graph::AdjacencyOp::create(builder, graph, array(graph::ArrayKind::CscEdgeIds)));
    } else if (traversal == graph::Traversal::Edges) {
      inputs.append({array(graph::ArrayKind::Sources), array(graph::ArrayKind::Destinations)});
      extent = count(graph::Key::Edge);
    } else {
      extent = kernel.getRows() ? kernel.getRows() : builder.index(1);
    }
    if (needsOrigins)
      inputs.push_back(array(graph::ArrayKind::Origins));
    for (Value yielded : graph::yieldedValues(kernel.getBody()))
      rows.push_back(!graph ? extent
                            : count(hasRows(yielded) ? graph::Key::Edge : graph::Key::Destination));

    auto [launch, function] = createLaunch(builder, kernel.getLoc(), symbols, schedule(), extent,
                                           inputs, rows, kernel.getResultTypes(), storedType);
    SmallVector<int64_t> totals =
        llvm::filter_to_vector(llvm::seq<int64_t>(kernel.getNumResults()),
                               [&](int64_t index) { return kernel.isTotal(index); });
    if (!totals.empty())
      launch.setTotals(totals);
    kernel.replaceAllUsesWith(launch);
    builder.setInsertionPointToStart(&function.op.front());
    bindArguments(function);
    emitStages();
  }

private:
  int64_t rowsOfEdgesPosition() const { return llvm::alignTo(plan.edgeBytes, sizeof(int32_t)); }

  graph::ScheduleAttr schedule() {
    int64_t edgeBytes = needsRowsOfEdges ? rowsOfEdgesPosition() + sizeof(int32_t) : plan.edgeBytes;
    int64_t blockRows = countFitting(context.options.blockBytes, plan.rowBytes, 1, 256);
    int64_t blockEdges = 0, segmentEdges = 0;
    if (traversal != graph::Traversal::Rows) {
      segmentEdges = countFitting(kSegmentScratchBytes, edgeBytes, kBlockUnit, 4096);
      blockEdges =
          std::min(segmentEdges, countFitting(context.options.blockBytes, edgeBytes, 96, 1024));
    } else if (!kernel.getRows()) {
      blockRows = 1;
    }
    return graph::ScheduleAttr::get(
        builder.getContext(), traversal, plan.sweeps, blockRows, blockEdges,
        traversal == graph::Traversal::Edges ? blockEdges : segmentEdges, plan.rowBytes, edgeBytes,
        plan.partialBytes);
  }

  Value flatten(Value memref, int64_t width) {
    auto type = cast<MemRefType>(memref.getType());
    Value size =
        type.hasStaticShape()
            ? builder.index(width)
            : builder.index({builder.mul(memref::DimOp::create(builder, memref, 0), width)});
    return memref::ReinterpretCastOp::create(
        builder, MemRefType::get({ShapedType::kDynamic}, type.getElementType()), memref,
        builder.getIndexAttr(0), ArrayRef<OpFoldResult>{size},
        ArrayRef<OpFoldResult>{builder.getIndexAttr(1)});
  }

  void bindArguments(const KernelFunction &function) {
    ValueRange graphInputs = function.inputs.drop_front(plan.inputs.size());
    if (traversal == graph::Traversal::Csc) {
      context.offsets = sparse_tensor::ToPositionsOp::create(builder, graphInputs[0], 1);
      context.sources = sparse_tensor::ToCoordinatesOp::create(builder, graphInputs[0], 1);
      context.edgeIds = sparse_tensor::ToValuesOp::create(builder, graphInputs[0]);
    } else if (traversal == graph::Traversal::Edges) {
      context.sources = graphInputs[0];
      context.destinations = graphInputs[1];
    }
    if (needsOrigins)
      context.origins = graphInputs.back();

    ValueRange block = function.block;
    context.phase = block[0];
    context.rowBegin = block[1];
    context.rowEnd = block[2];
    context.edgeBegin = block[3];
    context.edgeEnd = block[4];
    context.numPartials = block[6];
    context.partials = block[9];
    Value rowCapacity = block[5], rowScratch = block[7], edgeScratch = block[8];
    Value edgeCapacity = arith::AndIOp::create(
        builder, builder.add(builder.sub(context.edgeEnd, context.edgeBegin), kBlockUnit - 1),
        builder.index(-kBlockUnit));

    for (const Buffer &buffer : plan.buffers) {
      auto view = [&](Value scratch, Value capacity) {
        return viewAs(builder, scratch, builder.mul(capacity, buffer.position),
                      builder.mul(capacity, buffer.width), buffer.element);
      };
      if (buffer.kind == Buffer::Kind::RowScratch)
        context.buffers.push_back(view(rowScratch, rowCapacity));
      else if (buffer.kind == Buffer::Kind::EdgeScratch)
        context.buffers.push_back(view(edgeScratch, edgeCapacity));
      else
        context.buffers.push_back(
            flatten((buffer.kind == Buffer::Kind::Input ? function.inputs
                                                        : function.outputs)[buffer.position],
                    buffer.width));
    }
    Value outputBytes;
    for (auto [buffer, memref] : llvm::zip(plan.buffers, context.buffers))
      if (buffer.canStream)
        outputBytes =
            builder.add(outputBytes, builder.mul(memref::DimOp::create(builder, memref, 0),
                                                 byteSize(buffer.element)));
    if (outputBytes)
      context.streams = arith::CmpIOp::create(builder, arith::CmpIPredicate::uge, outputBytes,
                                              builder.index(context.options.streamBytes));
    if (needsRowsOfEdges)
      context.rowsOfEdges =
          viewAs(builder, edgeScratch, builder.mul(edgeCapacity, rowsOfEdgesPosition()),
                 builder.add(edgeCapacity, kBlockUnit), builder.getI32Type());
  }

  void inPhases(const std::set<int64_t> &phases, function_ref<void()> emit) {
    if (traversal != graph::Traversal::Csc)
      return emit();
    Value runs;
    for (int64_t phase : phases) {
      Value now = arith::CmpIOp::create(builder, arith::CmpIPredicate::eq, context.phase,
                                        builder.index(phase));
      runs = runs ? arith::OrIOp::create(builder, runs, now) : now;
    }
    auto branch = scf::IfOp::create(builder, runs, /*withElseRegion=*/false);
    OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPoint(branch.thenYield());
    emit();
  }

  /// Every row writes one full run whatever its degree, and the next row overwrites the excess. So
  /// short rows take no branch that depends on their length.
  void fillRowsOfEdges() {
    builder.loop(context.rowBegin, context.rowEnd, 1, [&](Value row) {
      auto inBlock = [&](Value position) { return builder.sub(position, context.edgeBegin); };
      auto [first, last] = context.edgesOf(builder, row);
      Value begin = inBlock(first), end = inBlock(last);
      Value place = arith::IndexCastOp::create(builder, builder.getI32Type(),
                                               builder.sub(row, context.rowBegin));
      Value run =
          vector::BroadcastOp::create(builder, VectorType::get(kBlockUnit, place.getType()), place);
      auto storeAt = [&](Value edge) {
        vector::StoreOp::create(builder, run, context.rowsOfEdges, edge);
      };
      storeAt(begin);
      builder.loop(builder.add(begin, kBlockUnit), end, kBlockUnit, storeAt);
    });
  }

  void emitStages() {
    if (needsRowsOfEdges) {
      std::set<int64_t> withEdges;
      for (int64_t sweep = 0; sweep <= plan.sweeps; ++sweep)
        withEdges.insert(2 * sweep);
      inPhases(withEdges, [&] { fillRowsOfEdges(); });
    }
    for (ArrayRef<Stage> rest = plan.stages; !rest.empty();) {
      ArrayRef<Stage> stages = rest.take_front(countSharingLoop(builder, context, rest));
      rest = rest.drop_front(stages.size());
      const Stage &stage = stages[0];
      builder.setLoc(stage.loc);
      if (stage.kind == Stage::Kind::Sweep) {
        int64_t phase = *stage.phases.begin();
        inPhases({0}, [&] { emitSweepStages(builder, context, stages, SweepPart::Whole); });
        inPhases({phase}, [&] { emitSweepStages(builder, context, stages, SweepPart::Segment); });
        inPhases({phase + 1},
                 [&] { emitSweepStages(builder, context, stages, SweepPart::Finish); });
      } else {
        std::set<int64_t> phases = stage.phases;
        phases.insert(0);
        inPhases(phases, [&] { emitFlatStage(builder, context, stage); });
      }
    }
  }

  graph::KernelOp kernel;
  const StagePlan &plan;
  graph::Traversal traversal;
  IndexBuilder builder;
  BlockContext context;
  bool needsRowsOfEdges, needsOrigins;
};

} // namespace
} // namespace cpu

namespace {

struct ConvertGraphToSparse : impl::ConvertGraphToSparseBase<ConvertGraphToSparse> {
  using Base::Base;

  void runOnOperation() override {
    FailureOr<CpuTarget> target = CpuTarget::named(cpu, getOperation().getLoc());
    if (failed(target))
      return signalPassFailure();
    cpu::Options options{cpu, prefetchBytes, blockBytes, streamBytes};
    SymbolTable symbols(getOperation());
    for (func::FuncOp function : entriesOf(getOperation())) {
      for (auto kernel : llvm::make_early_inc_range(function.getOps<graph::KernelOp>())) {
        FailureOr<cpu::StagePlan> plan = cpu::planStages(kernel);
        if (failed(plan))
          return signalPassFailure();
        cpu::KernelLowering(kernel, *plan, *target, options).run(symbols);
        kernel.erase();
      }
    }
    cleanUp(getOperation());
  }
};

} // namespace
} // namespace edgewise
