#include "edgewise/edgewise.hpp"

#include <gtest/gtest.h>

#include <unistd.h>

#include <fstream>
#include <numeric>
#include <random>
#include <thread>

extern "C" const ew_module_info gatModule;

namespace edgewise {
namespace {

std::string sumOfWidth(int64_t width) {
  std::string rows = "tensor<?x" + std::to_string(width) + "xf32>";
  return "func.func @sum(%g: !graph.graph<i32>, %x: " + rows + ") -> " + rows + " {\n" +
         "  %h = graph.update_all %g : !graph.graph<i32> src(%x : " + rows + ")\n" +
         "      message copy_u reduce sum -> " + rows + "\n  return %h : " + rows + "\n}";
}

struct Edges {
  std::vector<int32_t> sources, destinations;
};

/// Half of the edges reach node 0, whose row is then cut.
Edges edgesWithHub(int32_t nodes, int count) {
  std::mt19937 random(count);
  std::uniform_int_distribution<int32_t> node(0, nodes - 1);
  Edges edges;
  for (int edge = 0; edge < count; ++edge) {
    edges.sources.push_back(node(random));
    edges.destinations.push_back(edge % 2 ? 0 : node(random));
  }
  return edges;
}

/// Small integers, so that every order of summing gives the same bits.
void expectExactSum(const Module &program, int64_t width) {
  constexpr int32_t nodes = 300;
  Edges edges = edgesWithHub(nodes, 20000);
  std::vector<float> x(nodes * width), expected(x.size());
  for (size_t index = 0; index < x.size(); ++index)
    x[index] = static_cast<float>(index % 13);
  for (size_t edge = 0; edge < edges.sources.size(); ++edge)
    for (int64_t column = 0; column < width; ++column)
      expected[edges.destinations[edge] * width + column] +=
          x[edges.sources[edge] * width + column];

  Graph graph(view(edges.sources), view(edges.destinations), nodes, nodes);
  std::vector<Tensor> results =
      Context().call(program.function(), {graph, view(x, {nodes, width})});
  EXPECT_TRUE(std::ranges::equal(results[0].values<float>(), expected)) << "width " << width;
}

TEST(Jit, AGradientOfASumCountsOutEdges) {
  Module module = Module::compile(sumOfWidth(1), {.gradients = {{}}, .splitGradient = true});
  const ew_function_info &backward = module.function("sum_backward");
  ASSERT_EQ(backward.num_arguments, 4);
  EXPECT_EQ(backward.arguments[1].kind, EW_KIND_UNUSED);
  EXPECT_EQ(backward.arguments[2].kind, EW_KIND_UNUSED);

  Edges edges{{0, 0, 2}, {1, 2, 1}};
  Graph graph(view(edges.sources), view(edges.destinations), 3, 3);
  std::vector<float> cotangent{100, 10, 1};
  std::vector<Tensor> gradients =
      Context().call(backward, {graph, graph, graph, view(cotangent, {3, 1})});
  EXPECT_TRUE(std::ranges::equal(gradients[0].values<float>(), std::vector<float>{11, 0, 10}));
}

TEST(Jit, ReadsNoOptionPastTheCallersSize) {
  std::string text = sumOfWidth(1);
  ew_compile_options options{};
  options.size = offsetof(ew_compile_options, gradients);
  options.num_gradients = 1;
  ew_module *compiled = nullptr;
  check(ew_compile(text.data(), text.size(), &options, &compiled));
  EXPECT_STREQ(Module(compiled).function().name, "sum");

  options.size = sizeof options;
  EXPECT_THROW(check(ew_compile(text.data(), text.size(), &options, &compiled)), Error);
}

std::string compileError(const std::string &text, const CompileOptions &options = {}) {
  try {
    Module::compile(text, options);
  } catch (const Error &error) {
    EXPECT_EQ(error.code(), EW_COMPILE_ERROR);
    return error.what();
  }
  return "compiled";
}

TEST(Jit, EveryLoweringSums) {
  for (ew_lowering lowering : {EW_LOWERING_FUSED, EW_LOWERING_REFERENCE, EW_LOWERING_SPARSIFIER})
    expectExactSum(Module::compile(sumOfWidth(21), {.lowering = lowering}), 21);
}

TEST(Jit, CompilesOnSeveralThreadsAtOnce) {
  std::vector<std::jthread> threads;
  for (int64_t width : {1, 7, 64, 300})
    threads.emplace_back([width] { expectExactSum(Module::compile(sumOfWidth(width)), width); });
}

TEST(Jit, MakesPtxForEachGpuWhileOtherThreadsCompile) {
  std::vector<std::jthread> threads;
  threads.emplace_back(
      [] { EXPECT_EQ(Module::compile(sumOfWidth(4)).function().device_code, nullptr); });
  for (int64_t architecture : {80, 90, 100})
    threads.emplace_back([architecture] {
      std::string name = "sm_" + std::to_string(architecture);
      Module module = Module::compile(sumOfWidth(4), {.gpu = name});
      const ew_device_code *code = module.function().device_code;
      ASSERT_TRUE(code && code->num_images == 1);
      const ew_device_image &image = code->images[0];
      EXPECT_EQ(image.format, EW_IMAGE_PTX);
      EXPECT_EQ(image.architecture, architecture);
      std::string_view ptx(static_cast<const char *>(image.data));
      EXPECT_EQ(std::ssize(ptx) + 1, image.bytes);
      EXPECT_NE(ptx.find(".target " + name), std::string::npos);
    });
}

TEST(Jit, RefusesBadGpuOptions) {
  auto expectError = [](const CompileOptions &options, std::string_view part) {
    std::string message = compileError(sumOfWidth(4), options);
    EXPECT_NE(message.find(part), std::string::npos) << message;
  };
  expectError({.gpu = "sm_80,sm_90"}, "unknown GPU architecture 'sm_80,sm_90'");
  expectError({.lowering = EW_LOWERING_REFERENCE, .gpu = "sm_90"}, "for CPUs only");
  expectError({.gpu = "sm_90", .gpuSchedule = "warps=2"}, "cannot read the GPU schedule 'warps=2'");
}

TEST(Jit, ALargeResultNeedNotBeAligned) {
  constexpr int32_t nodes = 40000, width = 64;
  std::vector<int32_t> loops(nodes);
  std::iota(loops.begin(), loops.end(), 0);
  std::vector<float> x(nodes * width), memory(x.size() + 16);
  std::iota(x.begin(), x.end(), 0);
  Graph graph(view(loops), view(loops), nodes, nodes);
  Module program = Module::compile(sumOfWidth(width));
  for (size_t offset = 0; offset < 16; ++offset) {
    std::span<float> result = std::span(memory).subspan(offset, x.size());
    Context().callInto(program.function(), {graph, view(x, {nodes, width})},
                       {view(result, {nodes, width})});
    EXPECT_TRUE(std::ranges::equal(result, x)) << "offset " << offset;
  }
}

TEST(Jit, DiagnosticsNameTheSourceAndTheLine) {
  std::string text = sumOfWidth(4);
  text.replace(text.find("copy_u"), 6, "copy_e");
  EXPECT_EQ(compileError(text, {.sourceName = "layer.mlir"})
                .find("layer.mlir:3:15: error: custom op 'graph.update_all' builtin 'copy_e'"),
            0);
}

TEST(Jit, GivesEachDiagnosticToTheCallersThread) {
  std::vector<std::string> seen;
  auto note = [&, caller = std::this_thread::get_id()](const ew_diagnostic &each) {
    EXPECT_EQ(std::this_thread::get_id(), caller);
    seen.push_back(std::to_string(each.severity) + " " + each.file + ":" +
                   std::to_string(each.line) + ":" + std::to_string(each.column) + " " +
                   each.message);
  };
  compileError("func.func @f(%x: f32,\n  %x: f32) { return }",
               {.sourceName = "f", .onDiagnostic = note});
  EXPECT_EQ(seen, (std::vector<std::string>{"0 f:2:3 region entry argument '%x' is already in use",
                                            "2 f:1:14 previously referenced here"}));
}

TEST(Jit, RunsTheBestOfSeveralCpusAndNoOtherArchitecture) {
#ifdef __x86_64__
  Module program = Module::compile(sumOfWidth(24), {.cpu = "x86-64-v3,x86-64,x86-64-v4"});
  EXPECT_STREQ(ew_module_describe(program.get())->cpu,
               __builtin_cpu_supports("avx512vl") ? "x86-64-v4"
               : __builtin_cpu_supports("avx2")   ? "x86-64-v3"
                                                  : "x86-64");
  expectExactSum(program, 24);
  EXPECT_THROW(Module::compile(sumOfWidth(4), {.cpu = "aarch64"}), Error);
#endif
}

/// Resident bytes, and the number of mappings.
std::pair<int64_t, int64_t> memoryInUse() {
  int64_t size = 0, residentPages = 0;
  std::ifstream("/proc/self/statm") >> size >> residentPages;
  std::ifstream maps("/proc/self/maps");
  return {residentPages * getpagesize(),
          std::count(std::istreambuf_iterator<char>(maps), {}, '\n')};
}

/// The sanitizers hold freed memory back, and look for leaks themselves.
TEST(Jit, CyclesOfCompileRunAndUnloadLeaveMemoryFlat) {
  const char *wanted = std::getenv("EDGEWISE_JIT_CYCLES");
  int cycles = wanted ? std::stoi(wanted) : 40;
  auto cycle = [](int count) {
    for (int index = 0; index < count; ++index)
      expectExactSum(Module::compile(sumOfWidth(1 + index % 20)), 1 + index % 20);
    return memoryInUse();
  };
  auto [bytesBefore, mappingsBefore] = cycle(20);
  auto [bytes, mappings] = cycle(cycles);
  std::cout << cycles << " cycles: " << bytesBefore << " resident bytes before, " << bytes
            << " after\n";
#if !__has_feature(address_sanitizer)
  EXPECT_LE(mappings, mappingsBefore + 4);
  EXPECT_LE(bytes, bytesBefore + (2 << 20));
#endif
}

TEST(Jit, RefusesAnUnknownCpuAndAnEmptyModule) {
  EXPECT_NE(compileError(sumOfWidth(4), {.cpu = "abacus"}).find("unknown CPU 'abacus'"),
            std::string::npos);
  EXPECT_NE(compileError("").find("no public function"), std::string::npos);
}

TEST(Jit, RefusesBadParameters) {
  ew_module *module = nullptr;
  ew_compile_options unsized{};
  for (ew_status status :
       {ew_compile(nullptr, 1, nullptr, &module), ew_compile("", 0, nullptr, nullptr),
        ew_compile("", 0, &unsized, &module)}) {
    EXPECT_EQ(ew_status_code(status), EW_INVALID_ARGUMENT);
    ew_status_release(status);
  }
  EXPECT_EQ(module, nullptr);
}

TEST(LinkedObject, AttentionWithEqualScoresIsTheMean) {
  std::vector<int32_t> sources{0, 1}, destinations{2, 2};
  std::vector<float> x(24), scores(6), expected(24);
  std::fill_n(x.begin(), 8, 1);
  std::fill_n(x.begin() + 8, 8, 4);
  std::fill_n(expected.begin() + 16, 8, 2.5);
  Graph graph(view(sources), view(destinations), 3, 3);
  std::vector<Tensor> results =
      Context().call(Module::wrap(gatModule).function("gat"),
                     {graph, view(x, {3, 2, 4}), view(scores, {3, 2}), view(scores, {3, 2})});
  EXPECT_TRUE(std::ranges::equal(results[0].values<float>(), expected));
}

} // namespace
} // namespace edgewise
