#include "lib/Conversion/GraphToSparse/Vectors.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace edgewise::cpu {
namespace {

/// 0 for a scalar.
int64_t lengthOf(Value value) {
  auto type = dyn_cast<VectorType>(value.getType());
  return type ? type.getNumElements() : 0;
}

Type withElement(Value like, Type element) {
  return lengthOf(like) ? VectorType::get(lengthOf(like), element) : element;
}

/// Nearby elements that one load can fetch.
struct Window {
  Offset start;
  int64_t length = 1;
};

SmallVector<Window> findWindows(ArrayRef<Offset> addresses, int64_t maxLength) {
  SmallVector<Offset> sorted(addresses);
  llvm::sort(sorted, [](Offset lhs, Offset rhs) { return lhs.constant < rhs.constant; });
  SmallVector<Window> windows;
  for (Offset address : sorted) {
    auto *window = llvm::find_if(windows, [&](const Window &window) {
      return window.start.base == address.base &&
             address.constant - window.start.constant < maxLength;
    });
    if (window == windows.end())
      windows.push_back({address});
    else
      window->length = address.constant - window->start.constant + 1;
  }
  return windows;
}

/// The lane of `window` that holds `address`, or -1.
int64_t laneIn(const Window &window, Offset address) {
  int64_t lane = address.constant - window.start.constant;
  return address.base == window.start.base && lane >= 0 && lane < window.length ? lane : -1;
}

} // namespace

Value VectorBuilder::splat(Value value, int64_t length) {
  if (lengthOf(value) || length == 0)
    return value;
  return builder.createOrFold<vector::BroadcastOp>(VectorType::get(length, value.getType()), value);
}

Value VectorBuilder::splatLike(Value value, Value like) { return splat(value, lengthOf(like)); }

Value VectorBuilder::identity(Combiner combiner, Type element, int64_t length) {
  return splat(arith::ConstantOp::create(builder, identityOf(combiner, element)),
               length > 1 ? length : 0);
}

Value VectorBuilder::shuffle(Value lhs, Value rhs, ArrayRef<int64_t> mask) {
  if (llvm::equal(mask, llvm::seq(lengthOf(lhs))))
    return lhs;
  return vector::ShuffleOp::create(builder, lhs, rhs, mask);
}

Value VectorBuilder::resize(Value vector, int64_t length) {
  SmallVector<int64_t> mask = llvm::to_vector(llvm::seq(std::min(length, lengthOf(vector))));
  mask.resize(length, -1);
  return shuffle(vector, vector, mask);
}

Value VectorBuilder::tailMask(int64_t length) {
  SmallVector<bool> active(length, true);
  active.resize(llvm::PowerOf2Ceil(length), false);
  return arith::ConstantOp::create(builder, builder.getBoolVectorAttr(active));
}

Value VectorBuilder::loadRun(Value memref, Offset start, int64_t length) {
  Value index = builder.index(start);
  Type element = getElementTypeOrSelf(memref);
  if (length == 1)
    return memref::LoadOp::create(builder, memref, index);
  if (llvm::isPowerOf2_64(length) || byteSize(element) < target.minMaskedLoadBytes)
    return vector::LoadOp::create(builder, VectorType::get(length, element), memref, index);
  auto type = VectorType::get(llvm::PowerOf2Ceil(length), element);
  Value zeros = arith::ConstantOp::create(builder, builder.getZeroAttr(type));
  return resize(vector::MaskedLoadOp::create(builder, type, memref, index, tailMask(length), zeros),
                length);
}

void VectorBuilder::storeRun(Value memref, Value value, Offset start, bool streaming) {
  Value index = builder.index(start);
  int64_t length = lengthOf(value);
  if (length == 0)
    memref::StoreOp::create(builder, value, memref, index);
  else if (streaming)
    vector::StoreOp::create(builder, value, memref, index, /*nontemporal=*/true,
                            llvm::Align(std::min(kLineBytes, lanes * byteSize(elementOf(value)))));
  else if (llvm::isPowerOf2_64(length) || !target.hasFastMaskedStores)
    vector::StoreOp::create(builder, value, memref, index);
  else
    vector::MaskedStoreOp::create(builder, memref, index, tailMask(length),
                                  resize(value, llvm::PowerOf2Ceil(length)));
}

Value VectorBuilder::load(Value memref, Type element, ArrayRef<Offset> addresses) {
  int64_t length = addresses.size();
  SmallVector<Window> windows = findWindows(addresses, lanes);
  Value result;
  for (const Window &window : windows) {
    Value run = loadRun(memref, window.start, window.length);
    SmallVector<int64_t> mask =
        llvm::map_to_vector(addresses, [&](Offset address) { return laneIn(window, address); });
    if (window.length > 1)
      run = shuffle(run, run, mask);
    if (result) {
      for (auto [lane, source] : llvm::enumerate(mask))
        source = lane + (source < 0 ? 0 : length);
      run = shuffle(splat(result, length), splat(run, length), mask);
    }
    result = run;
  }
  if (element.isBF16())
    return arith::BitcastOp::create(builder, withElement(result, element), result);
  if (!element.isInteger(1))
    return result;
  Value zero = arith::ConstantOp::create(builder, builder.getZeroAttr(result.getType()));
  return arith::CmpIOp::create(builder, arith::CmpIPredicate::ne, result, zero);
}

