// Sparse tensors as plain lists of elements: the oracle for conversions on any device.
#ifndef EDGEWISE_TEST_RUNTIME_SPARSEMODEL_H
#define EDGEWISE_TEST_RUNTIME_SPARSEMODEL_H

#include "Support.h"
#include "edgewise/sparse.h"

namespace edgewise::test {

using Index = std::vector<int64_t>;

struct SparseModel {
  struct Entry {
    /// On the sparse axes.
    Index index;
    std::vector<int64_t> row;
    bool operator==(const Entry &) const = default;
  };

  ew_layout layout;
  Index shape;
  size_t sparseRank;
  /// In storage order. A dense tensor has one.
  std::vector<Entry> entries;
  int64_t indexBits = 64;
  /// An integer type.
  DLDataType dtype = dtypeOf<int32_t>();
};

/// Skewed, with duplicates and zeros. `ordered` sorts the entries wholly, and not just into rows.
SparseModel randomModel(std::mt19937 &random, ew_layout layout, const Index &shape,
                        size_t sparseRank, int64_t count, bool ordered = false);

/// A model's arrays on a device.
class SparseArrays {
public:
  SparseArrays(Context &context, const SparseModel &model, DLDevice device = cpuDevice);
  SparseArrays(const SparseArrays &) = delete;
  SparseArrays &operator=(const SparseArrays &) = delete;

  ew_sparse view{};

private:
  Index shape;
  std::deque<Tensor> arrays;
  std::vector<DLTensor> indices;
};

/// Converts on the device, and compares with what the header promises.
void expectConversion(Context &context, DLDevice device, const SparseModel &model,
                      const ew_conversion &conversion);
void expectMask(Context &context, DLDevice device, const SparseModel &model, const int32_t *axes,
                const SparseModel &pattern);
/// Both, for small tensors of random layouts, shapes, types and permutations.
void expectRandomCases(Context &context, DLDevice device, std::mt19937 &random, int cases);

inline ew_conversion conversionTo(ew_layout layout, const int32_t *axes = nullptr,
                                  bool keepsDuplicates = false) {
  return {sizeof(ew_conversion), layout, 0, 0, keepsDuplicates, axes};
}

} // namespace edgewise::test

#endif
