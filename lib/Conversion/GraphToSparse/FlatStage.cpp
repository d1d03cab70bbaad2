// A flat stage ignores the boundaries between rows, and takes several edges or rows at a time.
#include "lib/Conversion/GraphToSparse/StageEmitters.h"
#include "lib/Conversion/GraphToSparse/Tiles.h"

namespace edgewise::cpu {
namespace {

/// Longer runs of one sum would round much worse than the pairwise sums that people compare with.
constexpr int64_t kRunOfTotal = 256;

class FlatEmitter {
public:
  FlatEmitter(IndexBuilder &builder, const BlockContext &context, const Stage &stage)
      : builder(builder), context(context), stage(stage),
        vectors(builder, context.target, lanesFor(stage, context.target)) {}

  void emit() {
    if (stage.kind == Stage::Kind::Rows)
      return emitRange(context.rowBegin, context.rowEnd);
    if (!stage.hasMatrixOfRow)
      return emitRange(context.edgeBegin, context.edgeEnd);
    builder.loop(context.rowBegin, context.rowEnd, 1, [&](Value row) {
      cursor.row = row;
      auto [begin, end] = context.edgesOf(builder, row);
      emitRange(begin, end);
    });
  }

private:
  void emitRange(Value begin, Value end) {
    if (stage.earlierSum)
      return builder.loop(begin, end, kRunOfTotal, [&](Value first) {
        emitTotal(first, arith::MinSIOp::create(builder, builder.add(first, kRunOfTotal), end));
      });

    int64_t slots = std::max<int64_t>(vectors.lanes / sizeOf(stage.shape), 1);
    int64_t maxVectors = std::clamp<int64_t>(
        256 / (stage.costPerElement + 1) / interleaving(stage, context.target), 1, 8);
    alongReduction = !stage.reductions.empty() && !readsAlongResult() && readsAlong(numLoops() - 1);
    if (alongReduction) {
      maxVectors = 1;
    } else if (!stage.reductions.empty()) {
      // A register tile of a matrix product: each loaded weight serves every slot.
      maxVectors = context.target.vectorRegisters / 8;
      slots *= slots == 1 ? 6 : 4;
    }

    auto emitLoop = [&](Value from, Value to, int64_t step) {
      builder.loop(from, to, step, [&](Value first) {
        moveTo(first);
        if (!stage.reductions.empty() && !alongReduction)
          prefetchWholeRows(step);
        forEachTile(vectors, stage, step, maxVectors, [&](const Tile &tile) { emitTile(tile); });
      });
    };
    if (slots > 1) {
      Value rest = builder.sub(
          end, arith::RemUIOp::create(builder, builder.sub(end, begin), builder.index(slots)));
      emitLoop(begin, rest, slots);
      begin = rest;
    }
    emitLoop(begin, end, 1);
  }

  unsigned numLoops() const { return stage.shape.size() + stage.reduced.size(); }
  Evaluator evaluatorAt(ArrayRef<Value> loops) { return {vectors, context, stage, cursor, loops}; }

  void moveTo(Value index) {
    (stage.kind == Stage::Kind::Edges ? cursor.edge : cursor.row) = index;
  }

  /// Keeps a tile in registers while it runs over these rows or edges, and adds it to the total
  /// once.
  void emitTotal(Value begin, Value end) {
    int64_t maxVectors = context.target.vectorRegisters / 2;
    forEachTile(vectors, stage, 1, maxVectors, [&](const Tile &tile) {
      SmallVector<Value> sums =
          builder.loop(begin, end, 1, identities(tile), [&](Value index, ValueRange carried) {
            moveTo(index);
            return reduceInEachLane(tile, carried);
          });
      Evaluator evaluator = evaluatorAt(tile.loops);
      for (auto [lanes, sum] : llvm::zip(tile.vectors, sums)) {
        evaluator.select(lanes);
        sum = vectors.accumulate(Combiner::addf, sum, evaluator.evaluate(*stage.earlierSum));
      }
      evaluator.write(tile.vectors, sums);
    });
  }

  /// Whether lanes along this loop would load neighbouring elements, or one element.
  bool readsAlong(unsigned loop) const {
    return llvm::all_of(stage.exprs, [&](const Expr &expr) {
      if (expr.kind != Expr::Kind::Load)
        return true;
      std::optional<LinearOffset> offset = LinearOffset::match(expr.address.offset, numLoops());
      return offset && (offset->strides[loop] == 0 || offset->strides[loop] == 1);
    });
  }
  bool readsAlongResult() const {
    return !stage.shape.empty() && 2 * stage.shape.back() >= vectors.lanes &&
           readsAlong(stage.shape.size() - 1);
  }

  void prefetch(Evaluator &evaluator) {
    if (stage.kind == Stage::Kind::Edges)
      evaluator.prefetchAhead(prefetchDistance(context, stage));
  }

  /// A product's loop reads one element at a time, which is too often to prefetch.
  void prefetchWholeRows(int64_t slots) {
    Evaluator evaluator = evaluatorAt({});
    for (const Expr &expr : stage.exprs)
      if (expr.kind == Expr::Kind::Load)
        evaluator.touchRows(expr.address, slots);
    prefetch(evaluator);
  }

  void emitTile(const Tile &tile) {
    SmallVector<Value> reduced;
    if (alongReduction)
      reduced = llvm::map_to_vector(
          tile.vectors, [&](const Lanes &lanes) { return reduceAlongLanes(tile, lanes); });
    else if (!stage.reductions.empty())
      reduced = reduceInEachLane(tile, identities(tile));
    Evaluator evaluator = evaluatorAt(tile.loops);
    evaluator.write(tile.vectors, reduced);
    prefetch(evaluator);
  }

