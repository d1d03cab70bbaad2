#include "SparseModel.h"

#include <cmath>
#include <numeric>

namespace edgewise::test {
namespace {

constexpr int32_t swapped[] = {1, 0};
using Result = detail::Handle<ew_sparse_result, ew_sparse_release>;

class Sparse : public testing::Test {
protected:
  Context context;
  std::mt19937 random{1}; // NOLINT(bugprone-random-generator-seed): tests must repeat.
};

/// A vector, or with offsets a matrix, over the test's own arrays.
template <typename Value>
struct Literal {
  std::vector<int32_t> offsets, indices;
  std::vector<Value> values;
  Index shape;
  DLDataType dtype = dtypeOf<Value>();

  template <typename Body>
  auto with(Body body) const {
    TensorView offsetsView = view(offsets), indicesView = view(indices);
    TensorView valuesView(values.data(), dtype, {std::ssize(values)});
    const DLTensor &offsetArray = offsetsView, &indexArray = indicesView, &valueArray = valuesView;
    return body(ew_sparse{offsets.empty() ? EW_LAYOUT_COO : EW_LAYOUT_CSR, int32_t(shape.size()),
                          shape.data(), offsets.empty() ? nullptr : &offsetArray, &indexArray, 1,
                          &valueArray});
  }
};

Index inferredShape(std::vector<int32_t> offsets, std::vector<int32_t> columns) {
  std::vector<float> values(columns.size());
  return Literal<float>{std::move(offsets), std::move(columns), values, {}}.with(
      [](const ew_sparse &tensor) {
        Index shape(EW_SPARSE_MAX_RANK);
        int32_t rank = 0;
        check(ew_sparse_infer_shape(nullptr, &tensor, &rank, shape.data()));
        shape.resize(rank);
        return shape;
      });
}

void checkCsr(Index shape, std::vector<int32_t> offsets, std::vector<int32_t> columns) {
  std::vector<float> values(columns.size());
  Literal<float>{std::move(offsets), std::move(columns), values, std::move(shape)}.with(
      [](const ew_sparse &tensor) { check(ew_sparse_check(nullptr, &tensor, nullptr)); });
}

template <typename Value>
Value sumOf(const std::vector<Value> &terms, DLDataType dtype = dtypeOf<Value>()) {
  return Literal<Value>{{}, std::vector<int32_t>(terms.size()), terms, {1}, dtype}.with(
      [](const ew_sparse &tensor) {
        ew_sparse_result *made = nullptr;
        check(ew_sparse_coalesce(nullptr, &tensor, &made));
        return *static_cast<Value *>(Result(made)->tensor.values->data);
      });
}

TEST_F(Sparse, RandomConversionsAndMasksMatchTheModel) {
  expectRandomCases(context, cpuDevice, random, 4000);
}

TEST_F(Sparse, StoredZerosStayIfNoAxisBecomesSparse) {
  constexpr int32_t axes[] = {0, 2, 1};
  ew_conversion conversion = conversionTo(EW_LAYOUT_ROW_SPARSE, axes);
  SparseModel model{EW_LAYOUT_COO, {3, 2, 2}, 2, {{{0, 0}, {0, 0}}, {{2, 1}, {1, 2}}}};
  SparseArrays input(context, model, cpuDevice);
  ew_sparse_result *made = nullptr;
  check(ew_sparse_convert(context.get(), &input.view, &conversion, &made));
  EXPECT_EQ(Result(made)->tensor.indices->shape[0], 2);
  expectConversion(context, cpuDevice, model, conversion);
}

TEST_F(Sparse, ManyEntriesAreSortedStablyOnAnyThreads) {
  // These reach each width of key and of payload, and the sort by columns.
  for (const Index &shape :
       {Index{3000, 50}, {1, 70000}, {70000, int64_t{1} << 40}, {9, INT64_MAX}}) {
    SparseModel model = randomModel(random, EW_LAYOUT_COO, shape, 2, 40000);
    for (int threads : {1, 3}) {
      context.setThreads(threads);
      model.dtype.bits = threads == 1 ? 16 : 64;
      expectConversion(context, cpuDevice, model,
                       conversionTo(EW_LAYOUT_CSR, nullptr, threads == 1));
      expectConversion(context, cpuDevice, model,
                       conversionTo(EW_LAYOUT_COO, swapped, threads == 3));
    }
    expectMask(context, cpuDevice, model, nullptr, model);
  }
}

TEST_F(Sparse, SortedEntriesAreTransposedByCountingOrByRadix) {
  // Few columns are counted, and many are dealt into buckets.
  for (int64_t columns : {300, 300000}) {
    SparseModel model = randomModel(random, EW_LAYOUT_CSR, {900, columns}, 2, 60000, true);
    for (int threads : {1, 3}) {
      context.setThreads(threads);
      expectConversion(context, cpuDevice, model, conversionTo(EW_LAYOUT_CSR, swapped, true));
      expectConversion(context, cpuDevice, model, conversionTo(EW_LAYOUT_COO, swapped));
    }
  }
}

TEST_F(Sparse, ThreadsShareWideRowsBatchesAndDenseTensors) {
  context.setThreads(3);
  SparseModel rows = randomModel(random, EW_LAYOUT_ROW_SPARSE, {5000, 3, 5}, 1, 4000);
  SparseModel batch = randomModel(random, EW_LAYOUT_CSR, {40, 900, 3}, 3, 40000);
  SparseModel dense = randomModel(random, EW_LAYOUT_DENSE, {301, 299}, 0, 1);
  SparseModel crowded = randomModel(random, EW_LAYOUT_CSR, {401, 499}, 2, 30000);
  SparseModel almostEmpty = randomModel(random, EW_LAYOUT_CSR, {401, 499}, 2, 300);
  for (const SparseModel *model : {&rows, &batch, &dense, &crowded, &almostEmpty})
    for (ew_layout layout : {EW_LAYOUT_DENSE, EW_LAYOUT_CSR, EW_LAYOUT_ROW_SPARSE})
      expectConversion(context, cpuDevice, *model, conversionTo(layout));
}

TEST_F(Sparse, ACrowdedCornerIsDealtAgain) {
  // Half of the entries share one index, and the rest lie in a billionth of the shape.
  constexpr int32_t count = 1200000;
  Literal<int32_t> crowded{{}, {}, std::vector<int32_t>(count), {int64_t{1} << 40}};
  std::iota(crowded.values.begin(), crowded.values.end(), 0);
  std::vector<std::pair<int32_t, int32_t>> expected, actual;
  for (int32_t entry : crowded.values)
    expected.emplace_back(crowded.indices.emplace_back(random() % 2 ? 77 : random() % 1000), entry);
  std::ranges::sort(expected);
  context.setThreads(3);
  crowded.with([&](const ew_sparse &tensor) {
    ew_sparse_result *made = nullptr;
    check(ew_sparse_sort(context.get(), &tensor, &made));
    Result sorted(made);
    for (int32_t entry : crowded.values)
      actual.emplace_back(static_cast<int32_t *>(sorted->tensor.indices->data)[entry],
                          static_cast<int32_t *>(sorted->tensor.values->data)[entry]);
    check(ew_sparse_coalesce(context.get(), &tensor, &made));
    EXPECT_EQ(Result(made)->tensor.values->shape[0], 1000);
  });
  EXPECT_TRUE(actual == expected);
}

TEST_F(Sparse, FourAxesOfAMillionDoNotOverflow) {
  SparseModel model = randomModel(random, EW_LAYOUT_COO, Index(4, 1000000), 4, 2000);
  model.indexBits = 32;
  expectConversion(context, cpuDevice, model, conversionTo(EW_LAYOUT_COO));
  SparseArrays arrays(context, model);
  ew_conversion toDense = conversionTo(EW_LAYOUT_DENSE);
  ew_sparse_result *made = nullptr;
  EXPECT_FAILURE(EW_OUT_OF_MEMORY, "overflows 64 bits",
                 check(ew_sparse_convert(nullptr, &arrays.view, &toDense, &made)));
}

TEST_F(Sparse, EachTypeHasItsOwnSum) {
  EXPECT_EQ(sumOf(std::vector<uint16_t>(4096, 0x3c00), {kDLFloat, 16, 1}), 0x6c00);
  EXPECT_EQ(sumOf(std::vector<uint16_t>(4096, 0x3f80), {kDLBfloat, 16, 1}), 0x4580);
  // 257 and 259 lie halfway between two bfloats.
  EXPECT_EQ(sumOf(std::vector<uint16_t>(257, 0x3f80), {kDLBfloat, 16, 1}), 0x4380);
  EXPECT_EQ(sumOf(std::vector<uint16_t>(259, 0x3f80), {kDLBfloat, 16, 1}), 0x4382);
  EXPECT_EQ(sumOf(std::vector<uint8_t>(256, 1), dtypeOf<bool>()), 1);
  EXPECT_EQ(sumOf<uint8_t>({200, 100}), 44);
  EXPECT_EQ(sumOf<int64_t>({INT64_MAX, 1}), INT64_MIN);
  EXPECT_EQ(sumOf<double>({1e300, 1, -1e300, 0.25}), 0.25);
  EXPECT_TRUE(std::signbit(sumOf<float>({-0.0F, -0.0F})));
}

TEST_F(Sparse, ShapesComeFromOffsets) {
  EXPECT_EQ(inferredShape({0, 2, 3, 5}, {1, 3, 2, 0, 1}), (Index{3, 4}));
  EXPECT_EQ(inferredShape({0, 2, 2, 0, 1, 1, 0, 0, 0}, {0, 1, 1}), (Index{3, 2, 2}));
  EXPECT_EQ(inferredShape({0}, {}), (Index{0, 0}));
  EXPECT_EQ(inferredShape({0, 0, 0}, {}), (Index{2, 0}));
}

TEST_F(Sparse, BadOffsetsAndIndicesAreRefused) {
  auto bad = EW_INVALID_ARGUMENT;
  EXPECT_FAILURE(bad, "both one matrix of 3 rows and 2 matrices of 1 row; give the shape",
                 inferredShape({0, 0, 0, 1}, {0}));
  EXPECT_FAILURE(bad, "both 2 matrices of 3 rows and 4 matrices of 1 row",
                 inferredShape({0, 0, 0, 1, 0, 0, 0, 0}, {0}));
  EXPECT_FAILURE(bad, "decrease at position 3, and fit no batch length",
                 inferredShape({0, 1, 2, 0, 1}, {0, 0, 0}));
  EXPECT_FAILURE(bad, "the first offset must be 0, got 1", inferredShape({1, 2}, {0, 0}));
  EXPECT_FAILURE(bad, "the last offset must be the number of entries, 2, got 1",
                 inferredShape({0, 1}, {0, 0}));
  EXPECT_FAILURE(bad, "index -1 of entry 0 on axis 1 is negative",
                 checkCsr({1, 2}, {0, 2}, {-1, -1}));
  EXPECT_FAILURE(bad, "the shape [2, 10] needs 3 offsets, got 2", checkCsr({2, 10}, {0, 1}, {0}));
  EXPECT_FAILURE(bad, "needs 9223372036854775808 offsets", checkCsr({INT64_MAX, 1}, {0, 1}, {0}));
  EXPECT_FAILURE(bad, "exceed the number of entries, 1, got 9", checkCsr({2, 1}, {0, 9, 1}, {0}));
  EXPECT_FAILURE(bad, "within a batch, got 1 after 2",
                 checkCsr({2, 2, 1}, {0, 2, 1, 0, 0, 1}, {0, 0}));
  EXPECT_FAILURE(bad, "of each batch must be 0, got 1 at position 2",
                 checkCsr({2, 1, 1}, {0, 1, 1, 2}, {0, 0}));
  EXPECT_FAILURE(bad, "must add up to the number of entries, 1, got 2",
                 checkCsr({2, 1, 1}, {0, 1, 0, 1}, {0}));
  EXPECT_FAILURE(bad, "rank 2 or 3, got 4", checkCsr({1, 1, 1, 1}, {0, 1}, {0}));
  EXPECT_FAILURE(bad, "negative length -1", checkCsr({1, -1}, {0, 0}, {}));
}

TEST_F(Sparse, BadRequestsAreRefusedAndChangeNothing) {
  SparseArrays arrays(context, {EW_LAYOUT_COO, {2, int64_t{1} << 40, 1, 1}, 2, {{{1, 5}, {1}}}});
  ew_sparse_result *made = nullptr;
  auto convert = [&](ew_layout layout, int32_t sparseRank, int32_t bits,
                     const int32_t *axes = nullptr) {
    ew_conversion conversion{sizeof(conversion), layout, sparseRank, bits, 0, axes};
    check(ew_sparse_convert(nullptr, &arrays.view, &conversion, &made));
  };
  constexpr int32_t repeated[] = {0, 1, 1, 3};
  auto bad = EW_INVALID_ARGUMENT;
  EXPECT_FAILURE(bad, "expected an ew_layout, got 7", convert(ew_layout(7), 0, 0));
  EXPECT_FAILURE(bad, "a CSC tensor must have rank 2, got 4", convert(EW_LAYOUT_CSC, 0, 0));
  EXPECT_FAILURE(bad, "1 to 4 sparse axes, got 5", convert(EW_LAYOUT_COO, 5, 0));
  EXPECT_FAILURE(bad, "32 or 64 bits, got 16", convert(EW_LAYOUT_COO, 0, 16));
  EXPECT_FAILURE(bad, "int32 indices cannot reach the end of axis 1",
                 convert(EW_LAYOUT_COO, 0, 32));
  EXPECT_FAILURE(bad, "2 is not among them", convert(EW_LAYOUT_COO, 0, 0, repeated));
  EXPECT_FAILURE(bad, "'tensor' must not be NULL", check(ew_sparse_sort(nullptr, nullptr, &made)));
  EXPECT_EQ(made, nullptr);
}

} // namespace
} // namespace edgewise::test
