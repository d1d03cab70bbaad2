#include "lib/Conversion/GraphToSparse/Tiles.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

namespace edgewise::cpu {
namespace {

/// The step along an axis whose every index holds `inner` elements. Whole vectors matter most, and
/// then leaving no remainder, which needs code of its own.
int64_t chooseStep(int64_t extent, int64_t inner, int64_t maxElements, int64_t lanes) {
  int64_t largest = maxElements / inner, best = largest, bestScore = -1;
  for (int64_t step = largest; 2 * step > largest; --step) {
    int64_t score = 2 * (step * inner % lanes == 0) + (extent % step == 0);
    if (score > bestScore)
      std::tie(best, bestScore) = std::pair(step, score);
  }
  return best;
}

SmallVector<Lanes> splitIntoVectors(ArrayRef<int64_t> shape, size_t loops, int64_t slots,
                                    int64_t lanes) {
  int64_t size = sizeOf(shape);
  SmallVector<int64_t> strides = computeStrides(shape);
  SmallVector<Lanes> vectors;
  for (int64_t slot = 0; slot < slots; ++slot) {
    for (int64_t element = 0; element < size; ++element) {
      int64_t needed = element == 0 ? size : 1;
      if (vectors.empty() || std::ssize(vectors.back()) + needed > lanes)
        vectors.emplace_back();
      Shape offsets(delinearize(element, strides));
      offsets.resize(loops);
      vectors.back().push_back({slot, offsets});
    }
  }
  return vectors;
}

} // namespace

void forEachTile(VectorBuilder &vectors, const Stage &stage, int64_t slots, int64_t maxVectors,
                 function_ref<void(const Tile &)> emitTile) {
  IndexBuilder &builder = vectors.builder;
  int64_t maxElements = maxVectors * vectors.lanes;
  Shape tileShape = stage.shape;
  SmallVector<Value> loops(stage.shape.size() + stage.reduced.size());

  std::function<void(size_t)> emitFrom = [&](size_t axis) {
    if (sizeOf(tileShape) <= maxElements)
      return emitTile({loops, splitIntoVectors(tileShape, loops.size(), slots, vectors.lanes)});
    int64_t extent = stage.shape[axis], inner = sizeOf(ArrayRef(stage.shape).drop_front(axis + 1));
    int64_t step = inner > maxElements ? 1 : chooseStep(extent, inner, maxElements, vectors.lanes);
    int64_t end = extent - extent % step;
    auto emitAt = [&](Value start, int64_t size) {
      loops[axis] = start;
      tileShape[axis] = size;
      emitFrom(axis + 1);
    };
    if (end == step)
      emitAt({}, step);
    else
      builder.loop(builder.index(0), builder.index(end), step,
                   [&](Value start) { emitAt(start, step); });
    if (end != extent)
      emitAt(builder.index(end), extent - end);
    loops[axis] = {};
    tileShape[axis] = extent;
  };
  emitFrom(0);
}

static int64_t machineLanes(const Stage &stage, const CpuTarget &target) {
  int64_t bytes = sizeof(float);
  for (const Expr &expr : stage.exprs)
    if (isa<FloatType>(expr.element) || expr.kind == Expr::Kind::Reduced)
      bytes = std::max(bytes, byteSize(expr.element));
  return target.vectorBytes / bytes;
}

int64_t lanesFor(const Stage &stage, const CpuTarget &target) {
  return machineLanes(stage, target) * interleaving(stage, target);
}

int64_t interleaving(const Stage &stage, const CpuTarget &target) {
  constexpr int64_t kChains = 4;
  if (stage.costPerElement < kTranscendentalCost)
    return 1;
  if (stage.kind != Stage::Kind::Sweep)
    return stage.reductions.empty() ? kChains : 1;
  // LLVM handles accumulators badly that are longer than a machine vector and not whole ones.
  int64_t lanes = machineLanes(stage, target);
  return sizeOf(stage.shape) % (kChains * lanes) <= lanes ? kChains : 1;
}

int64_t prefetchDistance(const BlockContext &context, const Stage &stage) {
  constexpr int64_t kMinDistance = 4, kMaxDistance = 64;
  if (context.options.prefetchBytes == 0)
    return 0;
  std::set<std::pair<unsigned, RowIndex>> gathered;
  int64_t bytes = 0;
  for (const Expr &expr : stage.exprs)
    if (expr.kind == Expr::Kind::Load && context.isScattered(expr.address.row) &&
        gathered.emplace(expr.address.buffer, expr.address.row).second)
      bytes += context.plan.buffers[expr.address.buffer].width * byteSize(expr.element);
  return std::clamp<int64_t>(context.options.prefetchBytes / std::max<int64_t>(bytes, 1),
                             kMinDistance, kMaxDistance);
}

} // namespace edgewise::cpu
