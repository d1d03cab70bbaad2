#include "lib/Transforms/Differentiate/Factoring.h"

namespace edgewise {
namespace {

/// Each takes accumulators of its own, and perhaps a saved value.
constexpr size_t kMaxMonomials = 3;

struct Factor {
  Access access;
  bool divides = false;
};

/// A product, summed along the loops that follow those of the term it is part of.
struct Monomial {
  Shape loops;
  SmallVector<Factor> factors = {};
  bool negated = false;
};

class Factoring {
public:
  Factoring(TermBuilder &terms, BackwardValues &backward, End end)
      : terms(terms), backward(backward), end(end) {}

  /// Multiplies out `monomial` times `access`, along the path that the cotangent takes.
  void expand(Monomial monomial, const Access &access) {
    if (monomials.size() > kMaxMonomials)
      return;
    std::optional<DenseOp> op =
        backward.contains(access.tensor) ? DenseOp::match(access.tensor) : std::nullopt;
    if (!op || !hasRows(op->result) || !distributes(*op)) {
      monomial.factors.push_back({access});
      monomials.push_back(std::move(monomial));
      return;
    }
    SmallVector<AffineExpr> indices(access.map.getResults());
    for (int64_t extent : op->reduced) {
      indices.push_back(terms.builder.getAffineDimExpr(monomial.loops.size()));
      monomial.loops.push_back(extent);
    }
    auto map = AffineMap::get(monomial.loops.size(), 0, indices, access.map.getContext());
    if (op->applies<arith::AddFOp>()) {
      expand(monomial, op->inputs[0].through(map));
      return expand(std::move(monomial), op->inputs[1].through(map));
    }
    monomial.negated ^= op->applies<arith::NegFOp>();
    unsigned path = !backward.contains(op->inputs[0].tensor);
    if (op->inputs.size() == 2)
      monomial.factors.push_back({op->inputs[1 - path].through(map), op->applies<arith::DivFOp>()});
    expand(std::move(monomial), op->inputs[path].through(map));
  }

  bool pays(size_t rank) {
    bool leavesBackward = end.key == graph::Key::Destination, savesDot = false;
    for (const Monomial &monomial : monomials) {
      int64_t widest = 0;
      for (const auto &[access, divides] : monomial.factors) {
        if (hasRows(access.tensor))
          widest = std::max(widest, widthOf(access.tensor));
        leavesBackward &= isOnNodes(access) || !backward.contains(access.tensor);
        savesDot |= monomial.loops.size() > rank && hasRows(access.tensor) && isOnNodes(access);
      }
      // An outer product of two rows would cost more than it saves.
      if (sizeOf(monomial.loops) > widest)
        return false;
    }
    return monomials.size() <= kMaxMonomials && (leavesBackward || savesDot);
  }

  Term sum(ArrayRef<int64_t> shape, function_ref<Term(const Term &)> sumOverEdges) {
    Term total = terms.zeros(elementOf(monomials[0].factors[0].access.tensor), shape);
    for (Monomial &monomial : monomials) {
      // Narrow factors first, so that a wide one takes a single multiplication.
      llvm::sort(monomial.factors, [](const Factor &lhs, const Factor &rhs) {
        return widthOf(lhs.access.tensor) < widthOf(rhs.access.tensor);
      });
      Term part = terms.splat(terms.builder.getOneAttr(total.element()), monomial.loops);
      part = multiply(sumOverEdges(multiply(part, monomial, /*onNodes=*/false)), monomial,
                      /*onNodes=*/true);
      part =
          terms.reduce(Combiner::addf, part,
                       llvm::to_vector(llvm::seq<unsigned>(shape.size(), monomial.loops.size())));
      SmallVector<AffineExpr> indices(
          terms.builder.getMultiDimIdentityMap(shape.size()).getResults());
      indices.resize(monomial.loops.size(), terms.builder.getAffineConstantExpr(0));
      part = terms.reindex(part, shape, indices);
      total = terms.combine(Combiner::addf, total,
                            monomial.negated ? terms.apply<arith::NegFOp>(part) : part);
    }
    return total;
  }

private:
  bool distributes(const DenseOp &op) {
    if (op.applies<arith::DivFOp>())
      return backward.contains(op.inputs[0].tensor);
    return op.kind == DenseOp::Kind::Product ||
           op.applies<arith::AddFOp, arith::MulFOp, arith::NegFOp>();
  }

  bool isOnNodes(const Access &access) const {
    auto gather = access.tensor.getDefiningOp<graph::GatherOp>();
    return !hasRows(access.tensor) || (gather && End{gather.getGraph(), gather.getKey()} == end);
  }

  Term multiply(Term product, const Monomial &monomial, bool onNodes) {
    for (const auto &[access, divides] : monomial.factors) {
      if (isOnNodes(access) != onNodes)
        continue;
      Value tensor = access.tensor;
      if (onNodes && hasRows(tensor))
        tensor = tensor.getDefiningOp<graph::GatherOp>().getInput();
      Term factor = terms.reindex(Term::whole(tensor), monomial.loops, access.map.getResults());
      product = divides ? terms.apply<arith::DivFOp>({product, factor})
                        : terms.combine(Combiner::mulf, product, factor);
    }
    return product;
  }

  TermBuilder &terms;
  BackwardValues &backward;
  End end;
  SmallVector<Monomial, 2> monomials;
};

} // namespace

BackwardValues::BackwardValues(ValueRange cotangents) {
  for (Value cotangent : cotangents)
    known[cotangent] = true;
}

bool BackwardValues::contains(Value value) {
  if (auto found = known.find(value); found != known.end())
    return found->second;
  Operation *op = value.getDefiningOp();
  bool depends = op && llvm::any_of(inputsOf(op), [&](Value input) { return contains(input); });
  return known[value] = depends;
}

std::optional<Term> factorSum(TermBuilder &terms, BackwardValues &backward, const Term &term,
                              End end, function_ref<Term(const Term &)> sumOverEdges) {
  Factoring factoring(terms, backward, end);
  factoring.expand({term.shape}, term.access);
  if (!factoring.pays(term.shape.size()))
    return std::nullopt;
  return factoring.sum(term.shape, sumOverEdges);
}

} // namespace edgewise
