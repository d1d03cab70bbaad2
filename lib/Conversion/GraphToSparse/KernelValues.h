// Decides which of a kernel's values pass through memory, and which are inlined into their users.
#ifndef EDGEWISE_LIB_CONVERSION_GRAPHTOSPARSE_KERNELVALUES_H
#define EDGEWISE_LIB_CONVERSION_GRAPHTOSPARSE_KERNELVALUES_H

#include "lib/Conversion/GraphToSparse/Winners.h"

#include "llvm/ADT/MapVector.h"

namespace edgewise::cpu {

class KernelValues {
public:
  /// Reductions of one sweep that have one shape, and so can share their loops.
  struct SweepGroup {
    int64_t sweep;
    SmallVector<OpResult> members;
  };

  /// A result that sums `op` over all rows or edges. Only a product is inlined as a whole; any
  /// other value is the one input of `op`.
  struct Total {
    DenseOp op;
    Value yielded;
  };

  /// Reports a kernel that --graph-fuse would not have built.
  static FailureOr<KernelValues> analyze(graph::KernelOp kernel);

  /// Looks through a kept mailbox to the value that an earlier sweep yielded.
  static Value resolve(Value value);
  static bool onEdges(Value value);
  static Value reducedValue(OpResult reduction);
  static Combiner combinerOf(OpResult reduction);
  /// What the reduction's stage computes for each edge.
  Access inputOf(OpResult reduction) const;
  /// The op that computes a value in the kernel, or null.
  const DenseOp *denseOp(Value value) const;
  bool isStored(Value value) const { return stored.contains(value); }
  /// The sweeps that end before the op starts.
  int64_t sweepsBefore(Operation *op) const { return levels.at(op); }

  /// In program order.
  llvm::MapVector<Value, DenseOp> denseOps;
  SmallVector<SweepGroup> groups;
  /// Each is in the group of its extreme, rather than in one of its own sweep.
  DenseMap<Value, Winner> winners;
  /// By the number of the kernel's result. Each of `results` has its elements in the same order.
  llvm::MapVector<unsigned, Value> results;
  llvm::MapVector<unsigned, Total> totals;
  int64_t sweeps = 0;

private:
  LogicalResult collect(Block &block);
  void addToGroup(OpResult reduction);
  void dropUnused(ValueRange results);
  DenseOp summandOf(Value value);
  void storeLongChains(Value value);
  void chooseStored();
  int64_t inlinedCost(Value value);
  bool isRepeatedTooOften(const DenseOp &user, Value input);
  bool isLinearView(Value value) const;
  bool mustStore(const DenseOp &user, const Access &input);

  DenseMap<Operation *, int64_t> levels;
  DenseMap<Value, int64_t> inlinedCosts;
  DenseSet<Value> stored;
};

} // namespace edgewise::cpu

#endif
