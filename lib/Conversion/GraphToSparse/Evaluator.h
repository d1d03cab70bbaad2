// Computes a stage's expressions for chosen elements.
#ifndef EDGEWISE_LIB_CONVERSION_GRAPHTOSPARSE_EVALUATOR_H
#define EDGEWISE_LIB_CONVERSION_GRAPHTOSPARSE_EVALUATOR_H

#include "lib/Conversion/GraphToSparse/Vectors.h"

#include <map>

namespace edgewise::cpu {

/// What one vector lane computes: a slot, and a constant to add to each loop's variable.
struct Lane {
  int64_t slot;
  Shape offsets;
};
using Lanes = std::vector<Lane>;

/// `constant + sum(strides[i] * loop i)`.
struct LinearOffset {
  int64_t constant;
  Shape strides;

  static std::optional<LinearOffset> match(AffineExpr expr, unsigned loops);
};

/// Serves one straight run of code, in which the loop variables do not change.
class Evaluator {
public:
  /// A null loop variable is 0.
  Evaluator(VectorBuilder &vectors, const BlockContext &context, const Stage &stage, Cursor cursor,
            ArrayRef<Value> loops)
      : vectors(vectors), builder(vectors.builder), context(context), stage(stage), cursor(cursor),
        loops(loops) {}

  /// Turns to other lanes.
  void select(const Lanes &selected);
  Value evaluate(unsigned expr);
  Value accumulate(const Reduction &reduction, Value accumulator);
  /// Does the stage's writes for a tile, given each reduction's value for one vector after another.
  void write(ArrayRef<Lanes> tile, ArrayRef<Value> reducedValues);
  /// Each lane's index within one row of the stage's own shape.
  SmallVector<Offset> indicesInRow();

  /// Counts the whole rows of the first slots as used.
  void touchRows(const Address &address, int64_t slots);
  /// Prefetches, for the edges `distance` ahead, the parts of scattered rows that these have used.
  void prefetchAhead(int64_t distance);

private:
  Offset offsetInRow(AffineExpr expr, const Lane &lane);
  Offset startOfRow(const Address &address, int64_t slot);
  SmallVector<Offset> addressesOf(const Address &address);
  Value perSlot(function_ref<Value(int64_t)> indexOfSlot);
  Value idOf(graph::Key key, int64_t slot);
  Value compute(const Expr &expr);
  void touch(const Address &address, int64_t slot, Offset within);
  bool isInCache(const Address &address) const;
  struct Store {
    Value value;
    SmallVector<Offset> addresses;
  };
  void storeOrStream(unsigned buffer, ArrayRef<Store> stores);

  VectorBuilder &vectors;
  IndexBuilder &builder;
  const BlockContext &context;
  const Stage &stage;
  Cursor cursor;
  SmallVector<Value> loops;

  Lanes lanes;
  ArrayRef<Value> reduced;
  DenseMap<unsigned, Value> values;

  /// Addresses are told to be neighbours by their bases, so equal bases must be the same value.
  struct RowPart {
    std::optional<LinearOffset> linear;
    Value base;
  };
  DenseMap<AffineExpr, RowPart> rowParts;
  std::map<std::pair<RowIndex, int64_t>, Offset> rows;
  DenseMap<std::tuple<Value, int64_t>, Value> products;
  DenseMap<std::pair<Value, Value>, Value> sums;

  /// The elements `first` to `last`, from `within` on, of a slot's row.
  struct UsedRange {
    Address address;
    int64_t slot;
    Value within;
    int64_t first, last;
  };
  std::vector<UsedRange> usedRanges;
};

} // namespace edgewise::cpu

#endif
