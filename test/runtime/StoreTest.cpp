#include "Support.h"
#include "edgewise/kv.hpp"

#include <atomic>
#include <cmath>
#include <thread>

namespace edgewise::test {
namespace {

using Floats = std::vector<float>;
using Ids = std::vector<int32_t>;
using kv::dense;
using kv::key;
using kv::rowSparse;

constexpr int64_t tableShape[] = {3, 2};

/// A store whose key 0 is a table of three rows.
class KeyValue : public testing::Test {
protected:
  void SetUp() override { store.init(context, {{key(0), dense(view(start, {3, 2}))}}); }

  Floats pull(ew_key name = key(0)) {
    Floats found(6);
    store.pull(context, {{name, view(found, {3, 2})}});
    return found;
  }

  const Floats start{1, 2, 3, 4, 5, 6};
  Context context;
  kv::Store store;
};

ew_status addDense(void *, ew_update *update) {
  const DLTensor &sum = update->sum->dl_tensor, &stored = update->stored->dl_tensor;
  for (int64_t element = 0; element < sum.shape[0] * sum.shape[1]; ++element)
    static_cast<float *>(stored.data)[element] += static_cast<float *>(sum.data)[element];
  return nullptr;
}

TEST_F(KeyValue, ASumOfDenseAndRowSparseValuesReplacesTheValue) {
  Floats ones(6, 1), found(6);
  TensorView all = view(ones, {3, 2});
  Ids ids{2, 0, 2};
  store.pushPull(context, {{key(0), dense(all)}, {key(0), rowSparse(tableShape, view(ids), all)}},
                 {{key(0), view(found, {3, 2})}});
  EXPECT_EQ(found, (Floats{2, 2, 1, 1, 3, 3}));
  store.push(context, {{key(0), rowSparse(tableShape, view(ids), all)}});
  EXPECT_EQ(pull(), (Floats{1, 1, 0, 0, 2, 2}));
}

TEST_F(KeyValue, RowsComeInOrderOrOnceEach) {
  Ids ids{2, 0, 2};
  Tensor rows = store.pullRows(context, key(0), view(ids));
  EXPECT_TRUE(std::ranges::equal(rows.values<float>(), Floats{5, 6, 1, 2, 5, 6}));
  auto distinct = store.rowSparsePull(context, key(0), view(ids)).takeArrays();
  EXPECT_TRUE(std::ranges::equal(distinct.indices->values<int32_t>(), Ids{0, 2}));
  EXPECT_TRUE(std::ranges::equal(distinct.values->values<float>(), Floats{1, 2, 5, 6}));
}

TEST_F(KeyValue, BadCallsChangeNothing) {
  Floats zeros(6), out(6);
  Ids ids{0, 1, 3};
  TensorView good = view(zeros, {3, 2});
  ew_sparse coo = rowSparse(tableShape, good, good);
  coo.layout = EW_LAYOUT_COO;
  int64_t transposed[] = {1, 3};
  DLTensor strided = good;
  strided.strides = transposed;
  auto push = [&](ew_key name, const ew_sparse &value) {
    store.push(context, {{key(0), dense(good)}, {name, value}});
  };
  EXPECT_FAILURE(EW_NOT_FOUND, "the key 1 has not been", push(key(1), dense(good)));
  EXPECT_FAILURE(EW_WRONG_TYPE, "cannot be mixed", push(key("a"), dense(good)));
  EXPECT_FAILURE(EW_WRONG_TYPE, "dense or row-sparse, got one in COO", push(key(0), coo));
  EXPECT_FAILURE(EW_INVALID_ARGUMENT, "key 0: expected shape", push(key(0), dense(view(zeros))));
  EXPECT_FAILURE(EW_INVALID_ARGUMENT, "'values' must not be NULL", push(key(0), {}));
  EXPECT_FAILURE(EW_INVALID_ARGUMENT, "the index 3",
                 push(key(0), rowSparse(tableShape, view(ids), good)));
  EXPECT_FAILURE(EW_INVALID_ARGUMENT, "must be dense and row-major",
                 store.pushPull(context, {{key(0), dense(good)}}, {{key(0), strided}}));
  EXPECT_FAILURE(EW_INVALID_ARGUMENT, "'items' must not be NULL",
                 check(ew_kv_push(nullptr, store.get(), nullptr, 1)));
  EXPECT_FAILURE(EW_INVALID_ARGUMENT, "at least one value", kv::sum(context, {}));
  EXPECT_FAILURE(EW_INVALID_ARGUMENT, "beta2 must be",
                 store.setOptimizer(kv::optimizer(EW_RULE_ADAM, 1, 0, 1)));
  EXPECT_FAILURE(EW_INVALID_ARGUMENT, "rate must be finite",
                 store.setOptimizer(kv::optimizer(EW_RULE_SGD, NAN)));
  EXPECT_FAILURE(EW_INVALID_ARGUMENT, "size must be", store.setOptimizer({}));
  constexpr int64_t huge[] = {INT64_MAX, 2};
  EXPECT_FAILURE(EW_OUT_OF_MEMORY, "overflows",
                 store.init(context, {{key(1), rowSparse(huge, view(ids), good)}}));
  EXPECT_EQ(pull(), start);
}

TEST_F(KeyValue, AnUpdaterKeepsWhatItTakesAndItsFailureUndoesThePush) {
  std::vector<Tensor> kept;
  store.setUpdater(
      [](void *user, ew_update *update) {
        addDense(nullptr, update);
        static_cast<std::vector<Tensor> *>(user)->emplace_back(
            std::exchange(update->stored, nullptr));
        return update->key.number == 1 ? ew_status_create(EW_INTERNAL, "refused") : nullptr;
      },
      &kept);
  TensorView value = view(start, {3, 2});
  store.init(context, {{key(1), dense(value)}});
  EXPECT_FAILURE(EW_INTERNAL, "refused",
                 store.push(context, {{key(0), dense(value)}, {key(1), dense(value)}}));
  EXPECT_EQ(pull(), start);
  store.push(context, {{key(0), dense(value)}});
  ASSERT_EQ(kept.size(), 3U);
  kept[2].values<float>()[0] = 99;
  EXPECT_EQ(pull(), (Floats{2, 4, 6, 8, 10, 12}));
  EXPECT_EQ(kept[0].values<float>()[5], 12);
}

TEST_F(KeyValue, AVisitShowsTheStateOfThePushedRows) {
  store.setOptimizer(kv::optimizer(EW_RULE_ADAM, 0.5, 0.5, 0.5));
  Floats gradient{4, -4};
  store.push(context, {{key(0), rowSparse(tableShape, view(Ids{1}), view(gradient, {1, 2}))}});
  EXPECT_EQ(pull(), (Floats{1, 2, 2.5, 4.5, 5, 6}));
  std::vector<Tensor> kept;
  auto keep = [](void *user, ew_kv_entry *entries, size_t) -> ew_status {
    for (DLManagedTensorVersioned **member : {&entries->steps, &entries->mean})
      static_cast<std::vector<Tensor> *>(user)->emplace_back(std::exchange(*member, nullptr));
    return nullptr;
  };
  check(ew_kv_visit(store.get(), keep, &kept));
  store = kv::Store();
  EXPECT_TRUE(std::ranges::equal(kept[0].values<int32_t>(), Ids{0, 1, 0}));
  EXPECT_TRUE(std::ranges::equal(kept[1].values<float>(), Floats{0, 0, 2, -2, 0, 0}));
}

TEST_F(KeyValue, AnOptimizerUpdatesTheCallersArrays) {
  Floats value(6), mean(6, 2);
  Ids ids{2, 0, 2};
  TensorView valueView = view(value, {3, 2}), meanView = view(mean, {3, 2}), idView = view(ids),
             rows = view(start, {3, 2});
  ew_sparse gradient = rowSparse(tableShape, idView, rows);
  ew_optimizer sgd = kv::optimizer(EW_RULE_SGD, 1, 0.5);
  sgd.averages = true;
  auto apply = [&](const DLTensor &updated, const DLTensor *momentum) {
    ew_optimizer_state state{nullptr, momentum, nullptr};
    check(ew_optimizer_apply(nullptr, &sgd, &gradient, 1, &updated, &state));
  };
  EXPECT_FAILURE(EW_INVALID_ARGUMENT, "'mean' must not be NULL", apply(valueView, nullptr));
  EXPECT_FAILURE(EW_WRONG_TYPE, "mean: expected dtype float32", apply(valueView, gradient.indices));
  apply(valueView, &static_cast<const DLTensor &>(meanView));
  EXPECT_EQ(value, (Floats{-4, -5, 0, 0, -4, -5}));
}

/// Large enough that each call starts threads of its own.
TEST(KeyValueThreads, ConcurrentPushesLoseNothing) {
  constexpr int64_t rows = 256, width = 160, numThreads = 6, rounds = 20;
  constexpr int64_t shape[] = {rows, width};
  const Floats zeros(rows * width), minusOnes(rows * width, -1), ones(rows * width, 1);
  Ids backwards(rows);
  std::ranges::copy(std::views::iota(0, int(rows)), backwards.rbegin());
  for (bool isBuiltIn : {true, false}) {
    kv::Store store;
    auto setUpdater = [&] {
      isBuiltIn ? store.setOptimizer(kv::optimizer(EW_RULE_SGD, 1)) : store.setUpdater(addDense);
    };
    setUpdater();
    Context first;
    TensorView blank = view(zeros, {rows, width}), ids = view(backwards);
    TensorView step = view(isBuiltIn ? minusOnes : ones, {rows, width});
    store.init(first, {{key(0), dense(blank)}, {key(1), dense(blank)}});
    std::atomic<int> tornReads = 0;
    auto work = [&](int thread) {
      Context context;
      context.setThreads(1 + thread % 3);
      Floats left(rows * width), right(rows * width);
      for (int round = 0; round < rounds; ++round) {
        store.pushPull(
            context,
            {{key(thread % 2), dense(step)}, {key(1 - thread % 2), rowSparse(shape, ids, step)}},
            {{key(0), view(left, {rows, width})}, {key(1), view(right, {rows, width})}});
        tornReads += left != right || left.front() != left.back();
        Tensor pulled = store.pullRows(context, key(0), ids);
        tornReads += pulled.values<float>().front() != pulled.values<float>().back();
        if (round % numThreads == thread) {
          store.init(context, {{key(2 + round), dense(ids)}});
          setUpdater();
          auto compare = [](void *user, ew_kv_entry *entries, size_t) -> ew_status {
            auto firstOf = [&](int n) {
              return *static_cast<float *>(entries[n].value->dl_tensor.data);
            };
            *static_cast<std::atomic<int> *>(user) += firstOf(0) != firstOf(1);
            return nullptr;
          };
          check(ew_kv_visit(store.get(), compare, &tornReads));
        }
      }
    };
    {
      std::vector<std::jthread> threads(numThreads);
      for (int thread = 0; thread < numThreads; ++thread)
        threads[thread] = std::jthread(work, thread);
    }
    Tensor total = store.pullRows(first, key(1), ids);
    EXPECT_EQ(std::ranges::count(total.values<float>(), numThreads * rounds), rows * width);
    EXPECT_EQ(tornReads, 0);
  }
}

} // namespace
} // namespace edgewise::test
