#include "edgewise/model.hpp"
#include "Support.h"

#include <atomic>
#include <fstream>
#include <numeric>
#include <optional>
#include <random>
#include <thread>

namespace edgewise::test {
namespace {

/// Each node's in-degree, with self loops, times the weight "scale".
void scaledDegrees(ew_host *host, const ew_buffer *arguments) {
  const ew_graph *graph = host->derive_graph(host, static_cast<ew_graph *>(arguments[0].data),
                                             EW_DERIVE_SELF_LOOPS, nullptr, nullptr, 0);
  int64_t nodes = host->graph_count(host, graph, EW_COUNT_DESTINATIONS);
  const auto *offsets =
      static_cast<const int64_t *>(host->graph_array(host, graph, EW_ARRAY_CSC_OFFSETS));
  auto *result = static_cast<float *>(host->result(host, 0, nodes));
  for (int64_t node = 0; result && node < nodes; ++node)
    result[node] =
        float(offsets[node + 1] - offsets[node]) * *static_cast<float *>(arguments[1].data);
}

const int64_t anyLength = EW_DYNAMIC, one = 1;
const ew_type_info arguments[] = {{EW_KIND_GRAPH, kDLInt, 32, 0, nullptr},
                                  {EW_KIND_TENSOR, kDLFloat, 32, 1, &one}};
const ew_type_info result{EW_KIND_TENSOR, kDLFloat, 32, 1, &anyLength};
const ew_function_info function{"degrees", scaledDegrees, 2, arguments, 1, &result, nullptr};
const ew_label argumentLabels[] = {{"g", ""}, {"scale", ""}}, resultLabel{"degrees", ""};
const ew_function_labels labels{argumentLabels, &resultLabel, 1, 0, nullptr};
const ew_module_info info{EW_MODULE_VERSION, sizeof(ew_host), "",      1,
                          &function,         nullptr,         nullptr, &labels};

const char *const goodHeader = R"({"scale":{"dtype":"F32","shape":[1],"data_offsets":[0,4]}})";

std::string contentsOf(const std::string &header, float scale) {
  uint64_t length = header.size();
  return std::string(reinterpret_cast<char *>(&length), sizeof(length)) + header +
         std::string(reinterpret_cast<char *>(&scale), sizeof(scale));
}

/// Node 0 has an edge from each of the others.
Graph star(int32_t nodes) {
  std::vector<int32_t> sources(nodes - 1), destinations(nodes - 1);
  std::iota(sources.begin(), sources.end(), 1);
  return {view(sources), view(destinations), nodes, nodes};
}

class Models : public InEmptyFolder {
protected:
  static std::string write(const std::string &name, const std::string &contents) {
    std::ofstream(name, std::ios::binary) << contents;
    return name;
  }
  static Model load(const std::string &contents) {
    return {Module::wrap(info), write("weights", contents)};
  }
};

TEST_F(Models, NamesTheInputsAndResultsThatAreWrong) {
  Model model = load(contentsOf(goodHeader, 2));
  Context context;
  Graph graph = star(3);
  std::vector<float> degrees(3), tooFew(2);
  const ew_argument input = Argument(graph);
  TensorView enough = view(degrees), wrong = view(tooFew);
  model.callInto(context, {&input, 1}, {&static_cast<const DLTensor &>(enough), 1});
  EXPECT_EQ(degrees, (std::vector<float>{6, 2, 2}));
  EXPECT_FAILURE(EW_INVALID_ARGUMENT, "result 'degrees': expected 3 rows, got 2",
                 model.callInto(context, {&input, 1}, {&static_cast<const DLTensor &>(wrong), 1}));
  EXPECT_FAILURE(EW_WRONG_TYPE, "argument 'g': expected a graph", model.call(context, {enough}));
  EXPECT_FAILURE(EW_INVALID_ARGUMENT, "expected 1, got 2", model.call(context, {graph, enough}));
  EXPECT_FAILURE(EW_INVALID_ARGUMENT, "use ew_model_call",
                 context.call(model.signature(), {graph}));
  ew_model *unloaded = nullptr;
  EXPECT_FAILURE(EW_INVALID_ARGUMENT, "needs a weight file",
                 check(ew_model_wrap(&info, nullptr, nullptr, &unloaded)));
  EXPECT_FAILURE(EW_NOT_FOUND, "cannot open 'absent'",
                 check(ew_model_wrap(&info, nullptr, "absent", &unloaded)));
  EXPECT_FAILURE(EW_BAD_MODULE, "version 99",
                 check(ew_model_load(FUTURE_MODULE, nullptr, &unloaded)));
  EXPECT_EQ(unloaded, nullptr);
}

TEST_F(Models, RefusesDamagedLabels) {
  const char *noName = nullptr;
  const ew_function_labels unnamed{argumentLabels, &resultLabel, 1, 1, &noName};
  const ew_function_labels graphAsWeight{argumentLabels, &resultLabel, 2, 0, nullptr};
  for (const ew_function_labels *damaged : {&unnamed, &graphAsWeight}) {
    ew_module_info other = info;
    other.labels = damaged;
    EXPECT_FAILURE(EW_BAD_MODULE, "damaged table of functions", Module::wrap(other));
  }
}

TEST_F(Models, RefusesEveryTruncationOfAWeightFile) {
  std::string whole = contentsOf(goodHeader, 2);
  for (size_t length = 0; length < whole.size(); ++length)
    EXPECT_FAILURE(EW_BAD_WEIGHTS, "is truncated", load(whole.substr(0, length)));
  EXPECT_FAILURE(EW_BAD_WEIGHTS, "1 bytes follow", load(whole + "\n"));
}

TEST_F(Models, RefusesDamagedHeaders) {
  auto with = [](const std::string &shape, const std::string &offsets) {
    return load(contentsOf(
        R"({"scale":{"dtype":"F32","shape":)" + shape + R"(,"data_offsets":)" + offsets + "}}", 2));
  };
  EXPECT_FAILURE(EW_BAD_WEIGHTS, "overlap or leave a gap", with("[1]", "[4,0]"));
  EXPECT_FAILURE(EW_BAD_WEIGHTS, "is truncated", with("[1]", "[0,-1]"));
  EXPECT_FAILURE(EW_BAD_WEIGHTS, "has shape [4000000000000]", with("[4000000000000]", "[0,4]"));
  EXPECT_FAILURE(EW_BAD_WEIGHTS, "damaged safetensors header", with("[1]", "[0]"));
  EXPECT_FAILURE(EW_BAD_WEIGHTS, "damaged safetensors header", with("[1.5]", "[0,4]"));
  EXPECT_FAILURE(EW_BAD_WEIGHTS, "damaged safetensors header", with("[1]", "[0,1e99]"));
  EXPECT_FAILURE(EW_BAD_WEIGHTS, "damaged safetensors header",
                 with(std::string(100000, '[') + std::string(100000, ']'), "[0,4]"));
}

TEST_F(Models, ThreadsShareAModelAndAGraphWhileTheWeightsChange) {
  Model model = load(contentsOf(goodHeader, 2));
  write("other", contentsOf(goodHeader, 3));
  Graph shared = star(50);
  std::vector<std::jthread> threads;
  threads.reserve(4);
  for (int thread = 0; thread < 4; ++thread)
    threads.emplace_back([&] {
      Context context;
      for (int32_t call = 0; call < 300; ++call) {
        Graph own = star(2 + call % 40);
        const Graph &graph = call % 2 ? own : shared;
        std::vector<Tensor> results = model.call(context, {graph});
        std::span<float> degrees = results[0].values<float>();
        EXPECT_TRUE(degrees[1] == 2 || degrees[1] == 3);
        EXPECT_EQ(degrees[0], degrees[1] * float(graph.numSources()));
      }
    });
  for (int change = 0; change < 100; ++change)
    model.setWeights(change % 2 ? "weights" : "other");
}

struct CountingAllocator {
  std::atomic<int64_t> calls = 0, held = 0;
  size_t limit = SIZE_MAX;

