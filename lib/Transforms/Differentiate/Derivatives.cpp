#include "lib/Transforms/Differentiate/Derivatives.h"

#include "mlir/Dialect/Math/IR/Math.h"

#include <numbers>

namespace edgewise {
namespace {

using Predicate = arith::CmpFPredicate;

/// A term with operators, so that the rules read as formulas.
struct Formula {
  TermBuilder &terms;
  Term term;

  template <typename OpTy, typename... Rest>
  Formula then(const Rest &...rest) const {
    return {terms, terms.apply<OpTy>({term, lift(rest)...})};
  }
  template <typename Other>
  Formula is(Predicate predicate, const Other &other) const {
    return {terms, terms.compare<arith::CmpFOp>(predicate, term, lift(other))};
  }
  Formula number(double value) const { return {terms, lift(value)}; }
  Formula operator-() const { return then<arith::NegFOp>(); }
  Formula operator+(const auto &other) const { return then<arith::AddFOp>(other); }
  Formula operator-(const auto &other) const { return then<arith::SubFOp>(other); }
  Formula operator*(const auto &other) const { return then<arith::MulFOp>(other); }
  Formula operator/(const auto &other) const { return then<arith::DivFOp>(other); }
  /// This where `condition` holds, and `other` elsewhere.
  template <typename Other>
  Formula where(const Formula &condition, const Other &other) const {
    return {terms, terms.apply<arith::SelectOp>({condition.term, term, lift(other)})};
  }

private:
  static const Term &lift(const Formula &formula) { return formula.term; }
  Term lift(double value) const { return terms.number(value, term); }
};

Formula oneMinus(const Formula &x) { return x.number(1) - x; }

/// A rule's view of an op `r = f(x, y, ...)`, with the cotangent `d` of its result.
struct Point {
  Formula d, r, x, y;
  unsigned operand;

