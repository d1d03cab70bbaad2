#include "lib/Transforms/Fuse/KernelBuilder.h"

#include "edgewise/Passes.h"

#include "mlir/Dialect/Math/IR/Math.h"

namespace edgewise {
#define GEN_PASS_DEF_GRAPHFUSE
#include "edgewise/Passes.h.inc"

namespace {

StringRef reasonToStore(const Partition &partition, Operation *user) {
  if (isa<func::ReturnOp>(user))
    return "it is a result";
  if (auto gather = dyn_cast<graph::GatherOp>(user);
      gather && gather.getKey() == graph::Key::Source)
    return "it is gathered by source";
  if (isa<graph::InMemoryOp>(user))
    return "it enters or leaves a look-up";
  if (auto gather = dyn_cast<graph::GatherOp>(user);
      gather && gather.getKey() == graph::Key::Origin)
    return "it is gathered by id";
  if (!isComputation(user))
    return "the runtime reads it";
  if (partition.placementOf(user->getResult(0)).onHost)
    return "the BLAS reads it";
  return "a later kernel reads it";
}

void explain(func::FuncOp function, const Partition &partition) {
  for (auto generic : function.getOps<linalg::GenericOp>())
    if (partition.placementOf(generic.getResult(0)).onHost)
      emitRemark(generic.getLoc(), "left a matrix product on nodes to the BLAS");
  for (auto reduce : function.getOps<graph::ReduceOp>())
    if (Value message = reduce.getInput();
        partition.placementOf(message).onEdges && !partition.storedValues().contains(message))
      emitRemark(message.getLoc()) << "did not store an edge value of width " << widthOf(message)
                                   << ", because a sweep reduces it as it is computed";
  for (auto [value, user] : partition.storedValues())
    if (hasRows(value))
      emitRemark(value.getLoc()) << "stored "
                                 << (partition.placementOf(value).onEdges ? "an edge" : "a node")
                                 << " value of width " << widthOf(value) << ", because "
                                 << reasonToStore(partition, user);
}

/// The back ends would use up the memory on such a kernel before its instructions could be counted.
LogicalResult checkSize(graph::KernelOp kernel) {
  constexpr size_t kMaxSweeps = 512, kMaxPieces = 8192;
  size_t sweeps = llvm::range_size(kernel.getBody().getOps<graph::SweepOp>()), pieces = 0;
  auto refuse = [](Location loc, size_t count, StringRef what, size_t limit) -> LogicalResult {
    return emitError(loc, "the kernel for this op needs ")
           << count << " " << what << ", which is past the limit of " << limit
           << "; compile it as several functions";
  };
  if (sweeps > kMaxSweeps)
    return refuse(kernel.getLoc(), sweeps, "sweeps over the edges", kMaxSweeps);
  WalkResult walk = kernel.walk([&](tensor::ConcatOp concat) -> WalkResult {
    pieces += concat.getNumOperands();
    return pieces > kMaxPieces ? refuse(concat.getLoc(), pieces, "concatenated pieces", kMaxPieces)
                               : success();
  });
  return failure(walk.wasInterrupted());
}

struct GraphFuse : impl::GraphFuseBase<GraphFuse> {
  using Base::Base;

  void runOnOperation() override {
    func::FuncOp function = getOperation();
    if (!isEntry(function) || !function.getOps<graph::KernelOp>().empty())
      return;
    if (failed(verifyDataflowForm(function)))
      return signalPassFailure();
    eraseDetaches(function);
    Partition partition(function, fusedMatrix);
    if (remarks)
      explain(function, partition);

    // The function is laid out anew, step by step, after its old ops.
    Operation *terminator = function.front().getTerminator();
    SmallVector<SmallVector<Operation *>> hostOps(partition.stepOf(terminator) + 1);
    for (Operation &op : function.front().without_terminator()) {
      if (op.getNumResults() == 0 || partition.placementOf(op.getResult(0)).onHost) {
        hostOps.resize(std::max<size_t>(hostOps.size(), partition.stepOf(&op) + 1));
        hostOps[partition.stepOf(&op)].push_back(&op);
      }
    }
    OpBuilder builder(terminator);
    SmallVector<std::pair<Value, Value>> replacements;
    for (auto [step, ops] : llvm::enumerate(hostOps)) {
      for (Operation *op : ops)
        op->moveBefore(terminator);
      for (const KernelPlan &plan : partition.kernels())
        if (plan.step == static_cast<int>(step))
          for (OpResult result : buildKernel(builder, partition, plan, remarks).getResults())
            replacements.emplace_back(plan.results[result.getResultNumber()], result);
    }
    for (auto [value, replacement] : replacements)
      value.replaceAllUsesWith(replacement);
    for (auto kernel : function.getOps<graph::KernelOp>())
      if (failed(checkSize(kernel)))
        return signalPassFailure();
    eraseUnused(function);
    cleanUp(function);
  }

  /// The old ops now come before some of their operands, so one backward walk is not enough.
  static void eraseUnused(func::FuncOp function) {
    for (bool erased = true; erased;) {
      erased = false;
      for (Operation &op : llvm::make_early_inc_range(llvm::reverse(function.front()))) {
        if (isOpTriviallyDead(&op)) {
          op.erase();
          erased = true;
        }
      }
    }
  }
};

} // namespace
} // namespace edgewise
