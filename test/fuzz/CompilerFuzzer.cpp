// The dialect's syntax and verifiers, the passes, the compiler's C API and its cache. Nothing that
// is compiled is run.
//
// An input is IR, whose first line is a comment with the options: a capital for each, and then a
// colon and the schedule.
//   R, S  the reference or the sparsifier lowering    G  for a GPU
//   D     a derivative, of the arguments whose digits follow    J  not split
//   C     on to machine code, through ew_compile      K  the input is an entry of the cache
#include "Support.h"

#include "lib/Deploy/Header.h"
#include "lib/Jit/Cache.h"
#include "lib/Pipelines/TextChecks.h"
#include "lib/Target/Cpu.h"

#include "mlir/IR/Verifier.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Pass/Pass.h"
#include "mlir/Pass/PassInstrumentation.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/xxhash.h"

#include <filesystem>
#include <fstream>

using namespace mlir;

namespace edgewise::fuzz {
namespace {

PipelineOptions optionsFor(StringRef flags, StringRef schedule) {
  PipelineOptions options{.lowering = flags.contains('R')   ? EW_LOWERING_REFERENCE
                                      : flags.contains('S') ? EW_LOWERING_SPARSIFIER
                                                            : EW_LOWERING_FUSED,
                          .cpu = "",
                          .remarks = true,
                          .splitGradient = !flags.contains('J')};
  if (flags.contains('G'))
    options.gpus = {"sm_90"};
  (flags.contains('G') ? options.gpuSchedule : options.cpuSchedule) = schedule.split('\0').first;
  for (char flag : flags)
    if (flag == 'D' && options.gradients.size() < 2)
      options.gradients.emplace_back();
    else if (llvm::isDigit(flag) && !options.gradients.empty())
      options.gradients.back().arguments.push_back(flag - '1');
  return options;
}

void compileWithApi(StringRef text, const PipelineOptions &pipeline) {
  std::vector<ew_gradient> gradients;
  gradients.reserve(pipeline.gradients.size());
  for (const Gradient &gradient : pipeline.gradients)
    gradients.push_back({gradient.arguments.data(), gradient.arguments.size(), nullptr, 0});
  ew_compile_options options{};
  options.size = sizeof options;
  options.lowering = pipeline.lowering;
  options.gradients = gradients.data();
  options.num_gradients = gradients.size();
  options.split_gradient = pipeline.splitGradient;
  options.gpu = pipeline.gpus.empty() ? nullptr : pipeline.gpus[0].c_str();
  options.gpu_schedule = pipeline.gpuSchedule.c_str();
  options.cpu_schedule = pipeline.cpuSchedule.c_str();
  options.on_diagnostic = [](void *, const ew_diagnostic *diagnostic) {
    require(diagnostic->file && diagnostic->message, "a diagnostic has its strings");
  };
  ew_module *module = nullptr;
  ew_status status = ew_compile(text.data(), text.size(), &options, &module);
  require(!status || ew_status_code(status) == EW_COMPILE_ERROR, "what compiles also loads",
          ew_status_message(status));
  succeeds(status);
  ew_module_release(module);
}

struct RequireValidIr : PassInstrumentation {
  explicit RequireValidIr(const std::string &errors) : errors(errors) {}
  void runAfterPass(Pass *pass, Operation *op) override {
    bool isValid = succeeded(verify(op));
    require(isValid, "a pass leaves valid IR", pass->getName().str() + ": " + errors);
  }
  const std::string &errors;
};

/// Making one takes longer than most inputs do, but it keeps every type that it has seen.
MLIRContext &sharedContext() {
  static std::unique_ptr<MLIRContext> context;
  if (static int uses = 0; uses++ % 2000 == 0) {
    DialectRegistry registry;
    registerDialects(registry);
    context = std::make_unique<MLIRContext>(registry, MLIRContext::Threading::DISABLED);
    context->printOpOnDiagnostic(false);
  }
  return *context;
}

/// Whether the text is a program that becomes kernels.
bool makeKernels(const std::string &text, const PipelineOptions &options) {
  MLIRContext &context = sharedContext();
  std::string errors;
  ScopedDiagnosticHandler handler(&context, [&](Diagnostic &diagnostic) {
    if (diagnostic.getSeverity() == DiagnosticSeverity::Error)
      errors += diagnostic.str() + "\n";
  });
  auto refused = [&] {
    require(!errors.empty(), "a refusal names its cause");
    return false;
  };
  OwningOpRef<ModuleOp> module = parseSourceString<ModuleOp>(text, &context);
  if (!module)
    return refused();
  std::string printed;
  llvm::raw_string_ostream stream(printed);
  module->print(stream, OpPrintingFlags().assumeVerified());
  bool parsesAgain = bool(parseSourceString<ModuleOp>(printed, &context));
  // Upstream's short forms do not all survive printing.
  bool isUpstreams = errors.starts_with("'") && !errors.starts_with("'graph.");
  require(parsesAgain || isUpstreams, "what is printed parses", errors + printed);
  errors.clear();

  PassManager passes(&context);
  passes.enableVerifier(false);
  passes.addInstrumentation(std::make_unique<RequireValidIr>(errors));
  buildKernelPipeline(passes, options);
  if (failed(passes.run(*module)))
    return refused();
  writeHeader(*module, "name", "symbol");
  return true;
}

/// An entry comes back as it was written, and a file with any other bytes does not come back.
void readCacheEntry(StringRef text) {
  namespace fs = std::filesystem;
  fs::path folder = fs::temp_directory_path() / ("edgewise-fuzz-" + std::to_string(getpid()));
  CacheEntry entry(folder.string(), "source", "name", {});
  auto [remark, object] = text.split('\n');
  Compiled written{object.str(), {"a " + remark.split('\0').first.str()}};
  entry.write(written, 1 << 20);
  std::optional<Compiled> read = entry.read();
  require(read && read->object == written.object && read->remarks == written.remarks,
          "an entry comes back");

  fs::path file = fs::directory_iterator(folder)->path();
  std::string whole{std::istreambuf_iterator<char>(std::ifstream(file).rdbuf()), {}};
  uint64_t hash = llvm::xxh3_64bits(text), place = hash % whole.size();
  std::string changed = whole;
  changed[place] ^= char(1 + (hash >> 32) % 255);
  for (const std::string &damaged :
       {changed, whole.substr(0, place), whole.substr(0, place) + text.str(), text.str()}) {
    std::ofstream(file) << damaged;
    require(damaged == whole || !entry.read(), "a damaged entry is not used");
  }
  fs::remove_all(folder);
}

void runOne(StringRef text) {
  auto [flags, schedule] = text.split('\n').first.split(':');
  if (flags.contains('K'))
    return readCacheEntry(text);
  PipelineOptions options = optionsFor(flags, schedule);
  if (llvm::errorToBool(checkOptions(options)) || findParserHazard(text))
    return compileWithApi(text, options);
  // LLVM takes a hundred times as long as a refusal, so few programs go on unless they ask to.
  if (makeKernels(text.str(), options) &&
      (flags.contains('C') || llvm::xxh3_64bits(text) % 16 == 0))
    compileWithApi(text, options);
}

} // namespace
} // namespace edgewise::fuzz

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  llvm::StringRef text(data, size);
  // MLIR's bytecode has a reader of its own, and a lowered module is trusted as a library is.
  if (text.starts_with("ML\xefR") || text.contains(edgewise::kCpuAttribute))
    return -1;
  edgewise::fuzz::runOne(text);
  return 0;
}
