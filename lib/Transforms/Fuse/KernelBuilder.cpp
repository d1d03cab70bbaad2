#include "lib/Transforms/Fuse/KernelBuilder.h"

#include "lib/Dense/DenseBuilder.h"

namespace edgewise {
namespace {

/// Wider values would push the rows that a kernel is working on out of the cache.
constexpr int64_t kMaxKeptBytes = 1024;

class KernelBuilder {
public:
  KernelBuilder(OpBuilder &builder, const Partition &partition, const KernelPlan &plan,
                bool remarks)
      : builder(builder), partition(partition), plan(plan), remarks(remarks) {}

  graph::KernelOp build();

private:
  struct Sweep {
    SmallVector<graph::ReduceOp> reductions;
    /// Edge results, and values for later sweeps.
    SetVector<Value> kept;
  };

  bool onEdges(Value value) const { return partition.placementOf(value).onEdges; }
  SmallVector<Value> computedInputs(Value value) const;
  unsigned sweepsBefore(Value value);
  bool isWorthKeeping(Value value) const;
  void planSweep(unsigned index);
  Value emitInput(Operation *user, Value input, bool inSweep);
  Value emitOp(Value value, bool inSweep);
  Value emitOnEdge(Value value);
  void emitSweep(const Sweep &sweep);

  OpBuilder &builder;
  const Partition &partition;
  const KernelPlan &plan;
  bool remarks;

