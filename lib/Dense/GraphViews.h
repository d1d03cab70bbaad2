// Graphs that list the same edges under other keys, and the tables that their origins name.
#ifndef EDGEWISE_LIB_DENSE_GRAPHVIEWS_H
#define EDGEWISE_LIB_DENSE_GRAPHVIEWS_H

#include "lib/Dense/DenseOp.h"

namespace edgewise {

/// Whether both are made from one graph by reversing it, or by changing or grouping its origins.
bool haveSameEdges(Value graph, Value other);
/// For two such graphs, the key under which `other` has the ids that `graph` has under `key`.
std::optional<graph::Key> keyIn(Value other, Value graph, graph::Key key);

/// The result of an op on the graph alone. It is the same value each time, so that its masks and
/// its sweeps are shared.
template <typename OpTy>
Value derivedGraph(Value graph) {
  constexpr bool undoesItself = llvm::is_one_of<OpTy, graph::ReverseOp, graph::ByOriginOp>::value;
  if (auto same = graph.getDefiningOp<OpTy>(); same && undoesItself)
    return same.getGraph();
  OpBuilder builder(graph.getContext());
  builder.setInsertionPointAfterValue(graph);
  auto known = llvm::find_if(graph.getUsers(), llvm::IsaPred<OpTy>);
  if (known == graph.user_end())
    return OpTy::create(builder, graph.getLoc(), graph);
  if (*known != &*builder.getInsertionPoint())
    known->moveBefore(builder.getBlock(), builder.getInsertionPoint());
  return known->getResult(0);
}

/// The count that is the array's length. Offsets have none.
std::optional<graph::Key> countOf(graph::ArrayKind kind);

/// What `graph.lookup` becomes.
struct Lookup {
  graph::FromIdsOp ids;
  Value table;

  static std::optional<Lookup> match(Value value);
};

/// In a product, the input that is a matrix for each row. Fetching it costs more than storing the
/// other input and the result, so rows that share one should be multiplied together.
std::optional<unsigned> matrixInputOf(const DenseOp &op);
/// Narrower rows are as good as vectors.
constexpr int64_t kMinMatrixElements = 256;

} // namespace edgewise

#endif
