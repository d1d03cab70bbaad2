// Runs a .mlir file or a compiled library on .npy inputs.
#include "Files.h"
#include "Npy.h"
#include "Options.h"
#include "Summary.h"
#include "edgewise/edgewise.hpp"

#include <deque>
#include <iostream>

using namespace edgewise;
using namespace edgewise::run;

static Module openModule(const Options &options) {
  if (!options.fileIsSource())
    return Module::load(options.file);
  return Module::compile(
      readFile(options.file),
      {.lowering = options.lowering.value_or(EW_LOWERING_FUSED), .sourceName = options.file});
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

static std::vector<Tensor> callWithFiles(const ew_function_info &function, const Options &options) {
  std::deque<Graph> graphs;
  std::deque<NpyArray> arrays;
  std::vector<ew_argument> arguments;
  for (const auto &argument : options.arguments) {
    if (const auto *files = std::get_if<GraphFiles>(&argument))
      arguments.push_back(Argument(graphs.emplace_back(readGraph(*files))));
    else
      arguments.push_back(
          Argument(arrays.emplace_back(std::get<TensorFile>(argument).path).tensor()));
  }
  Context context;
  context.setThreads(options.threads);
  return context.call(function, arguments);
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

  std::vector<Tensor> results = callWithFiles(function, options);
  if (!options.outputs.empty())
    return writeResults(results, options.outputs);
  for (size_t index = 0; index < results.size(); ++index)
    printSummary(std::cout << "result " << index << ": ", results[index]);
}

int main(int argc, char **argv) {
  try {
    Options options = parseOptions({argv + 1, argv + argc});
    if (options.wantsHelp)
      std::cout << helpText;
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