  /// Every value that the kernel computes, inputs first.
  llvm::MapVector<Value, unsigned> levels;
  SmallVector<Sweep> sweeps;
  DenseMap<Value, unsigned> firstSweep;
  DenseMap<Value, Value> rowValues, edgeValues, mailboxes;
};

SmallVector<Value> KernelBuilder::computedInputs(Value value) const {
  Operation *op = value.getDefiningOp();
  return llvm::filter_to_vector(inputsOf(op),
                                [&](Value input) { return !partition.loads(plan, op, input); });
}

unsigned KernelBuilder::sweepsBefore(Value value) {
  if (auto *found = levels.find(value); found != levels.end())
    return found->second;
  unsigned level = 0;
  for (Value input : computedInputs(value))
    level = std::max(level, sweepsBefore(input));
  if (auto reduce = value.getDefiningOp<graph::ReduceOp>()) {
    sweeps.resize(std::max<size_t>(sweeps.size(), level + 1));
    sweeps[level++].reductions.push_back(reduce);
  }
  return levels[value] = level;
}

bool KernelBuilder::isWorthKeeping(Value value) const {
  // Keeping costs a store and a load.
  int64_t cost = 0, costOfKeeping = 2 * widthOf(value);
  SetVector<Value> cone;
  cone.insert(value);
  for (size_t next = 0; next < cone.size() && cost <= costOfKeeping; ++next) {
    if (std::optional<DenseOp> op = DenseOp::match(cone[next])) {
      cost += op->cost();
      cone.insert_range(llvm::make_filter_range(computedInputs(cone[next]),
                                                [&](Value input) { return onEdges(input); }));
    }
  }
  return cost > costOfKeeping && rowBytes(value) <= kMaxKeptBytes;
}

void KernelBuilder::planSweep(unsigned index) {
  SetVector<Value> needed = sweeps[index].kept;
  auto need = [&](Value user) {
    needed.insert_range(
        llvm::make_filter_range(computedInputs(user), [&](Value input) { return onEdges(input); }));
  };
  for (graph::ReduceOp reduce : sweeps[index].reductions)
    need(reduce);
  for (size_t next = 0; next < needed.size(); ++next) {
    Value value = needed[next];
    auto [first, isNew] = firstSweep.try_emplace(value, index);
    bool keep = !isNew && isWorthKeeping(value);
    if (keep)
      sweeps[first->second].kept.insert(value);
    else
      need(value);
    std::optional<DenseOp> op = DenseOp::match(value);
    if (remarks && !isNew && op)
      emitRemark(value.getLoc()) << "sweep " << index + 1 << (keep ? " reuses " : " recomputes ")
                                 << op->describe() << " of width " << widthOf(value)
                                 << (keep ? ", kept for the current rows"
                                          : ", which beats keeping it");
  }
}

Value KernelBuilder::emitInput(Operation *user, Value input, bool inSweep) {
  if (!partition.loads(plan, user, input))
    return onEdges(input) ? emitOnEdge(input) : rowValues.at(input);
  if (!hasRows(input))
    return input;
  graph::Key key = inSweep ? graph::Key::Edge : graph::Key::Destination;
  if (auto gather = dyn_cast<graph::GatherOp>(user))
    key = gather.getKey();
  return graph::LoadOp::create(builder, user->getLoc(), graph::rowType(input.getType()), input,
                               key);
}

Value KernelBuilder::emitOp(Value value, bool inSweep) {
  Operation *op = value.getDefiningOp();
  if (auto edges = dyn_cast<graph::EdgesOp>(op))
    return graph::IdOp::create(builder, op->getLoc(), edges.getKey());
  if (isa<graph::DegreesOp>(op))
    return graph::DegreeOp::create(builder, op->getLoc());
  SmallVector<Value> inputs =
      llvm::map_to_vector(inputsOf(op), [&](Value input) { return emitInput(op, input, inSweep); });
  if (isa<graph::GatherOp, graph::TotalOp>(op))
    return inputs[0];
  return DenseBuilder(builder, op->getLoc()).rebuild(*DenseOp::match(value), inputs);
}

Value KernelBuilder::emitOnEdge(Value value) {
  if (Value known = edgeValues.lookup(value))
    return known;
  Value mailbox = mailboxes.lookup(value);
  Value emitted =
      mailbox && isWorthKeeping(value)
          ? graph::LoadOp::create(builder, value.getLoc(), graph::rowType(value.getType()), mailbox,
                                  graph::Key::Position)
          : emitOp(value, /*inSweep=*/true);
  return edgeValues[value] = emitted;
}

void KernelBuilder::emitSweep(const Sweep &sweep) {
  SmallVector<Type> types;
  SmallVector<Attribute> combiners;
  for (graph::ReduceOp reduce : sweep.reductions) {
    types.push_back(graph::rowType(reduce.getType()));
    combiners.push_back(reduce.getCombinerAttr());
  }
  for (Value value : sweep.kept)
    types.push_back(computedRows(value).getType());
  Location loc = sweep.reductions.empty() ? sweep.kept[0].getLoc() : sweep.reductions[0]->getLoc();
  auto op = graph::SweepOp::create(builder, loc, types, builder.getArrayAttr(combiners));

  OpBuilder::InsertionGuard guard(builder);
  builder.createBlock(&op.getBody());
  edgeValues.clear();
  SmallVector<Value> yielded;
  for (graph::ReduceOp reduce : sweep.reductions)
    yielded.push_back(emitInput(reduce, reduce.getInput(), /*inSweep=*/true));
  for (Value value : sweep.kept)
    yielded.push_back(emitOnEdge(value));
  graph::YieldOp::create(builder, loc, yielded);

  for (auto [reduce, result] : llvm::zip(sweep.reductions, op.getResults()))
    rowValues[reduce->getResult(0)] = result;
  for (auto [value, result] : llvm::zip(sweep.kept, op.getResults().take_back(sweep.kept.size())))
    mailboxes[value] = result;
}

graph::KernelOp KernelBuilder::build() {
  for (Value result : plan.results) {
    unsigned level = sweepsBefore(result);
    if (onEdges(result)) {
      sweeps.resize(std::max<size_t>(sweeps.size(), level + 1));
      sweeps[level].kept.insert(result);
    }
  }
  for (unsigned index = 0; index < sweeps.size(); ++index)
    planSweep(index);

  Value first = computedRows(plan.results[0]);
  Location loc = first.getLoc();
  Value rows = !plan.graph && hasRows(first) ? DenseBuilder(builder, loc).rowCount(first) : Value();
  auto kernel =
      graph::KernelOp::create(builder, loc, ValueRange(plan.results).getTypes(), plan.graph, rows);
  OpBuilder::InsertionGuard guard(builder);
  builder.createBlock(&kernel.getBody());
  for (unsigned level = 0; level <= sweeps.size(); ++level) {
    for (auto [value, valueLevel] : levels) {
      if (valueLevel == level && !onEdges(value) && !value.getDefiningOp<graph::ReduceOp>()) {
        Value emitted = emitOp(value, /*inSweep=*/false);
        rowValues[value] = emitted;
      }
    }
    if (level < sweeps.size())
      emitSweep(sweeps[level]);
  }
  graph::YieldOp::create(builder, loc, llvm::map_to_vector(plan.results, [&](Value result) {
                           return onEdges(result) ? mailboxes.at(result) : rowValues.at(result);
                         }));

  if (remarks) {
    InFlightDiagnostic remark = emitRemark(loc)
                                << "fused " << levels.size() << " op(s) into a kernel ";
    if (plan.graph)
      remark << "with " << sweeps.size() << " sweep(s) over the edges";
    else
      remark << (rows ? "over rows" : "on static tensors");
  }
  return kernel;
}

} // namespace

graph::KernelOp buildKernel(OpBuilder &builder, const Partition &partition, const KernelPlan &plan,
                            bool remarks) {
  return KernelBuilder(builder, partition, plan, remarks).build();
}

} // namespace edgewise