  void serve(Context &context) {
    auto allocate = [](void *user, size_t bytes, size_t alignment) -> void * {
      auto &self = *static_cast<CountingAllocator *>(user);
      if (bytes > self.limit)
        return nullptr;
      ++self.calls;
      self.held += int64_t(bytes);
      return std::aligned_alloc(alignment, bytes);
    };
    auto free = [](void *user, void *data, size_t bytes) {
      static_cast<CountingAllocator *>(user)->held -= int64_t(bytes);
      std::free(data);
    };
    check(ew_context_set_host_allocator(context.get(), allocate, free, this));
  }
};

TEST_F(Models, TheHostsMemoryOutlastsTheContextAndAllComesBack) {
  Model model = load(contentsOf(goodHeader, 2));
  CountingAllocator allocator;
  std::optional<Graph> graph = star(100000);
  std::vector<Tensor> results;
  {
    Context context;
    allocator.serve(context);
    allocator.limit = 1000;
    EXPECT_FAILURE(EW_OUT_OF_MEMORY, "cannot allocate", model.call(context, {*graph}));
    allocator.limit = SIZE_MAX;
    results = model.call(context, {*graph});
  }
  EXPECT_GT(allocator.held, 100000 * 20);
  EXPECT_EQ(results[0].values<float>()[0], 200000);
  std::jthread([&] { graph.reset(); }).join();
  results.clear();
  EXPECT_EQ(allocator.held, 0);
}

TEST_F(Models, MemoryThatIsFreedInAnyOrderIsWholeAgain) {
  Model model = load(contentsOf(goodHeader, 2));
  CountingAllocator allocator;
  Context context;
  allocator.serve(context);
  model.call(context, {star(100000)});
  int64_t calls = allocator.calls;
  std::mt19937 random(1); // NOLINT(bugprone-random-generator-seed): tests must repeat.
  std::vector<std::vector<Tensor>> kept(20);
  for (int call = 0; call < 500; ++call) {
    std::vector<Tensor> &old = kept[random() % kept.size()];
    for (const Tensor &degrees : old)
      EXPECT_EQ(degrees.values<float>()[0], 2 * degrees.size());
    old = model.call(context, {star(int32_t(2 + random() % 5000))});
  }
  kept.clear();
  model.call(context, {star(100000)});
  EXPECT_EQ(allocator.calls, calls);
}

} // namespace
} // namespace edgewise::test
