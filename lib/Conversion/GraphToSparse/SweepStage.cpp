// A sweep keeps one tile of a row's reductions in registers while it runs over the row's edges.
#include "lib/Conversion/GraphToSparse/StageEmitters.h"
#include "lib/Conversion/GraphToSparse/Tiles.h"

namespace edgewise::cpu {
namespace {

class SweepEmitter {
public:
  SweepEmitter(IndexBuilder &builder, const BlockContext &context, const Stage &stage)
      : builder(builder), context(context), stage(stage),
        vectors(builder, context.target, lanesFor(stage, context.target)) {}

  void emitRow(Value row, Value begin, Value end, SweepPart part) {
    forEachTile(vectors, stage, 1, maxVectors(), [&](const Tile &tile) {
      SmallVector<Value> state;
      for (const Lanes &lanes : tile.vectors)
        for (const Reduction &reduction : stage.reductions)
          state.push_back(vectors.identity(reduction.combiner, reduction.element, lanes.size()));
      state = builder.loop(begin, end, 1, state, [&](Value index, ValueRange carried) {
        return part == SweepPart::Finish ? addPartial(tile, row, index, carried)
                                         : addEdge(tile, row, index, carried);
      });
      if (part == SweepPart::Segment)
        writePartial(tile, row, state);
      else
        Evaluator(vectors, context, stage, {row, {}}, tile.loops).write(tile.vectors, state);
    });
  }

private:
  int64_t maxVectors() const {
    // A plain weighted sum needs few registers beside its accumulators.
    int64_t registers = context.target.vectorRegisters;
    int64_t free = stage.costPerElement <= 2 ? registers - 3 : registers / 2;
    return std::clamp<int64_t>(free / std::ssize(stage.reductions), 1, 16);
  }

  /// Calls `update(reduction, accumulator)` for each accumulator of the tile.
  SmallVector<Value> mapState(Evaluator &evaluator, const Tile &tile, ValueRange state,
                              function_ref<Value(const Reduction &, Value)> update) {
    SmallVector<Value> next;
    for (const Lanes &lanes : tile.vectors) {
      evaluator.select(lanes);
      for (const Reduction &reduction : stage.reductions)
        next.push_back(update(reduction, state[next.size()]));
    }
    return next;
  }

  SmallVector<Value> addEdge(const Tile &tile, Value row, Value edge, ValueRange state) {
    Evaluator evaluator(vectors, context, stage, {row, edge}, tile.loops);
    SmallVector<Value> next =
        mapState(evaluator, tile, state, [&](const Reduction &reduction, Value value) {
          return evaluator.accumulate(reduction, value);
        });
    evaluator.prefetchAhead(prefetchDistance(context, stage));
    return next;
  }

  Value partialOf(const Reduction &reduction, Value segment) {
    Value start = builder.add(builder.mul(segment, context.plan.partialBytes),
                              builder.index(reduction.partialOffset));
    return viewAs(builder, context.partials, start, builder.index(sizeOf(stage.shape)),
                  reduction.element);
  }

  SmallVector<Value> addPartial(const Tile &tile, Value row, Value segment, ValueRange state) {
    Evaluator evaluator(vectors, context, stage, {row, {}}, tile.loops);
    return mapState(evaluator, tile, state, [&](const Reduction &reduction, Value value) {
      Value partial =
          vectors.load(partialOf(reduction, segment), reduction.element, evaluator.indicesInRow());
      return vectors.accumulate(reduction.combiner, value, partial);
    });
  }

  void writePartial(const Tile &tile, Value row, ValueRange state) {
    Evaluator evaluator(vectors, context, stage, {row, {}}, tile.loops);
    mapState(evaluator, tile, state, [&](const Reduction &reduction, Value value) {
      vectors.store(partialOf(reduction, {}), value, evaluator.indicesInRow());
      return value;
    });
  }

  IndexBuilder &builder;
  const BlockContext &context;
  const Stage &stage;
  VectorBuilder vectors;
};

} // namespace

void emitSweepStage(IndexBuilder &builder, const BlockContext &context, const Stage &stage,
                    SweepPart part) {
  SweepEmitter emitter(builder, context, stage);
  if (part == SweepPart::Segment)
    return emitter.emitRow(context.rowBegin, context.edgeBegin, context.edgeEnd, part);
  if (part == SweepPart::Finish)
    return emitter.emitRow(context.rowBegin, builder.index(0), context.numPartials, part);
  builder.loop(context.rowBegin, context.rowEnd, 1, [&](Value row) {
    Value begin = builder.loadIndex(context.offsets, row);
    emitter.emitRow(row, begin, builder.loadIndex(context.offsets, builder.add(row, 1)), part);
  });
}

} // namespace edgewise::cpu
