// Random numbers as integer arithmetic, which every lowering and every pass already knows.
//
// Only the seed is mixed in 64 bits, once for each call. Vectors multiply 32-bit lanes much faster.
#include "lib/Transforms/Normalize/Normalizer.h"

namespace edgewise {
namespace {

class Hasher {
public:
  explicit Hasher(TermBuilder &terms) : terms(terms) {}

  template <typename OpTy>
  Term with(const Term &term, uint64_t constant) {
    APInt bits(term.element().getIntOrFloatBitWidth(), constant, /*isSigned=*/false,
               /*implicitTrunc=*/true);
    return terms.apply<OpTy>(
        {term, terms.splat(IntegerAttr::get(term.element(), bits), term.shape)});
  }
  Term low(const Term &term) {
    return terms.convert<arith::TruncIOp>(terms.builder.getI32Type(), term);
  }
  Term high(const Term &term) { return low(with<arith::ShRUIOp>(term, 32)); }

  /// The finaliser of SplitMix64.
  Term mix64(const Term &term) {
    return fold(scramble(scramble(term, 30, 0xbf58476d1ce4e5b9), 27, 0x94d049bb133111eb), 31);
  }
  /// A bijection of the same form, with Wellons's constants for 32 bits.
  Term mix32(const Term &term) {
    return fold(scramble(scramble(term, 16, 0x21f0aaad), 15, 0x735a2d97), 15);
  }

private:
  Term fold(const Term &term, uint64_t shift) {
    return terms.apply<arith::XOrIOp>({term, with<arith::ShRUIOp>(term, shift)});
  }
  Term scramble(const Term &term, uint64_t shift, uint64_t factor) {
    return with<arith::MulIOp>(fold(term, shift), factor);
  }

  TermBuilder &terms;
};

/// 2^64 over the golden ratio, whose multiples lie far apart.
constexpr uint64_t kStep = 0x9e3779b97f4a7c15;

} // namespace

LogicalResult Normalizer::readRandom(graph::RandomOp op) {
  Hasher hash(terms);
  auto add = [&](const Term &lhs, const Term &rhs) {
    return terms.combine(Combiner::addi, lhs, rhs);
  };
  Term seed =
      hash.mix64(hash.with<arith::AddIOp>(lookup(op.getSeed()), (op.getStream() + 1) * kStep));
  Term id = lookup(op.getId());
  Term key =
      terms.apply<arith::XOrIOp>({hash.mix32(add(hash.low(id), hash.low(seed))), hash.high(seed)});
  key = add(key, hash.with<arith::MulIOp>(hash.high(id), kStep));

  Shape shape = staticShapeOf(op.getType());
  Term place = terms.zeros(terms.builder.getI64Type(), shape);
  for (auto [axis, extent] : llvm::enumerate(shape))
    place = axis == 0 ? terms.iota(shape, axis)
                      : add(hash.with<arith::MulIOp>(place, extent), terms.iota(shape, axis));
  Term bits = hash.mix32(
      add(terms.broadcast(key, shape), hash.with<arith::MulIOp>(hash.low(place), kStep >> 32)));
  Term steps = terms.convert<arith::SIToFPOp>(elementOf(op), hash.with<arith::ShRUIOp>(bits, 8));
  return define(op, terms.apply<arith::MulFOp>({steps, terms.number(0x1p-24, steps)}));
}

} // namespace edgewise
