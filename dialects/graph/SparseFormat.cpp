#include "dialects/graph/SparseFormat.h"

#include "edgewise/sparse.h"

#include "mlir/Dialect/SparseTensor/IR/SparseTensor.h"

using namespace mlir;
using namespace mlir::sparse_tensor;

namespace edgewise::graph {
namespace {

static_assert(static_cast<int>(SparseLayout::RowSparse) == EW_LAYOUT_ROW_SPARSE);

struct Levels {
  SparseLayout layout;
  int64_t sparseRank;
};

/// Any tensor may hold duplicates in any order, so what levels promise of that plays no part.
std::optional<Levels> matchLevels(SparseTensorEncodingAttr encoding) {
  ArrayRef<LevelType> levels = encoding.getLvlTypes();
  int64_t rank = std::ssize(levels);
  if (!encoding.isPermutation())
    return std::nullopt;
  if (rank == 2 && isDenseLT(levels[0]) && isCompressedLT(levels[1]))
    return Levels{encoding.isIdentity() ? SparseLayout::Csr : SparseLayout::Csc, rank};
  if (!encoding.isIdentity())
    return std::nullopt;
  if (rank == 3 && (isBatchLT(levels[0]) || isDenseLT(levels[0])) && isDenseLT(levels[1]) &&
      isCompressedLT(levels[2]))
    return Levels{SparseLayout::Csr, rank};
  ArrayRef<LevelType> trailing = levels.drop_front().drop_while(isSingletonLT);
  if (!isCompressedLT(levels[0]) || !llvm::all_of(trailing, isDenseLT))
    return std::nullopt;
  int64_t sparseRank = rank - std::ssize(trailing);
  bool hasWholeRows = sparseRank == 1 && rank > 1;
  return Levels{hasWholeRows ? SparseLayout::RowSparse : SparseLayout::Coo, sparseRank};
}

/// A width of 0 stands for `index`.
unsigned bitsOf(unsigned width) { return width == 0 ? 64 : width; }

/// Why the type has no format; empty if it has one.
StringRef findFault(Type type) {
  SparseTensorEncodingAttr encoding = getSparseTensorEncoding(type);
  if (!encoding)
    return "it needs a tensor with a '#sparse_tensor.encoding' there";
  auto tensor = cast<RankedTensorType>(type);
  if (encoding.isAllDense())
    return "all its levels are dense; leave the encoding out";
  std::optional<Levels> levels = matchLevels(encoding);
  if (!levels)
    return "its levels are not those of COO, CSR, CSC, batched CSR or a row-sparse tensor";
  if (encoding.isSlice() || encoding.getExplicitVal() || encoding.getImplicitVal())
    return "an encoding may have no slice, 'explicitVal' or 'implicitVal'";
  unsigned bits = bitsOf(encoding.getCrdWidth());
  if (bits < 32 || (hasOffsets(levels->layout) && bits != bitsOf(encoding.getPosWidth())))
    return "'crdWidth' must be 32 or 64, and in CSR and CSC 'posWidth' the same";
  if (!isElementType(tensor.getElementType()))
    return "a sparse tensor holds f16, bf16, f32, f64, i1, i8, i16, i32 or i64";
  if (ShapedType::isDynamicShape(tensor.getShape().drop_front(levels->sparseRank)))
    return "the dense axes after the sparse ones must be static";
  static_assert(EW_SPARSE_MAX_RANK == 64);
  if (tensor.getRank() > EW_SPARSE_MAX_RANK)
    return "a sparse tensor may have 64 axes at most";
  return {};
}

} // namespace

bool isSparseType(Type type) { return static_cast<bool>(getSparseTensorEncoding(type)); }

FailureOr<SparseFormat> SparseFormat::of(Type type, Operation *user) {
  if (StringRef fault = findFault(type); !fault.empty())
    return user->emitOpError("uses ") << type << ", but " << fault;
  return of(type);
}

SparseFormat SparseFormat::of(Type type) {
  auto tensor = cast<RankedTensorType>(type);
  SparseTensorEncodingAttr encoding = getSparseTensorEncoding(type);
  if (!encoding)
    return {SparseLayout::Dense, 0, {}, tensor};
  auto [layout, sparseRank] = *matchLevels(encoding);
  Type ids = rowsType({}, IntegerType::get(type.getContext(), bitsOf(encoding.getCrdWidth())));
  return {layout, sparseRank, SmallVector<Type>(hasOffsets(layout) ? 2 : sparseRank, ids),
          rowsType(tensor.getShape().drop_front(sparseRank), tensor.getElementType())};
}

SmallVector<Type> SparseFormat::arrayTypes() const {
  SmallVector<Type> types = patternTypes;
  types.push_back(valuesType);
  return types;
}

} // namespace edgewise::graph
