// The `sparse_tensor` encodings that the runtime has a layout for.
#ifndef EDGEWISE_DIALECTS_GRAPH_SPARSEFORMAT_H
#define EDGEWISE_DIALECTS_GRAPH_SPARSEFORMAT_H

#include "dialects/graph/GraphOps.h"

namespace edgewise::graph {

/// Whether the type has a `sparse_tensor` encoding, of any kind.
bool isSparseType(mlir::Type type);

inline bool hasOffsets(SparseLayout layout) {
  return layout == SparseLayout::Csr || layout == SparseLayout::Csc;
}

struct SparseFormat {
  SparseLayout layout;
  /// How many leading axes an entry has a place on. The others are those of its value.
  int64_t sparseRank;
  /// Of the offsets, if any, and the vectors of indices.
  llvm::SmallVector<mlir::Type> patternTypes;
  mlir::RankedTensorType valuesType;

  /// Reports at `user` why the type has no format.
  static mlir::FailureOr<SparseFormat> of(mlir::Type type, mlir::Operation *user);
  /// For a type that is known to have one, or is a dense tensor.
  static SparseFormat of(mlir::Type type);

  llvm::SmallVector<mlir::Type> arrayTypes() const;
  mlir::Type indexType() const {
    return mlir::cast<mlir::ShapedType>(patternTypes.front()).getElementType();
  }
};

} // namespace edgewise::graph

#endif