  using Step = function_ref<SmallVector<Value>(ArrayRef<Value> loops, ValueRange state)>;
  /// Carries `state` through the stage's loops from `first` up to, but not including, `end`.
  SmallVector<Value> carry(SmallVector<Value> loops, unsigned first, unsigned end, ValueRange state,
                           Step step) {
    if (first == end)
      return step(loops, state);
    Value extent = builder.index(stage.reduced[first - stage.shape.size()]);
    return builder.loop(builder.index(0), extent, 1, state, [&](Value index, ValueRange carried) {
      loops[first] = index;
      return carry(loops, first + 1, end, carried, step);
    });
  }

  Value identity(int64_t length) {
    return vectors.identity(stage.reductions[0].combiner, stage.reductions[0].element, length);
  }

  SmallVector<Value> identities(const Tile &tile) {
    return llvm::map_to_vector(tile.vectors,
                               [&](const Lanes &lanes) { return identity(lanes.size()); });
  }

  /// Each lane is one result, and loops run along the reduction.
  SmallVector<Value> reduceInEachLane(const Tile &tile, ValueRange initial) {
    return carry(tile.loops, stage.shape.size(), numLoops(), initial,
                 [&](ArrayRef<Value> loops, ValueRange state) {
                   Evaluator evaluator = evaluatorAt(loops);
                   SmallVector<Value> next;
                   for (auto [lanes, accumulator] : llvm::zip(tile.vectors, state)) {
                     evaluator.select(lanes);
                     next.push_back(evaluator.accumulate(stage.reductions[0], accumulator));
                   }
                   return next;
                 });
  }

  /// Lanes run along the last reduced axis, and shuffles then turn a vector for each of `results`,
  /// or for each few, into one vector of them all.
  Value reduceAlongLanes(const Tile &tile, const Lanes &results) {
    int64_t segment = std::min<int64_t>(llvm::PowerOf2Ceil(stage.reduced.back()), vectors.lanes);
    size_t perVector = vectors.lanes / segment;
    SmallVector<Value> partials(llvm::divideCeil(results.size(), perVector),
                                identity(vectors.lanes));
    partials = carry(tile.loops, stage.shape.size(), numLoops() - 1, partials,
                     [&](ArrayRef<Value> loops, ValueRange state) {
                       // One evaluator for all groups, so that they share their rows' addresses.
                       Evaluator evaluator = evaluatorAt(loops);
                       SmallVector<Value> next;
                       for (auto [index, accumulator] : llvm::enumerate(state)) {
                         ArrayRef<Lane> group =
                             ArrayRef(results).drop_front(index * perVector).take_front(perVector);
                         next.push_back(addLastAxis(evaluator, loops, group, segment, accumulator));
                       }
                       return next;
                     });
    return vectors.reduceSegments(stage.reductions[0].combiner, partials, segment, results.size());
  }

  Value addLastAxis(Evaluator &outer, ArrayRef<Value> outerLoops, ArrayRef<Lane> group,
                    int64_t segment, Value accumulator) {
    // A long axis gets a loop, with several accumulators to hide the latency of each.
    constexpr int64_t kMaxUnrolled = 16, kAccumulators = 4;
    int64_t extent = stage.reduced.back(), start = 0;
    if (extent > kMaxUnrolled * segment) {
      start = extent - extent % (kAccumulators * segment);
      SmallVector<Value> loops(outerLoops), state(kAccumulators, identity(vectors.lanes));
      state = builder.loop(builder.index(0), builder.index(start), kAccumulators * segment, state,
                           [&](Value index, ValueRange carried) {
                             loops.back() = index;
                             Evaluator evaluator = evaluatorAt(loops);
                             SmallVector<Value> next;
                             for (auto [part, value] : llvm::enumerate(carried))
                               next.push_back(
                                   addChunk(evaluator, group, segment, part * segment, value));
                             prefetch(evaluator);
                             return next;
                           });
      for (Value part : state)
        accumulator = vectors.accumulate(stage.reductions[0].combiner, accumulator, part);
    }
    for (; start < extent; start += segment)
      accumulator = addChunk(outer, group, segment, start, accumulator);
    prefetch(outer);
    return accumulator;
  }

  /// Adds up to `segment` elements of the last axis, from `start` on, for each result in `group`.
  Value addChunk(Evaluator &evaluator, ArrayRef<Lane> group, int64_t segment, int64_t start,
                 Value accumulator) {
    const Reduction &reduction = stage.reductions[0];
    int64_t length = std::min(segment, stage.reduced.back() - start);
    Lanes lanes;
    for (Lane lane : group)
      for (lane.offsets.back() = start; lane.offsets.back() < start + length; ++lane.offsets.back())
        lanes.push_back(lane);
    evaluator.select(lanes);
    int64_t count = lanes.size();
    if (count == vectors.lanes)
      return evaluator.accumulate(reduction, accumulator);

    // The lanes left over get the identity, which for a product's factors is 0 as well.
    SmallVector<int64_t> spread(vectors.lanes, count);
    for (int64_t lane = 0; lane < count; ++lane)
      spread[lane / length * segment + lane % length] = lane;
    SmallVector<Value> inputs = llvm::map_to_vector(reduction.inputs, [&](unsigned input) {
      return vectors.shuffle(vectors.splat(evaluator.evaluate(input), count),
                             vectors.splat(identity(1), count), spread);
    });
    return vectors.accumulate(reduction.combiner, accumulator, inputs);
  }

  IndexBuilder &builder;
  const BlockContext &context;
  const Stage &stage;
  VectorBuilder vectors;
  Cursor cursor;
  bool alongReduction = false;
};

} // namespace

void emitFlatStage(IndexBuilder &builder, const BlockContext &context, const Stage &stage) {
  FlatEmitter(builder, context, stage).emit();
}

} // namespace edgewise::cpu
