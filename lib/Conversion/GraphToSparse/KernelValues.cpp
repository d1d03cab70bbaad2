#include "lib/Conversion/GraphToSparse/KernelValues.h"

namespace edgewise::cpu {
namespace {

/// What a store and a load cost, in the unit of DenseOp::costPerElement.
constexpr int64_t kMemoryCost = 2;
constexpr int64_t kNarrowWidth = 32;

bool isLinear(AffineMap map) { return llvm::all_of(map.getResults(), edgewise::isLinear); }

} // namespace

Value KernelValues::resolve(Value value) {
  if (auto load = value.getDefiningOp<graph::LoadOp>();
      load && load.getKey() == graph::Key::Position)
    return resolve(load.getInput());
  if (value.getDefiningOp<graph::SweepOp>() && hasRows(value))
    return reducedValue(cast<OpResult>(value));
  return value;
}

Value KernelValues::reducedValue(OpResult reduction) {
  return resolve(
      graph::yieldedValues(reduction.getOwner()->getRegion(0))[reduction.getResultNumber()]);
}

Combiner KernelValues::combinerOf(OpResult reduction) {
  return *cast<graph::SweepOp>(reduction.getOwner()).getCombiner(reduction.getResultNumber());
}

Access KernelValues::inputOf(OpResult reduction) const {
  auto winner = winners.find(reduction);
  return winner == winners.end() ? Access::whole(reducedValue(reduction)) : winner->second.ids;
}

bool KernelValues::onEdges(Value value) {
  return isa<graph::SweepOp>(value.getParentBlock()->getParentOp());
}

const DenseOp *KernelValues::denseOp(Value value) const {
  const auto *found = denseOps.find(value);
  return found == denseOps.end() ? nullptr : &found->second;
}

void KernelValues::addToGroup(OpResult reduction) {
  int64_t sweep = sweeps;
  if (std::optional<Winner> winner = Winner::match(reduction)) {
    winners.try_emplace(reduction, *winner);
    sweep = levels.at(winner->extreme.getOwner());
  }
  auto *group = llvm::find_if(groups, [&](const SweepGroup &group) {
    return group.sweep == sweep && shapeOf(group.members[0]) == shapeOf(reduction);
  });
  if (group == groups.end())
    group = &groups.emplace_back(SweepGroup{sweep, {}});
  group->members.push_back(reduction);
}

/// A winner leaves behind the comparisons of its own sweep.
void KernelValues::dropUnused(ValueRange results) {
  SetVector<Value> used;
  used.insert_range(llvm::map_range(results, resolve));
  for (const SweepGroup &group : groups)
    for (OpResult member : group.members)
      used.insert(inputOf(member).tensor);
  for (size_t next = 0; next < used.size(); ++next)
    if (const DenseOp *op = denseOp(used[next]))
      used.insert_range(op->tensors());
  denseOps.remove_if([&](const auto &entry) { return !used.contains(entry.first); });
}

LogicalResult KernelValues::collect(Block &block) {
  for (Operation &op : block) {
    levels[&op] = sweeps;
    if (auto sweep = dyn_cast<graph::SweepOp>(op)) {
      if (failed(collect(sweep.getBody().front())))
        return failure();
      for (OpResult result : sweep.getResults().take_front(sweep.getCombiners().size()))
        addToGroup(result);
      ++sweeps;
      continue;
    }
    std::optional<DenseOp> dense =
        op.getNumResults() == 1 ? DenseOp::match(op.getResult(0)) : std::nullopt;
    if (dense && !hasRows(dense->result)) {
      for (Access &input : dense->inputs)
        input.tensor = resolve(input.tensor);
      denseOps.try_emplace(dense->result, *dense);
      continue;
    }
    auto constant = dyn_cast<arith::ConstantOp>(op);
    if (!isInitializer(&op) &&
        !(constant && (splatOf(constant) || !isa<ShapedType>(constant.getType()))) &&
        !isa<graph::LoadOp, graph::IdOp, graph::DegreeOp, graph::YieldOp>(op))
      return op.emitOpError("is not in fused form");
  }
  return success();
}

/// The cost per element with every input inlined that can be, as far as it matters.
int64_t KernelValues::inlinedCost(Value value) {
  const DenseOp *op = denseOp(value);
  if (!op || op->reduces() || op->kind == DenseOp::Kind::Concat)
    return 0;
  if (auto found = inlinedCosts.find(value); found != inlinedCosts.end())
    return found->second;
  int64_t cost = op->costPerElement();
  for (Value input : op->tensors())
    if (onEdges(input) == onEdges(value) && !isRepeatedTooOften(*op, input))
      cost += inlinedCost(input);
  return inlinedCosts[value] = std::min<int64_t>(cost, 1024);
}

/// Inlining a broadcast repeats its work, which only a cheap scalar can afford.
bool KernelValues::isRepeatedTooOften(const DenseOp &user, Value input) {
  int64_t width = widthOf(input);
  return sizeOf(user.loops()) > width && (width > 1 || inlinedCost(input) > kMemoryCost);
}

bool KernelValues::isLinearView(Value value) const {
  for (const DenseOp *op = denseOp(value); op && op->cost() == 0 && op->inputs.size() == 1;
       op = denseOp(op->inputs[0].tensor))
    if (!isLinear(op->inputs[0].map))
      return false;
  return true;
}

bool KernelValues::mustStore(const DenseOp &user, const Access &input) {
  const DenseOp &op = *denseOp(input.tensor);
  // Divisions in an index double in size each time that they are composed with others.
  if (op.kind == DenseOp::Kind::Copy && inlinedCost(input.tensor) == 0)
    return !isLinear(input.map) && !isLinearView(input.tensor);
  if (onEdges(input.tensor) != onEdges(user.result) || !isLinear(input.map))
    return true;
  return isRepeatedTooOften(user, input.tensor);
}

DenseOp KernelValues::summandOf(Value value) {
  const DenseOp *op = denseOp(value);
  bool isPrivate = value.hasOneUse() && isa<graph::YieldOp>(*value.user_begin());
  if (op && op->kind == DenseOp::Kind::Product && isPrivate) {
    DenseOp product = *op;
    denseOps.erase(value);
    return product;
  }
  return {DenseOp::Kind::Reduction, value, Shape(shapeOf(value)), {}, {Access::whole(value)}, {}};
}

/// A narrow value has few chains of its own to overlap, and a flat stage adds other edges'. The
/// cheap ops that follow the last expensive one can stay in the sweep.
void KernelValues::storeLongChains(Value value) {
  SetVector<Value> cone;
  cone.insert(value);
  for (size_t next = 0; next < cone.size(); ++next) {
    if (inlinedCost(cone[next]) < kTranscendentalCost || !onEdges(cone[next]))
      continue;
    const DenseOp &op = *denseOp(cone[next]);
    if (op.costPerElement() >= kExpensiveCost)
      stored.insert(op.result);
    else
      cone.insert_range(op.tensors());
  }
}

void KernelValues::chooseStored() {
  // The stages that would each compute a value if it were inlined, each named by a value it writes.
  DenseMap<Value, llvm::SmallSetVector<Value, 2>> stages;
  for (const SweepGroup &group : groups) {
    for (OpResult member : group.members) {
      Value input = inputOf(member).tensor;
      stages[input].insert(group.members[0]);
      if (denseOp(input) && input.getParentBlock()->getParentOp() != member.getOwner())
        stored.insert(input);
      else if (widthOf(input) <= kNarrowWidth)
        storeLongChains(input);
    }
  }
  for (auto &[index, total] : totals) {
    Operation *place = total.yielded.getDefiningOp<graph::SweepOp>();
    for (Access input : total.op.inputs) {
      if (!denseOp(input.tensor))
        continue;
      stages[input.tensor].insert(total.yielded);
      bool isElsewhere =
          hasRows(total.yielded) && input.tensor.getParentBlock()->getParentOp() != place;
      if (isElsewhere || mustStore(total.op, input))
        stored.insert(input.tensor);
    }
  }
  for (auto &[value, op] : llvm::reverse(denseOps)) {
    if (op.reduces() || op.kind == DenseOp::Kind::Concat ||
        (stages[value].size() > 1 && inlinedCost(value) > kMemoryCost))
      stored.insert(value);
    llvm::SmallSetVector<Value, 2> own = stages[value];
    if (isStored(value)) {
      own.clear();
      own.insert(value);
    }
    for (const Access &input : op.inputs) {
      if (!denseOp(input.tensor))
        continue;
      stages[input.tensor].insert_range(own);
      bool isKept = onEdges(input.tensor) &&
                    input.tensor.getDefiningOp()->getBlock() != value.getParentBlock();
      if (isKept || mustStore(op, input))
        stored.insert(input.tensor);
    }
  }
}

FailureOr<KernelValues> KernelValues::analyze(graph::KernelOp kernel) {
  KernelValues values;
  if (failed(values.collect(kernel.getBody().front())))
    return failure();
  values.dropUnused(graph::yieldedValues(kernel.getBody()));
  for (auto [index, yielded] : llvm::enumerate(graph::yieldedValues(kernel.getBody()))) {
    Value result = resolve(yielded);
    if (kernel.isTotal(index)) {
      values.totals[index] = {values.summandOf(result), yielded};
      continue;
    }
    while (values.denseOp(result) && values.denseOp(result)->isReshape())
      result = values.denseOp(result)->inputs[0].tensor;
    values.results[index] = result;
    if (values.denseOp(result))
      values.stored.insert(result);
  }
  values.chooseStored();
  return values;
}

} // namespace edgewise::cpu
