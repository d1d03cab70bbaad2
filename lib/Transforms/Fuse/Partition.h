// Decides which kernel computes each value of a function, and which values reach memory.
#ifndef EDGEWISE_LIB_TRANSFORMS_FUSE_PARTITION_H
#define EDGEWISE_LIB_TRANSFORMS_FUSE_PARTITION_H

#include "lib/Dense/Dataflow.h"

#include "llvm/ADT/MapVector.h"

namespace edgewise {

/// A function runs in steps. In each, the host's ops run first and then kernels, which read from
/// memory only what earlier steps or the host wrote.
struct Placement {
  int step = 0;
  /// The graph whose kernel must compute the value; null if any kernel over its rows can.
  Value graph;
  bool onHost = false;
  bool onEdges = false;
  /// Whether computing it takes a sweep of its own step, so that later kernels must load it.
  bool needsSweep = false;

  /// The first step whose kernels can read it from memory.
  int readyStep() const { return step + !onHost; }
};

/// The tensor that a kernel computes row by row to get this value: a total's input, or the value.
inline Value computedRows(Value value) {
  auto total = value.getDefiningOp<graph::TotalOp>();
  return total ? total.getInput() : value;
}

struct KernelPlan {
  int step;
  Value graph;
  SmallVector<Value> results;
};

class Partition {
public:
  /// A matrix of at most `fusedMatrix` elements is not left to the BLAS.
  Partition(func::FuncOp function, int64_t fusedMatrix);

  ArrayRef<KernelPlan> kernels() const { return plans; }
  const Placement &placementOf(Value value) const;
  int stepOf(Operation *op) const { return placements.at(op).step; }
  /// Whether `kernel` reads this input of `user` from memory, rather than computing it.
  bool loads(const KernelPlan &kernel, Operation *user, Value input) const;
  /// The op that made each stored value reach memory.
  const llvm::MapVector<Value, Operation *> &storedValues() const { return stored; }

private:
  void plan();
  bool freeFromDegrees();
  bool findRepeatedSums();
  void place(Operation *op, int firstStep);
  Placement placeOnNodes(Operation *op, int firstStep) const;
  void findStoredValues();
  /// Whether no kernel over `graph` can compute this input of `user`.
  bool crossesMemory(Value graph, Operation *user, Value input) const;
  bool mustLoad(int step, Value graph, Operation *user, Value input) const;

  Block &body;
  DenseSet<Operation *> hostOps;
  DenseMap<Operation *, Value> edgeGraphs;
  /// Reductions that wait for a later step than they need to, to share a kernel.
  DenseMap<Operation *, int> delays;
  /// Ops on nodes that load what they need of a graph, so that any kernel can compute them.
  DenseSet<Operation *> withoutGraph;
  /// What only one kernel may compute, for the reason in Ties.h.
  DenseSet<Value> computedOnce;
  DenseSet<Operation *> fragileComparisons;
  DenseMap<Operation *, Placement> placements;
  llvm::MapVector<Value, Operation *> stored;
  /// The graph of a kernel that computes the value anyway, and so can also store it.
  DenseMap<Value, Value> computedByGraph;
  SmallVector<KernelPlan> plans;
};

} // namespace edgewise

#endif