void VectorBuilder::store(Value memref, Value value, ArrayRef<Offset> addresses, bool streaming) {
  if (elementOf(value).isInteger(1))
    value = arith::ExtUIOp::create(builder, withElement(value, builder.getI8Type()), value);
  else if (elementOf(value).isBF16())
    value = arith::BitcastOp::create(builder, withElement(value, builder.getI16Type()), value);
  for (int64_t begin = 0, end = 1; begin < std::ssize(addresses); begin = end++) {
    while (end < std::ssize(addresses) &&
           laneIn({addresses[begin], lanes}, addresses[end]) == end - begin)
      ++end;
    Value run = value;
    if (!lengthOf(value))
      run = splat(value, end - begin > 1 ? end - begin : 0);
    else if (end - begin == 1)
      run = vector::ExtractOp::create(builder, value, begin);
    else
      run = shuffle(value, value, llvm::to_vector(llvm::seq(begin, end)));
    storeRun(memref, run, addresses[begin], streaming);
  }
}

Value VectorBuilder::apply(OpResult scalar, ArrayRef<Value> operands) {
  int64_t length = 0;
  for (Value operand : operands)
    length = std::max(length, lengthOf(operand));
  Operation *op = scalar.getOwner();
  if (std::optional<Combiner> combiner = combinerOf(op))
    return accumulate(*combiner, splat(operands[0], length), operands[1]);
  SmallVector<Value> alike =
      llvm::map_to_vector(operands, [&](Value operand) { return splat(operand, length); });
  Operation *clone = builder.clone(*op);
  clone->setOperands(alike);
  for (Value result : clone->getResults())
    result.setType(withElement(clone->getOperand(0), result.getType()));
  return clone->getResult(scalar.getResultNumber());
}

Value VectorBuilder::accumulate(Combiner combiner, Value accumulator, ArrayRef<Value> inputs) {
  int64_t length = lengthOf(accumulator);
  Value input = splat(inputs[0], length);
  if (inputs.size() == 2) {
    if (target.hasFma)
      return math::FmaOp::create(builder, input, splat(inputs[1], length), accumulator);
    input = arith::MulFOp::create(builder, input, splat(inputs[1], length));
  }
  if (combiner != Combiner::maximumf && combiner != Combiner::minimumf)
    return arith::getReductionOp(combiner, builder, builder.getLoc(), accumulator, input);

  // Three instructions, where ordering the two zeros would take twice as many: the comparison keeps
  // a NaN in the accumulator, and the mask makes one from a NaN in the input.
  auto predicate =
      combiner == Combiner::maximumf ? arith::CmpFPredicate::OGT : arith::CmpFPredicate::OLT;
  Value best = arith::SelectOp::create(
      builder, arith::CmpFOp::create(builder, predicate, input, accumulator), input, accumulator);
  Type bits = withElement(input, builder.getIntegerType(elementOf(input).getIntOrFloatBitWidth()));
  Value isNan = arith::CmpFOp::create(builder, arith::CmpFPredicate::UNO, input, input);
  Value merged = arith::OrIOp::create(builder, arith::BitcastOp::create(builder, bits, best),
                                      arith::ExtSIOp::create(builder, bits, isNan));
  return arith::BitcastOp::create(builder, input.getType(), merged);
}

Value VectorBuilder::beats(Combiner combiner, Value input, Value extreme) {
  using Predicate = arith::CmpFPredicate;
  Value exceeds = arith::CmpFOp::create(
      builder, combiner == Combiner::maximumf ? Predicate::UGT : Predicate::ULT,
      splatLike(input, extreme), extreme);
  return arith::AndIOp::create(builder, exceeds,
                               arith::CmpFOp::create(builder, Predicate::ORD, extreme, extreme));
}

Value VectorBuilder::reduceSegments(Combiner combiner, SmallVector<Value> vectors, int64_t segment,
                                    int64_t count) {
  // Each step combines the even and the odd parts of two vectors into one. Shuffles are cheap only
  // within 128 bits, so those come first, and `owners` follows where each run has gone.
  int64_t block = std::clamp<int64_t>(16 / byteSize(elementOf(vectors[0])), 1, lanes);
  SmallVector<SmallVector<int64_t>> owners;
  for (size_t vector = 0; vector < vectors.size(); ++vector)
    owners.push_back(llvm::map_to_vector(llvm::seq(lanes), [&](int64_t lane) -> int64_t {
      return (vector * lanes + lane) / segment;
    }));

  for (int64_t done = 1; done < segment; done *= 2) {
    int64_t part = done < block ? 1 : block, span = done < block ? block : lanes;
    SmallVector<int64_t> even, odd;
    for (int64_t start = 0; start < lanes; start += span)
      for (int64_t side : {int64_t{0}, lanes})
        for (int64_t lane = 0; lane < span; ++lane)
          (lane / part % 2 ? odd : even).push_back(side + start + lane);
    SmallVector<Value> nextVectors;
    SmallVector<SmallVector<int64_t>> nextOwners;
    for (size_t lhs = 0; lhs < vectors.size(); lhs += 2) {
      size_t rhs = std::min(lhs + 1, vectors.size() - 1);
      Value evens = shuffle(vectors[lhs], vectors[rhs], even);
      nextVectors.push_back(accumulate(combiner, evens, shuffle(vectors[lhs], vectors[rhs], odd)));
      nextOwners.push_back(llvm::map_to_vector(
          even, [&](int64_t lane) { return owners[lane < lanes ? lhs : rhs][lane % lanes]; }));
    }
    vectors = nextVectors;
    owners = nextOwners;
  }
  SmallVector<int64_t> order = llvm::map_to_vector(llvm::seq(count), [&](int64_t run) -> int64_t {
    return llvm::find(owners[0], run) - owners[0].begin();
  });
  if (count == 1)
    return vector::ExtractOp::create(builder, vectors[0], order[0]);
  return shuffle(vectors[0], vectors[0], order);
}

} // namespace edgewise::cpu
