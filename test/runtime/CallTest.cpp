#include "Support.h"

namespace edgewise::test {
namespace {

constexpr DLDataType f32 = dtypeOf<float>();

/// Returns its argument, which has a dynamic axis before `rowShape`.
HandWritten identity(DLDataType dtype, std::vector<int64_t> rowShape) {
  int64_t rowBytes = detail::countElements(rowShape) * dtype.bits / 8;
  HandWritten function([=](ew_host *host, const ew_buffer *arguments) {
    auto [data, rows] = arguments[0];
    EXPECT_NE(data, nullptr);
    EXPECT_TRUE(isAligned(data, dtype.bits / 8));
    host->copy(host, host->result(host, 0, rows), data, rows, rowBytes);
  });
  rowShape.insert(rowShape.begin(), EW_DYNAMIC);
  function.takes(dtype, rowShape).returns(dtype, rowShape);
  return function;
}

TEST(Call, AcceptsAnyStridesAndOffset) {
  std::mt19937 random(1); // NOLINT(bugprone-random-generator-seed): tests must repeat.
  std::vector<std::byte> memory(8192);
  std::ranges::generate(memory, [&] { return std::byte(random()); });
  Context context;
  for (int trial = 0; trial < 2000; ++trial) {
    int64_t bytes = 1 << random() % 4, shape[3], strides[3], dense = 1;
    for (int axis = 2; axis >= 0; --axis) {
      shape[axis] = int64_t(random() % 4) + 1;
      strides[axis] = random() % 2 ? dense : int64_t(random() % 21) - 10;
      dense *= shape[axis];
    }
    DLDataType dtype{kDLInt, uint8_t(bytes * 8), 1};
    DLTensor input{memory.data(), {kDLCPU, 0}, 3, dtype, shape, strides, 4096 + random() % 9};

    std::vector<std::byte> expected;
    for (int64_t index = 0; index < dense; ++index) {
      int64_t offset = index / (shape[1] * shape[2]) * strides[0] +
                       index / shape[2] % shape[1] * strides[1] + index % shape[2] * strides[2];
      const std::byte *element = memory.data() + input.byte_offset + offset * bytes;
      expected.insert(expected.end(), element, element + bytes);
    }
    auto results = context.call(identity(dtype, {shape[1], shape[2]}), {input});
    ASSERT_TRUE(std::ranges::equal(results[0].bytes(), expected)) << "trial " << trial;
    ASSERT_TRUE(std::ranges::equal(results[0].shape(), shape));
    ASSERT_TRUE(isAligned(results[0].bytes().data()));
  }
}

TEST(Call, PassesDenseTensorsInPlace) {
  std::vector<float> matrix(6), scalar(1);
  Graph graph = Edges<int64_t>{}.build();
  std::vector<std::pair<const void *, int64_t>> seen;
  HandWritten function([&](ew_host *, const ew_buffer *arguments) {
    for (auto [data, rows] : std::span(arguments, 4))
      seen.emplace_back(data, rows);
  });
  function.takes(f32, {EW_DYNAMIC, 2}).takes(f32, {3, 2}).takes(f32, {}).takesGraph(64);
  Context context;
  context.call(function, {view(matrix, {3, 2}), view(matrix, {3, 2}), view(scalar, {}), graph});
  decltype(seen) expected{
      {matrix.data(), 3}, {matrix.data(), 1}, {scalar.data(), 1}, {graph.get(), 0}};
  EXPECT_EQ(seen, expected);
  EXPECT_EQ(context.workspaceBytes(), 0);
}

TEST(Call, AnEmptyTensorNeedsNoData) {
  auto results = Context().call(identity(f32, {2}), {TensorView(nullptr, f32, {0, 2})});
  EXPECT_TRUE(std::ranges::equal(results[0].shape(), std::vector{0, 2}));
}

TEST(Call, NamesWhatIsWrongWithAnArgument) {
  HandWritten function([](ew_host *, const ew_buffer *) { ADD_FAILURE() << "it must not run"; });
  function.takesGraph(32).takes(f32, {EW_DYNAMIC, 2});
  Graph graph = Edges<int32_t>{}.build(), wideGraph = Edges<int64_t>{}.build();
  std::vector<float> floats(6);
  std::vector<double> doubles(6);
  TensorView good = view(floats, {3, 2});
  DLTensor onGpu = good;
  onGpu.device.device_type = kDLCUDA;
  Context context;
  auto call = [&](Argument first, Argument second) { context.call(function, {first, second}); };

  EXPECT_FAILURE(EW_INVALID_ARGUMENT, "expected 2, got 1", context.call(function, {graph}));
  EXPECT_FAILURE(EW_WRONG_TYPE, "argument 0: expected a graph, got a tensor", call(good, good));
  EXPECT_FAILURE(EW_WRONG_TYPE, "argument 1: expected a tensor, got a graph", call(graph, graph));
  EXPECT_FAILURE(EW_WRONG_TYPE, "int32 ids, got one with int64 ids", call(wideGraph, good));
  EXPECT_FAILURE(EW_WRONG_TYPE, "argument 1: expected dtype float32, got float64",
                 call(graph, view(doubles, {3, 2})));
  EXPECT_FAILURE(EW_INVALID_ARGUMENT, "argument 1: expected shape [?, 2], got [2, 3]",
                 call(graph, view(floats, {2, 3})));
  EXPECT_FAILURE(EW_INVALID_ARGUMENT, "got [6]", call(graph, view(floats)));
  EXPECT_FAILURE(EW_INVALID_ARGUMENT, "expected a CPU tensor", call(graph, onGpu));
  EXPECT_FAILURE(EW_INVALID_ARGUMENT, "is NULL", call(graph, TensorView(nullptr, f32, {3, 2})));
  EXPECT_FAILURE(EW_INVALID_ARGUMENT, "negative length -1",
                 call(graph, TensorView(floats.data(), f32, {-1, 2})));
  EXPECT_FAILURE(EW_OUT_OF_MEMORY, "overflows",
                 call(graph, TensorView(floats.data(), f32, {INT64_MAX, 2})));
  EXPECT_FAILURE(EW_INVALID_ARGUMENT, "got neither",
                 context.call(function, std::vector<ew_argument>(2)));
}

TEST(Call, NullParametersGiveStatuses) {
  Context context;
  HandWritten function = identity(f32, {});
  const ew_function_info &info = function;
  ew_graph *graph = nullptr;
  ew_module *module = nullptr;
  const ew_function_info *found = nullptr;
  for (ew_status status :
       {ew_graph_create(nullptr, nullptr, 0, 0, &graph),
        ew_graph_compress(nullptr, EW_FORMAT_CSC, nullptr, nullptr, nullptr),
        ew_module_load(nullptr, &module), ew_module_wrap(nullptr, nullptr, nullptr, &module),
        ew_module_find(nullptr, "f", &found), ew_context_create(nullptr),
        ew_context_set_threads(nullptr, 1), ew_call(nullptr, &info, nullptr, 0, nullptr, 0),
        ew_call(context.get(), nullptr, nullptr, 0, nullptr, 0),
        ew_call_into(context.get(), &info, nullptr, 1, nullptr, 1)})
    EXPECT_FAILURE(EW_INVALID_ARGUMENT, "must not be NULL", check(status));
  EXPECT_FAILURE(EW_INVALID_ARGUMENT, "got -1", context.setThreads(-1));
  EXPECT_FAILURE(EW_INVALID_ARGUMENT, "got 1000000", context.setThreads(1000000));
}

TEST(Call, WritesIntoTheCallersResults) {
  std::vector<float> input{1, 2, 3, 4}, output(4), shorter(2);
  HandWritten function = identity(f32, {2});
  Context context;
  auto callInto = [&](const DLTensor &result) {
    context.callInto(function, {view(input, {2, 2})}, {result});
  };
  TensorView result = view(output, {2, 2});
  callInto(result);
  EXPECT_EQ(output, input);

  int64_t columnMajor[] = {1, 2};
  DLTensor transposed = result;
  transposed.strides = columnMajor;
  EXPECT_FAILURE(EW_INVALID_ARGUMENT, "result 0: expected a dense", callInto(transposed));
  EXPECT_FAILURE(EW_INVALID_ARGUMENT, "expected 2 rows, got 1", callInto(view(shorter, {1, 2})));
  EXPECT_FAILURE(EW_INVALID_ARGUMENT, "result 0 overlaps argument 0",
                 callInto(view(input, {2, 2})));
}

TEST(Call, AfterAFailureTheHostDoesNothing) {
  Graph graph = Edges<int32_t>{{0}, {0}, 1, 1}.build();
  Context context;
  auto body = [&](ew_host *host) {
    host->require_equal(host, 3, 3, "holds");
    host->require_equal(host, 4, 5, "one row per source");
    host->require_equal(host, 6, 7, "comes too late");
    EXPECT_EQ(host->allocate(host, 1, 1), nullptr);
    EXPECT_EQ(host->graph_count(host, graph.get(), EW_COUNT_EDGES), 0);
    EXPECT_EQ(host->graph_array(host, nullptr, EW_ARRAY_SOURCES), nullptr);
    host->copy(host, nullptr, nullptr, 1, 1);
    host->launch(host, nullptr, nullptr, nullptr, 1);
    host->matmul(host, 32, 1, 1, 1, nullptr, nullptr, 0, nullptr);
  };
  EXPECT_FAILURE(EW_INVALID_ARGUMENT, "one row per source: expected 5, got 4",
                 withHost(context, body));
  withHost(context, [](ew_host *host) { EXPECT_NE(host->allocate(host, 1, 1), nullptr); });
}

TEST(Call, AFailureFreesTheResultsAlreadyMade) {
  struct OneScalar {
    float value = 0;
    int made = 0, freed = 0;
    DLManagedTensorVersioned tensor;
  } pool;
  auto allocate = [](void *user, DLDataType dtype, int32_t, const int64_t *,
                     DLManagedTensorVersioned **out) -> ew_status {
    auto &self = *static_cast<OneScalar *>(user);
    if (self.made++ > 0)
      return ew_status_create(EW_OUT_OF_MEMORY, "the pool is empty");
    self.tensor.manager_ctx = user;
    self.tensor.deleter = [](DLManagedTensorVersioned *tensor) {
      ++static_cast<OneScalar *>(tensor->manager_ctx)->freed;
    };
    self.tensor.dl_tensor = {&self.value, {kDLCPU, 0}, 0, dtype, nullptr, nullptr, 0};
    *out = &self.tensor;
    return nullptr;
  };
  HandWritten function([&](ew_host *host, const ew_buffer *) {
    EXPECT_EQ(host->result(host, 0, 1), &pool.value);
    EXPECT_EQ(host->result(host, 1, 1), nullptr);
  });
  function.returns(f32, {}).returns(f32, {});
  const ew_function_info &info = function;
  Context context;
  ew_context_set_allocator(context.get(), allocate, &pool);
  DLManagedTensorVersioned *results[2] = {};
  EXPECT_FAILURE(EW_OUT_OF_MEMORY, "the pool is empty",
                 check(ew_call(context.get(), &info, nullptr, 0, results, 2)));
  EXPECT_EQ(pool.freed, 1);
  EXPECT_EQ(results[0], nullptr);
}

TEST(Call, EachResultIsMadeExactlyOnce) {
  auto askFor = [](const std::vector<int64_t> &indices) {
    HandWritten function([&](ew_host *host, const ew_buffer *) {
      for (int64_t index : indices)
        host->result(host, index, 1);
    });
    Context().call(function.returns(f32, {}), {});
  };
  EXPECT_FAILURE(EW_BAD_MODULE, "did not make result 0", askFor({}));
  EXPECT_FAILURE(EW_BAD_MODULE, "result 0 twice", askFor({0, 0}));
  EXPECT_FAILURE(EW_BAD_MODULE, "result 1 of 1", askFor({1}));
}

TEST(Call, AContextServesOneCallAtATime) {
  Context context;
  withHost(context, [&](ew_host *host) {
    void *held = host->allocate(host, 1, 1);
    EXPECT_FAILURE(EW_INVALID_ARGUMENT, "already running", withHost(context, [](ew_host *) {}));
    EXPECT_NE(host->allocate(host, 1, 1), held);
  });
}

TEST(Wrapper, ChecksViewsAndElementTypes) {
  std::vector<float> floats{1, 2, 3};
  EXPECT_FAILURE(EW_INVALID_ARGUMENT, "needs 4 elements, got 3", view(floats, {2, 2}));
  EXPECT_FAILURE(EW_INVALID_ARGUMENT, "negative", view(floats, {-1, -3}));
  EXPECT_FAILURE(EW_WRONG_TYPE, "16 bits, got 32", view(floats, {3}, {kDLBfloat, 16, 1}));
  auto results = Context().call(identity(f32, {}), {view(floats)});
  EXPECT_TRUE(std::ranges::equal(results[0].values<const float>(), floats));
  EXPECT_FAILURE(EW_WRONG_TYPE, "requested type", results[0].values<int32_t>());
}

} // namespace
} // namespace edgewise::test
