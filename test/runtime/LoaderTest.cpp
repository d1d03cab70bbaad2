#include "Support.h"

#include <fstream>

namespace fs = std::filesystem;

namespace edgewise::test {
namespace {

float factorOf(const Module &scaling) {
  std::vector<float> one{1};
  return Context().call(scaling.function(), {view(one)})[0].values<float>()[0];
}

using Loader = InEmptyFolder;

TEST_F(Loader, ABareNameMeansTheCurrentFolder) {
  fs::copy_file(DOUBLING_MODULE, "scale.so");
  EXPECT_EQ(factorOf(Module::load("scale.so")), 2);
  EXPECT_FAILURE(EW_NOT_FOUND, "cannot open 'libc.so.6'", Module::load("libc.so.6"));
}

TEST_F(Loader, AnOverwrittenFileLoadsAnewAndLeavesTheOldCodeRunning) {
  fs::copy_file(DOUBLING_MODULE, "scale.so");
  Module before = Module::load("scale.so");
  fs::copy_file(TRIPLING_MODULE, "scale.so", fs::copy_options::overwrite_existing);
  Module after = Module::load("scale.so");
  fs::resize_file("scale.so", 0);
  EXPECT_EQ(factorOf(before), 2);
  EXPECT_EQ(factorOf(after), 3);
}

TEST_F(Loader, AReleasedModuleLeavesNothingBehind) {
  auto countOpenFiles = [] {
    return std::ranges::distance(fs::directory_iterator("/proc/self/fd"));
  };
  auto before = countOpenFiles();
  EXPECT_EQ(factorOf(Module::load(DOUBLING_MODULE)), 2);
  EXPECT_EQ(factorOf(Module::load(TRIPLING_MODULE)), 3);
  EXPECT_EQ(countOpenFiles(), before);
}

TEST_F(Loader, RefusesAFileCutAnywhere) {
  fs::copy_file(DOUBLING_MODULE, "cut.so");
  for (auto size = int64_t(fs::file_size("cut.so")) - 1; size >= 4; size -= size > 200 ? 97 : 1) {
    fs::resize_file("cut.so", size);
    EXPECT_FAILURE(EW_BAD_MODULE, "'cut.so' is truncated", Module::load("cut.so"));
  }
}

TEST_F(Loader, RefusesWhatIsNoModule) {
  std::ofstream("text.so") << "func.func @f()";
  std::ofstream("empty.so").close();
  EXPECT_FAILURE(EW_BAD_MODULE, "not a shared library", Module::load("text.so"));
  EXPECT_FAILURE(EW_BAD_MODULE, "not a shared library", Module::load("empty.so"));
  EXPECT_FAILURE(EW_BAD_MODULE, "not a regular file", Module::load("."));
  EXPECT_FAILURE(EW_BAD_MODULE, "not an Edgewise module", Module::load(FOREIGN_LIBRARY));
}

TEST_F(Loader, RefusesAnUnknownVersion) {
  EXPECT_FAILURE(EW_BAD_MODULE,
                 "format version 99, but this runtime reads versions 2 to 3; use a later",
                 Module::load(FUTURE_MODULE));
  const ew_module_info first{1, sizeof(ew_host), "", 0, nullptr, nullptr, nullptr, nullptr};
  EXPECT_FAILURE(EW_BAD_MODULE,
                 "version 1, but this runtime reads versions 2 to 3; compile it again",
                 Module::wrap(first));
}

void doNothing(ew_host *, const ew_buffer *) {}
const ew_function_info twoFunctions[] = {{"first", doNothing, 0, nullptr, 0, nullptr, nullptr},
                                         {"second", doNothing, 0, nullptr, 0, nullptr, nullptr}};
const ew_module_info twoFunctionModule{EW_MODULE_VERSION, sizeof(ew_host), "",      2,
                                       twoFunctions,      nullptr,         nullptr, nullptr};

TEST(Module, FindsFunctionsByName) {
  Module wrapped = Module::wrap(twoFunctionModule);
  EXPECT_EQ(&wrapped.function("second"), &twoFunctions[1]);
  EXPECT_FAILURE(EW_NOT_FOUND, "no function 'third'; it has 'first', 'second'",
                 wrapped.function("third"));
  EXPECT_FAILURE(EW_INVALID_ARGUMENT, "it has 'first', 'second'", wrapped.function());
}

TEST(Module, UnloadsOnlyWhatItAccepted) {
  int unloads = 0;
  auto unload = [](void *count) { ++*static_cast<int *>(count); };
  ew_module_info newer = twoFunctionModule;
  newer.host_size += 8;
  ew_module *wrapped = nullptr;
  EXPECT_FAILURE(EW_BAD_MODULE, "needs a newer runtime",
                 check(ew_module_wrap(&newer, unload, &unloads, &wrapped)));
  check(ew_module_wrap(&twoFunctionModule, unload, &unloads, &wrapped));
  EXPECT_EQ(unloads, 0);
  ew_module_release(wrapped);
  EXPECT_EQ(unloads, 1);
}

TEST(Module, RefusesADamagedTable) {
  ew_module_info damaged = twoFunctionModule;
  damaged.functions = nullptr;
  EXPECT_FAILURE(EW_BAD_MODULE, "damaged", Module::wrap(damaged));
}

#ifdef __x86_64__
TEST(Module, OpensVersionTwoWithoutReadingPastItsEnd) {
  struct VersionTwo {
    int64_t version, hostSize;
    const char *cpuFeatures;
    int64_t numFunctions;
    const ew_function_info *functions;
    int64_t garbage[3];
  } old{2, sizeof(ew_host), "64bit,sse3,slow-3ops-lea", 2, twoFunctions, {1, 2, 3}};
  const void *address = &old;
  Module wrapped = Module::wrap(*static_cast<const ew_module_info *>(address));
  EXPECT_EQ(&wrapped.function("second"), &twoFunctions[1]);
  EXPECT_EQ(ew_module_describe(wrapped.get())->labels, nullptr);
}

TEST(Module, TakesTheFirstCodeThatThisCpuCanRun) {
  ew_module_info plain = twoFunctionModule, good = plain, best = plain;
  good.cpu_features = "sse3";
  good.fallback = &plain;
  best.cpu_features = "sse3,yet-to-be-invented";
  best.fallback = &good;
  EXPECT_STREQ(ew_module_describe(Module::wrap(best).get())->cpu_features, "sse3");
  plain.fallback = &best;
  EXPECT_FAILURE(EW_BAD_MODULE, "damaged list of CPUs", Module::wrap(best));
}

TEST(Module, RefusesCpuFeaturesThatMayBeMissing) {
  ew_module_info info = twoFunctionModule;
  info.cpu_features = "sse3,yet-to-be-invented";
  EXPECT_FAILURE(EW_BAD_MODULE, "lacks: yet-to-be-invented", Module::wrap(info));
  info.cpu_features = "sse3,avx512fp16";
  if (__builtin_cpu_supports("avx512fp16"))
    EXPECT_NO_THROW(Module::wrap(info));
  else
    EXPECT_FAILURE(EW_BAD_MODULE, "lacks: avx512fp16", Module::wrap(info));
}
#endif

} // namespace
} // namespace edgewise::test
