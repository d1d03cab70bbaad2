#include "lib/Conversion/GraphToSparse/Stages.h"

#include "lib/Conversion/GraphToSparse/KernelValues.h"
#include "lib/Dense/GraphViews.h"

#include <deque>

namespace edgewise::cpu {
namespace {

/// A stage while it is being planned.
struct Draft {
  Draft(Stage stage, int64_t level) : stage(std::move(stage)), level(level) {}

  Stage stage;
  /// Sweeps that end before it starts.
  int64_t level;
  /// The kernel's values that it loads.
  SetVector<Value> reads;
  /// What it computes and later expressions in it may reuse, with one element for each iteration.
  DenseMap<Value, unsigned> produced;
  DenseMap<std::pair<Value, AffineMap>, unsigned> inlined;
  bool reusedProduced = false;
};

class Planner {
public:
  Planner(graph::KernelOp kernel, KernelValues values)
      : kernel(kernel), values(std::move(values)) {}
  StagePlan run();

private:
  unsigned addBuffer(Buffer::Kind kind, Value value, int64_t position = 0);
  Address homeOf(Value value, AffineExpr offset);
  unsigned inlineValue(Draft &draft, const Access &access);
  unsigned inlineOp(Draft &draft, const DenseOp &op, AffineMap map);
  Expr leaf(Draft &draft, const Access &access);
  unsigned addReduction(Draft &draft, Combiner combiner, SmallVector<unsigned, 2> inputs);

  Draft &addDraft(Value value, bool onEdges, ArrayRef<int64_t> shape, int64_t level);
  int64_t levelOf(Value yielded) const;
  void planResults();
  void planTotal(unsigned index, const KernelValues::Total &total);
  void planGroup(const KernelValues::SweepGroup &group);
  void planStored(const DenseOp &op);
  bool planAsEpilogue(const DenseOp &op);
  bool dependsOn(ArrayRef<Value> reads, size_t draft) const;
  void appendInOrder(size_t draft, SetVector<size_t> &order) const;
  void layOutScratch();

