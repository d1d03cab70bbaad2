// A sweep keeps one tile of a row's reductions in registers while it runs over the row's edges.
#include "lib/Conversion/GraphToSparse/StageEmitters.h"
#include "lib/Conversion/GraphToSparse/Tiles.h"

#include <deque>

namespace edgewise::cpu {
namespace {

/// What a plain weighted sum needs beside its accumulators.
constexpr int64_t kSpareRegisters = 3;

class SweepEmitter {
public:
  SweepEmitter(IndexBuilder &builder, const BlockContext &context, const Stage &stage,
               SweepPart part)
      : builder(builder), context(context), stage(stage), part(part),
        vectors(builder, context.target, lanesFor(stage, context.target)) {}

  void forEachTile(function_ref<void(const Tile &)> emit) {
    cpu::forEachTile(vectors, stage, 1, maxVectors(), emit);
  }

  /// The registers that the state of a whole row fills, if it is one tile.
  std::optional<int64_t> registersOfRow() const {
    int64_t count = llvm::divideCeil(sizeOf(stage.shape), vectors.lanes);
    if (count > maxVectors())
      return std::nullopt;
    return count * std::ssize(stage.reductions) * interleaving(stage, context.target);
  }

  /// The first edge wins until another beats it, even if it only equals the identity. The ids'
  /// padding makes it safe to read that of an empty row.
  SmallVector<Value> initialState(const Tile &tile, Value row, Value begin, Value end) {
    Item first = itemAt(tile, row, begin);
    return mapState(first.evaluator, tile, [&](size_t vector, size_t index) -> Value {
      const Reduction &reduction = stage.reductions[index];
      int64_t length = std::ssize(tile.vectors[vector]);
      Value identity = vectors.identity(reduction.combiner, reduction.element, length);
      if (!reduction.extreme)
        return identity;
      return arith::SelectOp::create(
          builder, arith::CmpIOp::create(builder, arith::CmpIPredicate::ult, begin, end),
          vectors.splatLike(inputsOf(first, reduction)[0], identity), identity);
    });
  }

  SmallVector<Value> nextState(const Tile &tile, Value row, Value position, ValueRange state) {
    Item item = itemAt(tile, row, position);
    SmallVector<Value> next = mapState(item.evaluator, tile, [&](size_t vector, size_t index) {
      return update(item, state.slice(vector * numReductions(), numReductions()), index);
    });
    item.evaluator.prefetchAhead(prefetchDistance(context, stage));
    return next;
  }

  void finish(const Tile &tile, Value row, ArrayRef<Value> state) {
    Evaluator evaluator(vectors, context, stage, {row, {}}, tile.loops);
    if (part == SweepPart::Segment)
      writePartial(evaluator, tile, state);
    else
      evaluator.write(tile.vectors, state);
  }

private:
  /// What the sweep adds to its state next: an edge, or the partial record of `segment`.
  struct Item {
    Evaluator evaluator;
    Value segment;
  };

  Item itemAt(const Tile &tile, Value row, Value index) {
    bool isEdge = part != SweepPart::Finish;
    return {{vectors, context, stage, {row, isEdge ? index : Value()}, tile.loops},
            isEdge ? Value() : index};
  }

  size_t numReductions() const { return stage.reductions.size(); }

  int64_t maxVectors() const {
    int64_t registers = context.target.vectorRegisters;
    int64_t free = stage.costPerElement <= 2 ? registers - kSpareRegisters : registers / 2;
    return std::clamp<int64_t>(
        free / std::ssize(stage.reductions) / interleaving(stage, context.target), 1, 16);
  }

  /// Calls `valueOf(vector, reduction)` for each accumulator of the tile.
  SmallVector<Value> mapState(Evaluator &evaluator, const Tile &tile,
                              function_ref<Value(size_t, size_t)> valueOf) {
    SmallVector<Value> state;
    for (auto [vector, lanes] : llvm::enumerate(tile.vectors)) {
      evaluator.select(lanes);
      for (size_t index = 0; index < numReductions(); ++index)
        state.push_back(valueOf(vector, index));
    }
    return state;
  }

  SmallVector<Value> inputsOf(Item &item, const Reduction &reduction) {
    if (item.segment)
      return {vectors.load(partialOf(reduction, item.segment), reduction.element,
                           item.evaluator.indicesInRow())};
    return llvm::map_to_vector(reduction.inputs,
                               [&](unsigned input) { return item.evaluator.evaluate(input); });
  }

