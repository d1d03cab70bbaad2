#include "GpuSupport.h"
#include "edgewise/kv.hpp"

namespace edgewise::test {
namespace {

using kv::key;

class GpuStore : public Gpu {
protected:
  static constexpr int64_t rows = 40, width = 5, count = 70;
  static constexpr int64_t shape[] = {rows, width};

  template <typename Element>
  std::vector<Element> draw(int64_t length, int64_t limit) {
    std::vector<Element> numbers(length);
    std::ranges::generate(numbers, [&] { return Element(random() % limit); });
    return numbers;
  }

  /// The table after three pushes of a value from each device, the first of which has the key.
  std::vector<float> train(ew_kv_kind kind, const ew_optimizer *optimizer,
                           std::span<const DLDevice> devices) {
    random.seed(5); // NOLINT(bugprone-random-generator-seed): every run gets the same values.
    std::deque<Tensor> held;
    auto floats = [&](int64_t length, DLDevice device) -> const DLTensor & {
      return held.emplace_back(
          context().copy(view(draw<float>(length * width, 9), {length, width}), device));
    };
    kv::Store store(kind);
    store.init(context(), {{key(0), kv::dense(floats(rows, devices[0]))}});
    if (optimizer)
      store.setOptimizer(*optimizer);
    const DLTensor &out = floats(rows, devices.back());
    for (int push = 0; push < 3; ++push) {
      kv::Store::Items items;
      for (DLDevice device : devices) {
        const DLTensor &ids =
            held.emplace_back(context().copy(view(draw<int32_t>(count, rows - 9)), device));
        bool isDense = push == 1 && !items.empty();
        items.push_back({key(0), isDense ? kv::dense(floats(rows, device))
                                         : kv::rowSparse(shape, ids, floats(count, device))});
      }
      store.pushPull(context(), items, {{key(0), out}});
    }
    Tensor result = context().copy(out, cpuDevice);
    return {result.values<float>().begin(), result.values<float>().end()};
  }
};

TEST_F(GpuStore, EveryPlacementGivesTheCpusResult) {
  ew_optimizer sgd = kv::optimizer(EW_RULE_SGD, 0.5, 0.5),
               adagrad = kv::optimizer(EW_RULE_ADAGRAD, 0.5, 0, 0, 0.1),
               adam = kv::optimizer(EW_RULE_ADAM, 0.5, 0.9, 0.99, 0.1);
  adam.averages = true;
  constexpr DLDevice onCpu[] = {cpuDevice, cpuDevice, cpuDevice},
                     keyOnGpu[] = {cudaDevice(1), cpuDevice, cudaDevice(0)},
                     keyOnCpu[] = {cpuDevice, cudaDevice(0), cudaDevice(1)};
  for (const ew_optimizer *optimizer :
       std::to_array<ew_optimizer *>({nullptr, &sgd, &adagrad, &adam})) {
    std::vector<float> expected = train(EW_KV_LOCAL, optimizer, onCpu);
    for (const std::vector<float> &found :
         {train(EW_KV_DEVICE, optimizer, keyOnGpu), train(EW_KV_DEVICE, optimizer, keyOnCpu),
          train(EW_KV_LOCAL, optimizer, keyOnGpu)})
      for (size_t element = 0; element < expected.size(); ++element)
        ASSERT_NEAR(found[element], expected[element], 1e-5);
  }
}

TEST_F(GpuStore, OnlyTheDeviceStoreSumsOnTheGpu) {
  Tensor onGpu = upload(std::vector<float>{1, 2});
  std::vector<float> found(2);
  for (ew_kv_kind kind : {EW_KV_LOCAL, EW_KV_DEVICE}) {
    kv::Store store(kind);
    store.init(context(), {{key(0), kv::dense(view(found))}});
    int64_t before = counter("launches");
    store.pushPull(context(), {{key(0), kv::dense(onGpu)}, {key(0), kv::dense(onGpu)}},
                   {{key(0), view(found)}});
    EXPECT_EQ(found, (std::vector<float>{2, 4}));
    EXPECT_EQ(counter("launches") - before, kind == EW_KV_DEVICE);
  }
}

TEST_F(GpuStore, KeepsNoneOfTheCallersMemory) {
  Tensor value = upload(std::vector<float>{1, 2, 3}), ids = upload(std::vector<int64_t>{2, 2, 3});
  Pool pool(context());
  kv::Store store(EW_KV_DEVICE);
  store.setOptimizer(kv::optimizer(EW_RULE_ADAGRAD, 1));
  store.init(context(), {{key(0), kv::dense(value)}});
  store.pushPull(context(), {{key(0), kv::dense(value)}}, {{key(0), value}});
  EXPECT_EQ(peek<float>(value), (std::vector<float>{0, 1, 2}));
  EXPECT_FAILURE(EW_INVALID_ARGUMENT, "row id 3 at position 2",
                 store.rowSparsePull(context(), key(0), ids));
  EXPECT_TRUE(pool.live.empty());
}

} // namespace
} // namespace edgewise::test