  const Formula &own() const { return operand == 0 ? x : y; }
  const Formula &other() const { return operand == 0 ? y : x; }
};

Formula halvedOnTie(const Point &p) { return (p.d * 0.5).where(p.x.is(Predicate::OEQ, p.y), p.d); }

/// For the ops that propagate a NaN.
template <Predicate Wins>
Formula extreme(const Point &p) {
  return halvedOnTie(p).where(p.own().is(Wins, p.other()), 0);
}

/// For those that pass over one.
Formula extremeOfNumbers(const Point &p) {
  return halvedOnTie(p).where(p.own().is(Predicate::OEQ, p.r), 0);
}

Formula sign(const Formula &x) {
  return x.number(1).where(x.is(Predicate::OGT, 0), x.number(-1).where(x.is(Predicate::OLT, 0), 0));
}

Formula power(const Point &p) {
  if (p.operand == 0)
    return (p.d * (p.y * p.x.then<math::PowFOp>(p.y - 1))).where(p.y.is(Predicate::UNE, 0), 0);
  Formula hasSlope = p.x.is(Predicate::UNE, 0).then<arith::OrIOp>(p.y.is(Predicate::ULT, 0));
  return p.d * (p.r * p.x.then<math::LogOp>()).where(hasSlope, 0);
}

Formula gaussian(const Point &p) {
  return p.d * ((-(p.x * p.x)).then<math::ExpOp>() * (2 * std::numbers::inv_sqrtpi));
}

using Rule = Formula (*)(const Point &);
template <typename OpTy>
std::pair<StringRef, Rule> rule(Rule formula) {
  return {OpTy::getOperationName(), formula};
}

// A product comes last where it can, so that the sum over a broadcast becomes a dot product.
const llvm::StringMap<Rule> &rules() {
  using P = const Point &;
  using std::numbers::ln10, std::numbers::ln2;
  static const llvm::StringMap<Rule> table{
      rule<arith::AddFOp>([](P p) { return p.d; }),
      rule<arith::SubFOp>([](P p) { return p.operand == 0 ? p.d : -p.d; }),
      rule<arith::NegFOp>([](P p) { return -p.d; }),
      rule<arith::MulFOp>([](P p) { return p.d * p.other(); }),
      rule<arith::DivFOp>([](P p) { return p.operand == 0 ? p.d / p.y : -(p.d / p.y) * p.r; }),
      rule<arith::RemFOp>(
          [](P p) { return p.operand == 0 ? p.d : -p.d * (p.x / p.y).then<math::TruncOp>(); }),
      rule<arith::MaximumFOp>(extreme<Predicate::UGE>),
      rule<arith::MinimumFOp>(extreme<Predicate::ULE>),
      rule<arith::MaxNumFOp>(extremeOfNumbers),
      rule<arith::MinNumFOp>(extremeOfNumbers),
      rule<arith::SelectOp>(
          [](P p) { return p.operand == 1 ? p.d.where(p.x, 0) : p.d.number(0).where(p.x, p.d); }),
      rule<arith::ExtFOp>([](P p) { return p.d; }),
      rule<arith::TruncFOp>([](P p) { return p.d; }),
      rule<math::FmaOp>([](P p) { return p.operand == 2 ? p.d : p.d * p.other(); }),
      rule<math::AbsFOp>([](P p) { return p.d * sign(p.x); }),
      rule<math::CopySignOp>(
          [](P p) { return p.operand == 0 ? p.d * (sign(p.x) * sign(p.r)) : p.d.number(0); }),
      rule<math::PowFOp>(power),
      rule<math::SqrtOp>([](P p) { return p.d / (p.r * 2); }),
      rule<math::RsqrtOp>([](P p) { return p.d * (p.r * p.r * p.r * -0.5); }),
      rule<math::CbrtOp>([](P p) { return p.d / (p.r * p.r * 3); }),
      rule<math::ExpOp>([](P p) { return p.d * p.r; }),
      rule<math::Exp2Op>([](P p) { return p.d * (p.r * ln2); }),
      rule<math::ExpM1Op>([](P p) { return p.d * (p.r + 1); }),
      rule<math::LogOp>([](P p) { return p.d / p.x; }),
      rule<math::Log2Op>([](P p) { return p.d / (p.x * ln2); }),
      rule<math::Log10Op>([](P p) { return p.d / (p.x * ln10); }),
      rule<math::Log1pOp>([](P p) { return p.d / (p.x + 1); }),
      rule<math::ErfOp>(gaussian),
      rule<math::ErfcOp>([](P p) { return -gaussian(p); }),
      rule<math::SinOp>([](P p) { return p.d * p.x.then<math::CosOp>(); }),
      rule<math::CosOp>([](P p) { return p.d * -p.x.then<math::SinOp>(); }),
      rule<math::TanOp>([](P p) { return p.d * (p.r * p.r + 1); }),
      rule<math::AsinOp>([](P p) { return p.d * oneMinus(p.x * p.x).then<math::RsqrtOp>(); }),
      rule<math::AcosOp>([](P p) { return p.d * -oneMinus(p.x * p.x).then<math::RsqrtOp>(); }),
      rule<math::AtanOp>([](P p) { return p.d / (p.x * p.x + 1); }),
      rule<math::Atan2Op>([](P p) {
        Formula square = p.x * p.x + p.y * p.y;
        return p.d *
               ((p.operand == 0 ? p.y : -p.x) / square).where(square.is(Predicate::UNE, 0), 0);
      }),
      rule<math::SinhOp>([](P p) { return p.d * p.x.then<math::CoshOp>(); }),
      rule<math::CoshOp>([](P p) { return p.d * p.x.then<math::SinhOp>(); }),
      rule<math::TanhOp>([](P p) { return p.d * oneMinus(p.r * p.r); }),
      rule<math::AsinhOp>([](P p) { return p.d * (p.x * p.x + 1).then<math::RsqrtOp>(); }),
      rule<math::AcoshOp>([](P p) { return p.d * (p.x * p.x - 1).then<math::RsqrtOp>(); }),
      rule<math::AtanhOp>([](P p) { return p.d / oneMinus(p.x * p.x); }),
  };
  return table;
}

Point pointAt(TermBuilder &terms, const Derivation &at, unsigned operand) {
  return {{terms, at.cotangent},
          {terms, at.result},
          {terms, at.operands[0]},
          {terms, at.operands[at.operands.size() > 1]},
          operand};
}

/// The product of the other elements, without dividing by a zero. Where exactly one of them is
/// zero, it stays a factor, so that the second derivative is right too.
Formula productOfOthers(const Formula &x, function_ref<Formula(Combiner, const Formula &)> reduce) {
  Formula isZero = x.is(Predicate::OEQ, 0);
  Formula nonZero = x.number(1).where(isZero, x), zero = x.where(isZero, 0);
  Formula count = x.number(1).where(isZero, 0);
  Formula otherZeros = reduce(Combiner::addf, count) - count;
  Formula onlyZero =
      (reduce(Combiner::addf, zero) - zero).where(otherZeros.is(Predicate::OEQ, 1), 0);
  return reduce(Combiner::mulf, nonZero) / nonZero *
         x.number(1).where(otherZeros.is(Predicate::OEQ, 0), onlyZero);
}

} // namespace

bool hasDerivative(Operation *scalar) {
  return !isa<graph::DetachOp, arith::BitcastOp, math::FloorOp, math::CeilOp, math::TruncOp,
              math::RoundOp, math::RoundEvenOp>(scalar);
}

std::optional<Term> operandCotangent(TermBuilder &terms, Operation *scalar, const Derivation &at,
                                     unsigned operand) {
  Rule formula = rules().lookup(scalar->getName().getStringRef());
  if (!formula)
    return std::nullopt;
  return formula(pointAt(terms, at, operand)).term;
}

Term logisticCotangent(TermBuilder &terms, const Derivation &at) {
  Point p = pointAt(terms, at, 1);
  return (p.d * (p.r * (p.y.number(1) / p.y - 1))).term;
}

Term reducedCotangent(TermBuilder &terms, Combiner combiner, const Derivation &at,
                      GroupReducer reduceGroups) {
  Point p = pointAt(terms, at, 0);
  auto reduce = [&](Combiner how, const Formula &x) {
    return Formula{terms, reduceGroups(how, x.term)};
  };
  if (combiner == Combiner::addf)
    return at.cotangent;
  if (combiner == Combiner::mulf)
    return (p.d * productOfOthers(p.x, reduce)).term;
  Formula ties = p.x.number(1).where(p.x.is(Predicate::OEQ, p.r), 0);
  return (p.d / reduce(Combiner::addf, ties) * ties).term;
}

} // namespace edgewise
