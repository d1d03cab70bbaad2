#include "lib/Transforms/Fuse/Partition.h"

#include "lib/Dense/Ties.h"

namespace edgewise {
namespace {

/// Narrower results are faster as part of a kernel than as a call to the BLAS.
constexpr int64_t kMinBlasColumns = 4;
/// How many steps a reduction may wait for others to join it.
constexpr int kMaxDelay = 3;

bool suitsBlas(Value value, int64_t fusedMatrix) {
  std::optional<MatrixProduct> product = MatrixProduct::match(value);
  return product && product->n >= kMinBlasColumns &&
         (fusedMatrix == 0 || product->n * product->k > fusedMatrix);
}

/// The same static value in every row, which is as good on edges as on nodes.
bool isRepeatedRow(Value value) {
  Operation *op = value.getDefiningOp();
  return isa_and_present<linalg::GenericOp>(op) && hasRows(value) &&
         llvm::none_of(inputsOf(op), hasRows);
}

/// Equal for tensors that are known to have as many rows as each other.
Value rowsKey(Value value) {
  value = computedRows(value);
  if (!hasRows(value))
    return {};
  if (auto concat = value.getDefiningOp<tensor::ConcatOp>())
    return rowsKey(concat.getInputs()[0]);
  if (auto structured = value.getDefiningOp<DestinationStyleOpInterface>())
    return rowsKey(structured.getDpsInits()[0]);
  auto empty = value.getDefiningOp<tensor::EmptyOp>();
  return empty ? empty.getDynamicSizes()[0] : value;
}

} // namespace

Partition::Partition(func::FuncOp function, int64_t fusedMatrix) : body(function.front()) {
  EdgeGraphs graphs;
  for (Operation &op : body) {
    Value result = isComputation(&op) ? op.getResult(0) : Value();
    if (Value graph = result ? graphs.of(computedRows(result)) : Value())
      edgeGraphs[&op] = graph;
    else if (!result || suitsBlas(result, fusedMatrix))
      hostOps.insert(&op);
    if (result && isFragileComparison(result, graphs))
      fragileComparisons.insert(&op);
  }
  plan();
  if (freeFromDegrees())
    plan();

  // Everything runs as early as it can, unless waiting lets two kernels become one.
  SmallVector<Operation *> reductions;
  for (Operation &op : body)
    if (isa<graph::ReduceOp>(op) || (isa<graph::TotalOp>(op) && edgeGraphs.contains(&op)))
      reductions.push_back(&op);
  auto kernelOf = [&](Operation *op) { return std::pair(placements.at(op).graph, stepOf(op)); };
  DenseSet<std::pair<Value, int>> tried;
  for (Operation *first : reductions) {
    int step = stepOf(first);
    if (!tried.insert(kernelOf(first)).second)
      continue;
    SmallVector<Operation *> group = llvm::filter_to_vector(
        reductions, [&](Operation *reduce) { return kernelOf(reduce) == kernelOf(first); });
    auto planAt = [&](int later) {
      for (Operation *reduce : group)
        delays[reduce] = later;
      plan();
      return plans.size();
    };
    size_t fewest = plans.size();
    int best = step;
    for (int later = step + 1; later <= step + kMaxDelay; ++later)
      if (size_t count = planAt(later); count < fewest)
        std::tie(fewest, best) = std::pair(count, later);
    planAt(best);
  }
  while (findRepeatedSums())
    plan();
}

/// A feature sum on nodes that an extreme depends on must have one value, and so one kernel.
bool Partition::findRepeatedSums() {
  SmallVector<Value> compared;
  for (Operation &op : body)
    if (Value values = isComputation(&op) ? inputOfExtreme(op.getResult(0)) : Value())
      compared.push_back(values);
  SetVector<Value> beforeExtremes = coneOf(compared);

  size_t known = computedOnce.size();
  DenseSet<Value> computed;
  for (const KernelPlan &kernel : plans) {
    SetVector<Value> own(kernel.results.begin(), kernel.results.end());
    for (size_t next = 0; next < own.size(); ++next) {
      Value value = own[next];
      for (Value input : inputsOf(value.getDefiningOp()))
        if (!loads(kernel, value.getDefiningOp(), input))
          own.insert(input);
      if (beforeExtremes.contains(value) && !placementOf(value).onEdges &&
          !computed.insert(value).second && isFeatureSum(value))
        computedOnce.insert(value);
    }
  }
  return computedOnce.size() > known;
}

/// A wide value may need its graph only for something narrow, such as the mask of nodes with edges.
/// If another graph's kernel reads it, storing the narrow value is enough.
bool Partition::freeFromDegrees() {
  for (auto [value, user] : stored) {
    const Placement &placement = placementOf(value);
    std::optional<DenseOp> op = DenseOp::match(value);
    if (!op || !placement.graph || placement.onEdges || placement.needsSweep ||
        !value.hasOneUse() || user->getNumResults() != 1 || !DenseOp::match(user->getResult(0)) ||
        hostOps.contains(user) || edgeGraphs.contains(user))
      continue;
    int64_t boundBytes = 0;
    for (Value input : op->tensors())
      if (placementOf(input).graph)
        boundBytes += rowBytes(input);
    if (boundBytes < rowBytes(value))
      withoutGraph.insert(value.getDefiningOp());
  }
  return !withoutGraph.empty();
}

const Placement &Partition::placementOf(Value value) const {
  static const Placement argument{0, {}, /*onHost=*/true};
  return isa<BlockArgument>(value) ? argument : placements.at(value.getDefiningOp());
}

bool Partition::crossesMemory(Value graph, Operation *user, Value input) const {
  const Placement &placement = placementOf(input);
  if (placement.onHost || input.getDefiningOp<graph::TotalOp>() || computedOnce.contains(input) ||
      hasRows(input) != hasRows(computedRows(user->getResult(0))) ||
      (placement.graph && placement.graph != graph))
    return true;
  auto gather = dyn_cast<graph::GatherOp>(user);
  if (gather && gather.getKey() == graph::Key::Destination)
    return placement.onEdges;
  if (gather && gather.getKey() != graph::Key::Edge)
    return true;
  bool readsEdges = isa<graph::ReduceOp>(user) || edgeGraphs.contains(user);
  return readsEdges && !placement.onEdges && !isRepeatedRow(input);
}

bool Partition::mustLoad(int step, Value graph, Operation *user, Value input) const {
  const Placement &placement = placementOf(input);
  return crossesMemory(graph, user, input) || (placement.needsSweep && placement.step < step);
}

bool Partition::loads(const KernelPlan &kernel, Operation *user, Value input) const {
  if (mustLoad(kernel.step, kernel.graph, user, input))
    return true;
  return stored.contains(input) && placementOf(input).step < kernel.step && !isRepeatedRow(input);
}

/// A dense op on nodes joins the latest kernel that feeds it, as its epilogue.
Placement Partition::placeOnNodes(Operation *op, int firstStep) const {
  SmallVector<Value> inputs = inputsOf(op);
  Placement placement;
  placement.step = firstStep;
  for (Value input : inputs)
    placement.step = std::max(placement.step, placementOf(input).step);
  while (true) {
    placement.graph = {};
    placement.needsSweep = false;
    for (Value input : inputs) {
      const Placement &from = placementOf(input);
      if (from.graph && hasRows(input) && !placement.needsSweep && !withoutGraph.contains(op) &&
          (!from.needsSweep || from.step == placement.step)) {
        placement.graph = from.graph;
        placement.needsSweep = from.needsSweep;
      }
    }
    if (llvm::none_of(inputs, [&](Value input) {
          return crossesMemory(placement.graph, op, input) &&
                 placementOf(input).readyStep() > placement.step;
        }))
      return placement;
    ++placement.step;
  }
}

void Partition::place(Operation *op, int firstStep) {
  Placement placement;
  placement.onHost = hostOps.contains(op);
  placement.step = std::max(firstStep, delays.lookup(op));
  for (Value operand : op->getOperands())
    if (placement.onHost || placementOf(operand).onHost)
      placement.step = std::max(placement.step, placementOf(operand).readyStep());

  placement.graph = edgeGraphs.lookup(op);
  placement.onEdges = static_cast<bool>(placement.graph);
  placement.needsSweep = isa<graph::ReduceOp>(op) || fragileComparisons.contains(op);
  if (isa<graph::ReduceOp, graph::DegreesOp>(op))
    placement.graph = op->getOperand(0);
  if (placement.graph) {
    for (Value input : inputsOf(op)) {
      const Placement &from = placementOf(input);
      placement.step = std::max(
          placement.step, crossesMemory(placement.graph, op, input) ? from.readyStep() : from.step);
    }
  } else if (!placement.onHost) {
    placement = placeOnNodes(op, placement.step);
  }
  placements[op] = placement;
}

void Partition::findStoredValues() {
  stored.clear();
  computedByGraph.clear();
  auto store = [&](Value value, Operation *user) {
    if (!placementOf(value).onHost)
      stored.try_emplace(value, user);
  };
  for (Operation &op : body)
    if (hostOps.contains(&op))
      for (Value operand : op.getOperands())
        store(operand, &op);

  DenseSet<std::tuple<int, Value, Value>> visited;
  for (size_t next = 0; next < stored.size(); ++next) {
    SmallVector<Value> pending{stored.begin()[next].first};
    const Placement kernel = placementOf(pending[0]);
    while (!pending.empty()) {
      Value value = pending.pop_back_val();
      if (!visited.insert({kernel.step, kernel.graph, value}).second)
        continue;
      if (kernel.graph && hasRows(value) && !isRepeatedRow(value) &&
          placementOf(value).step == kernel.step)
        computedByGraph.try_emplace(value, kernel.graph);
      Operation *user = value.getDefiningOp();
      for (Value input : inputsOf(user)) {
        if (mustLoad(kernel.step, kernel.graph, user, input))
          store(input, user);
        else
          pending.push_back(input);
      }
    }
  }
}

void Partition::plan() {
  // Later ops rely on each check, so none may run before it.
  int checkedStep = 0;
  for (Operation &op : body) {
    place(&op, checkedStep);
    if (isa<graph::RequireEqualOp>(op))
      checkedStep = stepOf(&op);
  }
  findStoredValues();

  plans.clear();
  DenseMap<std::pair<int, Value>, size_t> indices;
  for (Operation &op : body) {
    if (op.getNumResults() != 1 || !stored.contains(op.getResult(0)))
      continue;
    Value value = op.getResult(0);
    const Placement &placement = placementOf(value);
    Value graph = placement.graph ? placement.graph : computedByGraph.lookup(value);
    auto [entry, isNew] =
        indices.try_emplace({placement.step, graph ? graph : rowsKey(value)}, plans.size());
    if (isNew)
      plans.push_back({placement.step, graph, {}});
    plans[entry->second].results.push_back(value);
  }
}

} // namespace edgewise
