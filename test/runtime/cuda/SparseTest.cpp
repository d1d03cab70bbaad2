#include "../SparseModel.h"
#include "GpuSupport.h"

namespace edgewise::test {
namespace {

using GpuSparse = Gpu;

TEST_F(GpuSparse, RandomConversionsAndMasksMatchTheModel) {
  expectRandomCases(context(), cudaDevice(1), random, 400);
}

TEST_F(GpuSparse, SortsAndScansSpanSeveralTiles) {
  constexpr int32_t swapped[] = {1, 0};
  SparseModel model = randomModel(random, EW_LAYOUT_COO, {700, 900}, 2, 5000);
  expectConversion(context(), cudaDevice(), model, conversionTo(EW_LAYOUT_CSR));
  expectConversion(context(), cudaDevice(), model, conversionTo(EW_LAYOUT_COO, swapped, true));
  expectConversion(context(), cudaDevice(), randomModel(random, EW_LAYOUT_DENSE, {300, 230}, 0, 1),
                   conversionTo(EW_LAYOUT_CSR));
}

TEST_F(GpuSparse, HugeShapesDoNotOverflow) {
  SparseModel model =
      randomModel(random, EW_LAYOUT_COO, {INT64_MAX, 1000000, 1000000, 1000000}, 4, 300);
  expectConversion(context(), cudaDevice(), model, conversionTo(EW_LAYOUT_COO));
  expectMask(context(), cudaDevice(), model, nullptr, model);
}

TEST_F(GpuSparse, UsesOnlyTheCallersAllocator) {
  Pool pool(context());
  expectRandomCases(context(), cudaDevice(), random, 20);
  EXPECT_EQ(counter("live_allocations"), 0);
  EXPECT_TRUE(pool.live.empty());
}

TEST_F(GpuSparse, BadInputIsRefused) {
  SparseModel model{EW_LAYOUT_CSR, {2, 3}, 2, {{{0, 1}, {1}}, {{1, 3}, {1}}}};
  SparseArrays onGpu(context(), model, cudaDevice()), onCpu(context(), model);
  EXPECT_FAILURE(EW_INVALID_ARGUMENT, "the index 3 of entry 1 on axis 1 is out of range",
                 check(ew_sparse_check(context().get(), &onGpu.view, nullptr)));
  Tensor offsets = upload(std::vector<int64_t>{0, 2, 1});
  onGpu.view.offsets = &static_cast<const DLTensor &>(offsets);
  EXPECT_FAILURE(EW_INVALID_ARGUMENT, "must not decrease, got 1 after 2 at position 2",
                 check(ew_sparse_check(context().get(), &onGpu.view, nullptr)));
  onGpu.view.values = onCpu.view.values;
  EXPECT_FAILURE(EW_INVALID_ARGUMENT, "indices and values must be on one device",
                 check(ew_sparse_check(context().get(), &onGpu.view, nullptr)));
}

} // namespace
} // namespace edgewise::test
