#include "Support.h"

namespace edgewise::test {
namespace {

/// A seeded series of allocations and releases, whose sizes are multiples of `scale`.
void runRandomCall(Context &context, unsigned seed, int64_t scale) {
  withHost(context, [&](ew_host *host) {
    std::mt19937 random(seed);
    std::vector<std::span<std::byte>> live;
    for (int step = 0; step < 30; ++step) {
      if (!live.empty() && random() % 5 < 2) {
        auto released = live.begin() + int64_t(random() % live.size());
        host->release(host, released->data());
        live.erase(released);
        continue;
      }
      int64_t rows = int64_t(random() % 40);
      auto *data = static_cast<std::byte *>(host->allocate(host, rows, scale));
      ASSERT_NE(data, nullptr);
      ASSERT_TRUE(isAligned(data));
      std::ranges::fill(std::span(data, rows * scale), std::byte(1));
      for (std::span<std::byte> other : live)
        ASSERT_TRUE(data + rows * scale <= other.data() || other.data() + other.size() <= data);
      live.emplace_back(data, rows * scale);
    }
  });
}

TEST(Workspace, AReleasedBlockServesTheSameCall) {
  Context context;
  withHost(context, [](ew_host *host) {
    void *first = host->allocate(host, 100, 64);
    host->release(host, first);
    EXPECT_EQ(host->allocate(host, 90, 64), first);
  });
  EXPECT_EQ(context.workspaceBytes(), 6400);
}

TEST(Workspace, GrowsOnlyForALargerInput) {
  for (unsigned seed = 0; seed < 200; ++seed) {
    Context context;
    runRandomCall(context, seed, 256);
    int64_t cold = context.workspaceBytes();
    for (int64_t scale : {256, 64, 192, 256})
      runRandomCall(context, seed, scale);
    ASSERT_EQ(context.workspaceBytes(), cold) << "seed " << seed;
  }
}

TEST(Workspace, OutgrownBlocksDoNotPileUp) {
  for (unsigned seed = 0; seed < 20; ++seed) {
    Context grown, fresh;
    for (int64_t scale = 64; scale <= 2048; scale += 64)
      runRandomCall(grown, seed, scale);
    runRandomCall(fresh, seed, 2048);
    ASSERT_LE(grown.workspaceBytes(), fresh.workspaceBytes() * 5 / 4) << "seed " << seed;
  }
}

TEST(Workspace, ALargeBlockStartsOnAHugePage) {
  withHost(
      [](ew_host *host) { EXPECT_TRUE(isAligned(host->allocate(host, 3, 1 << 20), 2 << 20)); });
}

TEST(Workspace, RefusesImpossibleRequests) {
  auto allocate = [](int64_t rows, int64_t rowBytes) {
    withHost([&](ew_host *host) { EXPECT_EQ(host->allocate(host, rows, rowBytes), nullptr); });
  };
  EXPECT_FAILURE(EW_OUT_OF_MEMORY, "overflows", allocate(int64_t{1} << 40, int64_t{1} << 40));
  EXPECT_FAILURE(EW_OUT_OF_MEMORY, "overflows", allocate(INT64_MAX, 1));
  EXPECT_FAILURE(EW_INVALID_ARGUMENT, "negative", allocate(-1, 8));
  EXPECT_FAILURE(EW_BAD_MODULE, "had not allocated",
                 withHost([](ew_host *host) { host->release(host, host); }));
}

} // namespace
} // namespace edgewise::test