  /// The next value of one of a vector's accumulators.
  Value update(Item &item, ValueRange state, size_t index) {
    const Reduction &reduction = stage.reductions[index];
    SmallVector<Value> inputs = inputsOf(item, reduction);
    if (!reduction.extreme)
      return vectors.accumulate(reduction.combiner, state[index], inputs);
    const Reduction &extreme = stage.reductions[*reduction.extreme];
    Value wins =
        vectors.beats(extreme.combiner, inputsOf(item, extreme)[0], state[*reduction.extreme]);
    return arith::SelectOp::create(builder, wins, vectors.splatLike(inputs[0], state[index]),
                                   state[index]);
  }

  Value partialOf(const Reduction &reduction, Value segment) {
    Value start = builder.add(builder.mul(segment, context.plan.partialBytes),
                              builder.index(reduction.partialOffset));
    return viewAs(builder, context.partials, start, builder.index(sizeOf(stage.shape)),
                  reduction.element);
  }

  void writePartial(Evaluator &evaluator, const Tile &tile, ValueRange state) {
    mapState(evaluator, tile, [&](size_t vector, size_t index) {
      Value value = state[vector * numReductions() + index];
      vectors.store(partialOf(stage.reductions[index], {}), value, evaluator.indicesInRow());
      return value;
    });
  }

  IndexBuilder &builder;
  const BlockContext &context;
  const Stage &stage;
  SweepPart part;
  VectorBuilder vectors;
};

using TileOfStage = std::pair<SweepEmitter *, Tile>;

/// One loop for all the tiles, which then finish in order.
void emitLoop(IndexBuilder &builder, ArrayRef<TileOfStage> tiles, Value row, Value begin,
              Value end) {
  SmallVector<Value> state;
  SmallVector<std::pair<size_t, size_t>> slices;
  for (const auto &[emitter, tile] : tiles) {
    SmallVector<Value> own = emitter->initialState(tile, row, begin, end);
    slices.emplace_back(state.size(), own.size());
    state.append(own);
  }
  state = builder.loop(begin, end, 1, state, [&](Value position, ValueRange carried) {
    SmallVector<Value> next;
    for (auto [own, slice] : llvm::zip(tiles, slices))
      next.append(own.first->nextState(own.second, row, position,
                                       carried.slice(slice.first, slice.second)));
    return next;
  });
  for (auto [own, slice] : llvm::zip(tiles, slices))
    own.first->finish(own.second, row, ArrayRef(state).slice(slice.first, slice.second));
}

} // namespace

size_t countSharingLoop(IndexBuilder &builder, const BlockContext &context,
                        ArrayRef<Stage> stages) {
  int64_t free = context.target.vectorRegisters - kSpareRegisters;
  size_t count = 0;
  for (const Stage &stage : stages) {
    if (stage.kind != Stage::Kind::Sweep || stage.phases != stages[0].phases)
      break;
    std::optional<int64_t> needed =
        SweepEmitter(builder, context, stage, SweepPart::Whole).registersOfRow();
    if (!needed || *needed > free)
      break;
    free -= *needed;
    ++count;
  }
  return std::max<size_t>(count, 1);
}

void emitSweepStages(IndexBuilder &builder, const BlockContext &context, ArrayRef<Stage> stages,
                     SweepPart part) {
  std::deque<SweepEmitter> emitters;
  for (const Stage &stage : stages)
    emitters.emplace_back(builder, context, stage, part);
  auto emitRow = [&](Value row, Value begin, Value end) {
    SmallVector<TileOfStage, 2> tiles;
    for (SweepEmitter &emitter : emitters)
      emitter.forEachTile([&](const Tile &tile) {
        tiles.emplace_back(&emitter, tile);
        if (tiles.size() == stages.size())
          emitLoop(builder, std::exchange(tiles, {}), row, begin, end);
      });
  };
  if (part == SweepPart::Segment)
    return emitRow(context.rowBegin, context.edgeBegin, context.edgeEnd);
  if (part == SweepPart::Finish)
    return emitRow(context.rowBegin, builder.index(0), context.numPartials);
  builder.loop(context.rowBegin, context.rowEnd, 1, [&](Value row) {
    Value begin = builder.loadIndex(context.offsets, row);
    emitRow(row, begin, builder.loadIndex(context.offsets, builder.add(row, 1)));
  });
}

} // namespace edgewise::cpu