  graph::KernelOp kernel;
  KernelValues values;
  StagePlan plan;
  std::deque<Draft> drafts;
  DenseMap<Value, std::pair<unsigned, RowIndex>> homes;
  DenseMap<Value, unsigned> inputBuffers;
  DenseMap<Value, SmallVector<size_t, 1>> writers;
};

unsigned Planner::addBuffer(Buffer::Kind kind, Value value, int64_t position) {
  plan.buffers.push_back({kind, elementOf(value), widthOf(value), position});
  return plan.buffers.size() - 1;
}

Address Planner::homeOf(Value value, AffineExpr offset) {
  if (!homes.contains(value)) {
    bool onEdges = KernelValues::onEdges(value);
    homes[value] = {
        addBuffer(onEdges ? Buffer::Kind::EdgeScratch : Buffer::Kind::RowScratch, value),
        onEdges ? RowIndex::EdgeInBlock : RowIndex::RowInBlock};
  }
  return {homes[value].first, homes[value].second, offset};
}

unsigned addExpr(Draft &draft, Expr expr) {
  draft.stage.exprs.push_back(std::move(expr));
  return draft.stage.exprs.size() - 1;
}

Shape loopsOf(const Stage &stage) {
  Shape loops = stage.shape;
  loops.append(stage.reduced);
  return loops;
}

Expr Planner::leaf(Draft &draft, const Access &access) {
  Value value = access.tensor;
  Expr expr{Expr::Kind::Load, elementOf(value)};
  if (TypedAttr constant = splatOf(value))
    return {.kind = Expr::Kind::Constant, .element = expr.element, .constant = constant};
  if (auto id = value.getDefiningOp<graph::IdOp>())
    return {.kind = Expr::Kind::Id, .element = expr.element, .key = id.getKey()};
  if (value.getDefiningOp<graph::DegreeOp>())
    return {Expr::Kind::Degree, expr.element};

  AffineExpr offset = access.offset(loopsOf(draft.stage));
  auto load = value.getDefiningOp<graph::LoadOp>();
  if (!load && kernel.getBody().isAncestor(value.getParentRegion())) {
    draft.reads.insert(value);
    expr.address = homeOf(value, offset);
    return expr;
  }
  Value input = load ? load.getInput() : value;
  if (!inputBuffers.contains(input)) {
    inputBuffers[input] = addBuffer(Buffer::Kind::Input, input, plan.inputs.size());
    plan.inputs.push_back(input);
  }
  expr.address = {inputBuffers[input], load ? rowIndexOf(load.getKey()) : RowIndex::None, offset};
  return expr;
}

unsigned Planner::inlineOp(Draft &draft, const DenseOp &op, AffineMap map) {
  SmallVector<unsigned, 3> operands;
  for (const Access &input : op.inputs)
    operands.push_back(inlineValue(draft, input.through(map)));
  if (op.kind == DenseOp::Kind::Copy)
    return operands[0];
  draft.stage.costPerElement += op.costPerElement();
  return addExpr(draft, {.kind = Expr::Kind::Scalar,
                         .element = op.scalar.getType(),
                         .scalar = op.scalar,
                         .operands = operands});
}

unsigned Planner::inlineValue(Draft &draft, const Access &access) {
  Value value = access.tensor;
  if (draft.produced.contains(value) && access.isInOrder(draft.stage.shape)) {
    draft.reusedProduced = true;
    return draft.produced[value];
  }
  if (auto found = draft.inlined.find({value, access.map}); found != draft.inlined.end())
    return found->second;
  const DenseOp *op = values.denseOp(value);
  unsigned expr = op && !values.isStored(value) ? inlineOp(draft, *op, access.map)
                                                : addExpr(draft, leaf(draft, access));
  return draft.inlined[{value, access.map}] = expr;
}

unsigned Planner::addReduction(Draft &draft, Combiner combiner, SmallVector<unsigned, 2> inputs) {
  const Expr &first = draft.stage.exprs[inputs[0]];
  Type element = first.element;
  // Only a sum fuses a multiplication. Elsewhere a recomputed value must have the same bits in
  // every stage, or a logit minus its own maximum would not be 0.
  if (combiner == Combiner::addf && inputs.size() == 1 && first.kind == Expr::Kind::Scalar &&
      isa<arith::MulFOp>(first.scalar.getOwner()))
    inputs.assign(first.operands);
  draft.stage.reductions.push_back({combiner, inputs, element});
  return addExpr(draft, {.kind = Expr::Kind::Reduced,
                         .element = element,
                         .reduction = static_cast<unsigned>(draft.stage.reductions.size() - 1)});
}

Draft &Planner::addDraft(Value value, bool onEdges, ArrayRef<int64_t> shape, int64_t level) {
  return drafts.emplace_back(Draft{
      {onEdges ? Stage::Kind::Edges : Stage::Kind::Rows, value.getLoc(), Shape(shape)}, level});
}

AffineExpr inOrder(Value value) { return Access::whole(value).offset(shapeOf(value)); }

int64_t Planner::levelOf(Value yielded) const {
  return hasRows(yielded) ? values.sweepsBefore(yielded.getDefiningOp()) : values.sweeps;
}

/// A computed result is written straight to its output. Any other is copied there.
void Planner::planResults() {
  SmallVector<std::tuple<Value, Address, int64_t>> copies;
  for (auto [index, result] : values.results) {
    Value yielded = graph::yieldedValues(kernel.getBody())[index];
    bool onEdges = hasRows(yielded);
    Address output{addBuffer(Buffer::Kind::Output, result, index),
                   onEdges ? RowIndex::Edge : RowIndex::Row, inOrder(result)};
    bool isComputed = values.denseOp(result) || result.getDefiningOp<graph::SweepOp>();
    if (!isComputed || onEdges != KernelValues::onEdges(result) ||
        !homes.try_emplace(result, output.buffer, output.row).second)
      copies.emplace_back(result, output, levelOf(yielded));
  }
  for (auto [result, output, level] : copies) {
    Draft &draft = addDraft(result, output.row == RowIndex::Edge, shapeOf(result), level);
    draft.stage.writes.push_back({output, inlineValue(draft, Access::whole(result))});
  }
}

void Planner::planTotal(unsigned index, const KernelValues::Total &total) {
  const DenseOp &op = total.op;
  MLIRContext *context = kernel.getContext();
  Shape shape = op.shape;
  SmallVector<AffineExpr> loops(
      AffineMap::getMultiDimIdentityMap(op.loops().size(), context).getResults());
  // A matrix is cut into columns of one cache line, so that a tile spans several of its rows and
  // each loaded factor serves them all.
  int64_t line = kLineBytes / byteSize(elementOf(op.result));
  if (shape.size() > 1 && shape.back() > line && shape.back() % line == 0) {
    for (AffineExpr &loop : loops)
      loop = loop.shiftDims(loops.size(), 1);
    loops[shape.size() - 1] = getAffineDimExpr(0, context) * line + loops[shape.size() - 1];
    int64_t columns = std::exchange(shape.back(), line) / line;
    shape.insert(shape.begin(), columns);
  }
  auto map = AffineMap::get(shape.size() + op.reduced.size(), 0, loops, context);

  Draft &draft = addDraft(op.result, hasRows(total.yielded), shape, levelOf(total.yielded));
  draft.stage.reduced = op.reduced;
  unsigned sum = addReduction(draft, Combiner::addf,
                              llvm::map_to_vector<2>(op.inputs, [&](const Access &input) {
                                return inlineValue(draft, input.through(map));
                              }));
  Access element{op.result, map.getSliceMap(0, op.shape.size())};
  Address output{addBuffer(Buffer::Kind::Output, op.result, index), RowIndex::None,
                 element.offset(loopsOf(draft.stage))};
  draft.stage.earlierSum = addExpr(draft, {Expr::Kind::Load, elementOf(op.result), output});
  draft.stage.writes.push_back({output, sum});
}

void Planner::planGroup(const KernelValues::SweepGroup &group) {
  Draft &draft = addDraft(group.members[0], false, shapeOf(group.members[0]), group.sweep);
  draft.stage.kind = Stage::Kind::Sweep;
  for (OpResult member : group.members) {
    unsigned input = inlineValue(draft, values.inputOf(member));
    draft.produced[member] = addReduction(draft, KernelValues::combinerOf(member), {input});
    if (auto winner = values.winners.find(member); winner != values.winners.end())
      draft.stage.reductions.back().extreme =
          llvm::find(group.members, winner->second.extreme) - group.members.begin();
    draft.stage.reductions.back().partialOffset = plan.partialBytes;
    plan.partialBytes += llvm::alignTo(rowBytes(member), sizeof(int64_t));
    writers[member].push_back(drafts.size() - 1);
  }
}

bool Planner::dependsOn(ArrayRef<Value> reads, size_t draft) const {
  SetVector<size_t> before;
  for (Value read : reads)
    for (size_t writer : writers.lookup(read))
      appendInOrder(writer, before);
  return before.contains(draft);
}

/// Computes the value at the end of a sweep, while the reductions are still in registers.
bool Planner::planAsEpilogue(const DenseOp &op) {
  for (size_t index = 0; index < drafts.size(); ++index) {
    const Draft &sweep = drafts[index];
    if (sweep.stage.kind != Stage::Kind::Sweep || sweep.stage.shape != op.shape ||
        sweep.level + 1 != values.sweepsBefore(op.result.getDefiningOp()))
      continue;
    Draft trial = sweep;
    trial.reusedProduced = false;
    unsigned expr = inlineOp(trial, op, Access::whole(op.result).map);
    if (!trial.reusedProduced || dependsOn(trial.reads.getArrayRef(), index))
      continue;
    // The epilogue runs once for each row, so it does not weigh on the choice of tile.
    trial.stage.costPerElement = sweep.stage.costPerElement;
    trial.stage.writes.push_back({homeOf(op.result, inOrder(op.result)), expr});
    trial.produced[op.result] = expr;
    drafts[index] = std::move(trial);
    writers[op.result].push_back(index);
    return true;
  }
  return false;
}

void Planner::planStored(const DenseOp &op) {
  Value value = op.result;
  bool onEdges = KernelValues::onEdges(value), isConcat = op.kind == DenseOp::Kind::Concat;
  if (!onEdges && !isConcat && !op.reduces() && planAsEpilogue(op))
    return;
  auto start = [&](ArrayRef<int64_t> shape) -> Draft & {
    writers[value].push_back(drafts.size());
    return addDraft(value, onEdges, shape, values.sweepsBefore(value.getDefiningOp()));
  };
  if (isConcat) {
    AffineExpr axis = getAffineDimExpr(op.axis, value.getContext()), shifted = axis;
    for (const Access &piece : op.inputs) {
      ArrayRef<int64_t> shape = shapeOf(piece.tensor);
      Draft &draft = start(shape);
      Access part{value, piece.map.replace(axis, shifted, shape.size(), 0)};
      draft.stage.writes.push_back({homeOf(value, part.offset(shape)), inlineValue(draft, piece)});
      shifted = shifted + shape[op.axis];
    }
    return;
  }
  Draft &draft = start(op.shape);
  draft.stage.reduced = op.reduced;
  unsigned expr = op.reduces()
                      ? addReduction(draft, op.combiner,
                                     llvm::map_to_vector<2>(op.inputs,
                                                            [&](const Access &input) {
                                                              return inlineValue(draft, input);
                                                            }))
                      : inlineOp(draft, op, Access::whole(value).map);
  draft.stage.writes.push_back({homeOf(value, inOrder(value)), expr});
  if (std::optional<unsigned> matrix = matrixInputOf(op); matrix && onEdges) {
    const Expr &factor = draft.stage.exprs[draft.stage.reductions[0].inputs[*matrix]];
    draft.stage.hasMatrixOfRow =
        factor.kind == Expr::Kind::Load &&
        llvm::is_contained({RowIndex::Row, RowIndex::RowInBlock}, factor.address.row);
  }
}

void Planner::appendInOrder(size_t draft, SetVector<size_t> &order) const {
  if (order.contains(draft))
    return;
  for (Value read : drafts[draft].reads)
    for (size_t writer : writers.lookup(read))
      appendInOrder(writer, order);
  order.insert(draft);
}

void Planner::layOutScratch() {
  // Widest elements first, so that every buffer is aligned for any number of rows.
  for (int64_t size = sizeof(int64_t); size > 0; size /= 2) {
    for (Buffer &buffer : plan.buffers) {
      if (byteSize(buffer.element) != size || buffer.kind == Buffer::Kind::Input ||
          buffer.kind == Buffer::Kind::Output)
        continue;
      int64_t &total = buffer.kind == Buffer::Kind::RowScratch ? plan.rowBytes : plan.edgeBytes;
      buffer.position = total;
      total += buffer.width * size;
    }
  }
}

StagePlan Planner::run() {
  plan.sweeps = values.sweeps;
  planResults();
  for (const KernelValues::SweepGroup &group : values.groups)
    planGroup(group);
  for (const auto &[value, op] : values.denseOps)
    if (values.isStored(value))
      planStored(op);
  for (const auto &[index, total] : values.totals)
    planTotal(index, total);
  for (const KernelValues::SweepGroup &group : values.groups) {
    for (Value member : group.members) {
      Draft &draft = drafts[writers[member][0]];
      if (llvm::is_contained(llvm::make_second_range(values.results), member) ||
          llvm::any_of(drafts, [&](const Draft &other) { return other.reads.contains(member); }))
        draft.stage.writes.push_back({homeOf(member, inOrder(member)), draft.produced[member]});
    }
  }

  SetVector<size_t> order;
  for (size_t draft = 0; draft < drafts.size(); ++draft)
    appendInOrder(draft, order);
  for (size_t index : llvm::reverse(order)) {
    Draft &draft = drafts[index];
    draft.stage.phases.insert(2 * draft.level + (draft.stage.kind == Stage::Kind::Rows ? 1 : 2));
    // Edge scratch does not last from one phase to the next, so its stages run again.
    for (Value read : draft.reads)
      if (homes[read].second == RowIndex::EdgeInBlock)
        for (size_t writer : writers[read])
          drafts[writer].stage.phases.insert(draft.stage.phases.begin(), draft.stage.phases.end());
  }
  for (size_t index : order)
    if (sizeOf(drafts[index].stage.shape) != 0)
      plan.stages.push_back(std::move(drafts[index].stage));
  layOutScratch();
  for (auto [index, buffer] : llvm::enumerate(plan.buffers))
    buffer.canStream = buffer.kind == Buffer::Kind::Output &&
                       buffer.width * byteSize(buffer.element) % kLineBytes == 0 &&
                       !plan.uses([index](const Stage &, const Expr &expr) {
                         return expr.kind == Expr::Kind::Load && expr.address.buffer == index;
                       });
  return std::move(plan);
}

} // namespace

RowIndex rowIndexOf(graph::Key key) {
  switch (key) {
  case graph::Key::Source:
    return RowIndex::Source;
  case graph::Key::Destination:
    return RowIndex::Row;
  case graph::Key::Edge:
    return RowIndex::Edge;
  case graph::Key::Origin:
    return RowIndex::Origin;
  case graph::Key::Position:
    return RowIndex::EdgeInBlock;
  }
  llvm_unreachable("unknown key");
}

bool StagePlan::uses(function_ref<bool(const Stage &, const Expr &)> predicate) const {
  return llvm::any_of(stages, [&](const Stage &stage) {
    return llvm::any_of(stage.exprs, [&](const Expr &expr) { return predicate(stage, expr); });
  });
}

FailureOr<StagePlan> planStages(graph::KernelOp kernel) {
  FailureOr<KernelValues> values = KernelValues::analyze(kernel);
  if (failed(values))
    return failure();
  return Planner(kernel, std::move(*values)).run();
}

} // namespace edgewise::cpu
