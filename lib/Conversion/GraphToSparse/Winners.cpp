#include "lib/Conversion/GraphToSparse/Winners.h"

#include "lib/Conversion/GraphToSparse/KernelValues.h"

namespace edgewise::cpu {
namespace {

/// Tells whether two sweeps compute the same value.
class Comparer {
public:
  bool isSame(Value lhs, Value rhs) {
    lhs = KernelValues::resolve(lhs);
    rhs = KernelValues::resolve(rhs);
    // One difference decides everything, so a pair that was seen before had none.
    if (lhs == rhs || !seen.insert({lhs, rhs}).second)
      return true;
    Operation *left = lhs.getDefiningOp(), *right = rhs.getDefiningOp();
    if (!left || !right || !KernelValues::onEdges(lhs) || !KernelValues::onEdges(rhs))
      return false;
    auto operandsMatch = [&](Value first, Value second) {
      return success(inScalarBodies.contains({first, second}) || isSame(first, second));
    };
    return OperationEquivalence::isEquivalentTo(
        left, right, operandsMatch,
        [&](Value first, Value second) { inScalarBodies.insert({first, second}); },
        OperationEquivalence::IgnoreLocations);
  }

private:
  DenseSet<std::pair<Value, Value>> seen, inScalarBodies;
};

/// The input, if the op reads it element by element.
Value plainInput(const DenseOp &op, unsigned index) {
  const Access &input = op.inputs[index];
  bool isPlain = shapeOf(input.tensor) == ArrayRef(op.shape) && input.isInOrder(op.shape);
  return isPlain ? input.tensor : Value();
}

template <typename OpTy>
std::optional<DenseOp> matchInput(const std::optional<DenseOp> &op, unsigned index) {
  Value input = op ? plainInput(*op, index) : Value();
  return input ? DenseOp::matchMap<OpTy>(input) : std::nullopt;
}

bool compares(const std::optional<DenseOp> &op, arith::CmpFPredicate predicate) {
  return op && cast<arith::CmpFOp>(op->scalar.getOwner()).getPredicate() == predicate &&
         plainInput(*op, 0) && plainInput(*op, 1);
}

/// Whether the value is the edge's id, narrowed at most to the graph's own type.
bool isEdgeId(Value value) {
  auto graph = cast<graph::GraphType>(
      value.getParentRegion()->getParentOfType<graph::KernelOp>().getGraph().getType());
  while (std::optional<DenseOp> op = DenseOp::match(value)) {
    if (op->kind != DenseOp::Kind::Copy &&
        !(op->applies<arith::TruncIOp>() && elementOf(value) == graph.getIdType()))
      return false;
    value = op->inputs[0].tensor;
  }
  auto id = value.getDefiningOp<graph::IdOp>();
  return id && id.getKey() == graph::Key::Edge;
}

} // namespace

std::optional<Winner> Winner::match(OpResult reduction) {
  if (KernelValues::combinerOf(reduction) != Combiner::minu)
    return std::nullopt;
  auto choice = DenseOp::matchMap<arith::SelectOp>(KernelValues::reducedValue(reduction));
  auto attains = matchInput<arith::OrIOp>(choice, 0);
  auto equal = matchInput<arith::CmpFOp>(attains, 0),
       unordered = matchInput<arith::CmpFOp>(attains, 1);
  if (!compares(equal, arith::CmpFPredicate::OEQ) ||
      !compares(unordered, arith::CmpFPredicate::UNO) ||
      splatOf(choice->inputs[2].tensor) != identityOf(Combiner::minu, elementOf(reduction)) ||
      !KernelValues::onEdges(choice->inputs[1].tensor) || !isEdgeId(choice->inputs[1].tensor))
    return std::nullopt;

  Value message = plainInput(*equal, 0);
  auto extreme = dyn_cast<OpResult>(plainInput(*equal, 1));
  if (!extreme || !isa<graph::SweepOp>(extreme.getOwner()) ||
      !llvm::is_contained({Combiner::maximumf, Combiner::minimumf},
                          KernelValues::combinerOf(extreme)) ||
      llvm::count(unordered->tensors(), message) != 2 ||
      !Comparer().isSame(message, KernelValues::reducedValue(extreme)))
    return std::nullopt;
  return Winner{extreme, choice->inputs[1]};
}

} // namespace edgewise::cpu
