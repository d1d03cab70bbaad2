// Runs a .mlir file or a compiled library on .npy inputs.
#include "Description.h"
#include "Files.h"
#include "Npy.h"
#include "Options.h"
#include "Summary.h"
#include "edgewise/edgewise.hpp"

#include <chrono>
#include <deque>
#include <iostream>

using namespace edgewise;
using namespace edgewise::run;

static Module openModule(const Options &options) {
  if (!options.fileIsSource())
    return Module::load(options.file);
  return Module::compile(
      readFile(options.file),
      {.lowering = options.lowering.value_or(EW_LOWERING_FUSED),
       .sourceName = options.file,
       .gpu = options.gpu == "native" ? gpuArchitecture(options.device.value_or(0)) : options.gpu,
       .gpuSchedule = options.gpuSchedule});
}

static Graph readGraph(const GraphFiles &files) {
  NpyArray sources(files.sources), destinations(files.destinations);
  try {
    return {sources.tensor(), destinations.tensor(), files.numSources, files.numDestinations};
  } catch (const Error &error) {
    throw Error(error.code(), "the graph in '" + files.sources + "' and '" + files.destinations +
                                  "': " + error.what());
  }
}

static void timeCalls(Context &context, const ew_function_info &function,
                      std::span<const ew_argument> arguments, const std::vector<Tensor> &results,
                      int32_t repeats) {
  std::vector<DLTensor> targets(results.begin(), results.end());
  std::vector<double> times(repeats);
  for (double &milliseconds : times) {
    auto start = std::chrono::steady_clock::now();
    context.callInto(function, arguments, targets);
    context.synchronize();
    milliseconds =
        std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
  }
  std::ranges::sort(times);
  // The standard output may be a result's file.
  std::cerr << repeats << (repeats == 1 ? " call" : " calls") << ": median "
            << (times[(repeats - 1) / 2] + times[repeats / 2]) / 2 << " ms, fastest " << times[0]
            << " ms\n";
}

/// The results are on the CPU.
static std::vector<Tensor> callWithFiles(const ew_function_info &function, const Options &options) {
  Context context;
  context.setThreads(options.threads);
  bool usesGpu = function.device_code;
  DLDevice gpu = cudaDevice(options.device.value_or(0));
  if (usesGpu)
    context.setDevice(gpu.device_id);

  std::deque<Graph> graphs;
  std::deque<NpyArray> arrays;
  std::deque<Tensor> copies;
  std::vector<ew_argument> arguments;
  for (const auto &argument : options.arguments) {
    if (const auto *files = std::get_if<GraphFiles>(&argument)) {
      Graph &graph = graphs.emplace_back(readGraph(*files));
      if (usesGpu)
        graph = context.copy(graph, gpu);
      arguments.push_back(Argument(graph));
      continue;
    }
    const DLTensor &tensor = arrays.emplace_back(std::get<TensorFile>(argument).path).tensor();
    // A scalar goes by value.
    arguments.push_back(usesGpu && tensor.ndim > 0
                            ? Argument(copies.emplace_back(context.copy(tensor, gpu)))
                            : Argument(tensor));
  }

  std::vector<Tensor> results = context.call(function, arguments);
  context.synchronize();
  if (options.repeats > 0)
    timeCalls(context, function, arguments, results, options.repeats);
  if (usesGpu)
    for (Tensor &result : results)
      result = context.copy(result, cpuDevice);
  return results;
}

static void writeResults(const std::vector<Tensor> &results,
                         const std::vector<std::string> &paths) {
  StagedFiles files;
  for (size_t index = 0; index < results.size(); ++index) {
    const Tensor &result = results[index];
    std::string_view data(reinterpret_cast<char *>(result.bytes().data()), result.bytes().size());
    files.write(paths[index], {makeNpyHeader(result.dtype(), result.shape()), data});
  }
  files.commit();
}

static void runProgram(const Options &options) {
  Module program = openModule(options);
  const ew_function_info &function =
      options.function ? program.function(*options.function) : program.function();
  if (!options.outputs.empty() && std::ssize(options.outputs) != function.num_results)
    throw UsageError("--output needs one file for each result of '" + std::string(function.name) +
                     "': expected " + std::to_string(function.num_results) + ", got " +
                     std::to_string(options.outputs.size()));

  if (options.device && !function.device_code)
    throw UsageError("--device needs a function that is compiled for a GPU, but '" +
                     std::string(function.name) + "' is compiled for the CPU");

  std::vector<Tensor> results = callWithFiles(function, options);
  if (!options.outputs.empty())
    return writeResults(results, options.outputs);
  for (size_t index = 0; index < results.size(); ++index)
    printSummary(std::cout << "result " << index << ": ", results[index]);
}

static void describeProgram(const Options &options) {
  if (options.fileIsSource()) {
    Module program = openModule(options);
    return printDescription(std::cout, *ew_module_describe(program.get()));
  }
  printDescription(std::cout, options.file);
}

int main(int argc, char **argv) {
  try {
    Options options = parseOptions({argv + 1, argv + argc});
    if (options.wantsHelp)
      std::cout << helpText;
    else if (options.describes)
      describeProgram(options);
    else
      runProgram(options);
    if (!std::cout.flush())
      throw std::runtime_error("cannot write to the standard output");
    return 0;
  } catch (const UsageError &error) {
    std::cerr << "edgewise-run: error: " << error.what() << "\nSee 'edgewise-run --help'.\n";
    return 2;
  } catch (const Error &error) {
    // A diagnostic already starts with its location, where editors look for it.
    std::string_view message = error.what();
    std::cerr << (error.code() == EW_COMPILE_ERROR ? "" : "edgewise-run: error: ") << message
              << (message.ends_with('\n') ? "" : "\n");
  } catch (const std::bad_alloc &) {
    std::cerr << "edgewise-run: error: out of memory\n";
  } catch (const std::exception &error) {
    std::cerr << "edgewise-run: error: " << error.what() << '\n';
  }
  return 1;
}
