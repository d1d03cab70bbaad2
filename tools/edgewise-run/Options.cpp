#include "Options.h"

#include <charconv>
#include <deque>

namespace edgewise::run {

const char *const helpText = R"(Runs one function of an Edgewise program on arrays in .npy files.

Usage: edgewise-run FILE [options]

FILE is compiled first if its name ends in .mlir. Otherwise it is a shared
library that edgewise-compile wrote.

The function's arguments, in the order given:
  --graph SRC.npy DST.npy NUM_SRC NUM_DST
                      A graph: each edge's source and destination id, and the
                      numbers of source and destination nodes
  --input X.npy ...   Tensors. A scalar is an array of rank 0, and bfloat16 is
                      the dtype V2

Options:
  --describe          Print the format version, the targets and each function's
                      signature, and run nothing
  --output Y.npy ...  One file for each result, written only if the call
                      succeeds. Without any, a summary is printed
  --function NAME     The function to run, if the program has several
  --lowering NAME     For a .mlir file: fused (default), reference or sparsifier
  --threads N         The number of threads (default: OMP_NUM_THREADS, or one
                      for each CPU)
  --gpu ARCH          For a .mlir file: compile for an NVIDIA GPU. ARCH is sm_80,
                      sm_90, sm_100, or native for the device's own
  --gpu-schedule TEXT With --gpu: the options of --convert-graph-to-gpu
  --device N          The GPU that runs a function compiled for one (default: 0)
  --repeat N          Time N more calls, each until its work has finished. Copies
                      to and from a GPU are not timed
  -h, --help          Print this text

Example:
  edgewise-run gcn.mlir --graph src.npy dst.npy 2708 2708 \
      --input x.npy --input weight.npy --output h.npy

Exit status: 0 on success, 1 on failure, 2 for a wrong command line.
)";

template <typename Integer>
static Integer parseCount(const std::string &word, const std::string &what) {
  Integer count = 0;
  const char *last = word.data() + word.size();
  auto [end, error] = std::from_chars(word.data(), last, count);
  if (error != std::errc() || end != last || count < 0)
    throw UsageError(what + " must be a count of 0 or more, got '" + word + "'");
  return count;
}

static ew_lowering parseLowering(const std::string &word) {
  if (word == "fused")
    return EW_LOWERING_FUSED;
  if (word == "reference")
    return EW_LOWERING_REFERENCE;
  if (word == "sparsifier")
    return EW_LOWERING_SPARSIFIER;
  throw UsageError("--lowering must be fused, reference or sparsifier, got '" + word + "'");
}

/// Splits each "--option=value" in two.
static std::deque<std::string> splitWords(std::span<char *const> words) {
  std::deque<std::string> split;
  for (std::string_view word : words) {
    if (size_t equals = word.find('='); word.starts_with("--") && equals != word.npos) {
      split.emplace_back(word.substr(0, equals));
      word.remove_prefix(equals + 1);
    }
    split.emplace_back(word);
  }
  return split;
}

Options parseOptions(std::span<char *const> words) {
  std::deque<std::string> rest = splitWords(words);
  auto pop = [&] {
    std::string word = std::move(rest.front());
    rest.pop_front();
    return word;
  };
  auto valueFollows = [&] { return !rest.empty() && !rest.front().starts_with("--"); };
  auto arrayFollows = [&] { return valueFollows() && rest.front().ends_with(".npy"); };

  Options options;
  while (!rest.empty()) {
    std::string word = pop();
    auto popValue = [&](const char *expected) {
      if (!valueFollows())
        throw UsageError(word + " needs " + expected);
      return pop();
    };
    if (word == "--help" || word == "-h") {
      options.wantsHelp = true;
      return options;
    }
    if (word == "--graph") {
      const char *expected = "SRC.npy DST.npy NUM_SRC NUM_DST";
      options.arguments.emplace_back(
          GraphFiles{popValue(expected), popValue(expected),
                     parseCount<int64_t>(popValue(expected), "NUM_SRC"),
                     parseCount<int64_t>(popValue(expected), "NUM_DST")});
    } else if (word == "--input") {
      do
        options.arguments.emplace_back(TensorFile{popValue("a .npy file")});
      while (arrayFollows());
    } else if (word == "--output") {
      do
        options.outputs.push_back(popValue("a .npy file"));
      while (arrayFollows());
    } else if (word == "--describe") {
      options.describes = true;
    } else if (word == "--function") {
      options.function = popValue("a name");
    } else if (word == "--lowering") {
      options.lowering = parseLowering(popValue("fused, reference or sparsifier"));
    } else if (word == "--threads") {
      options.threads = parseCount<int32_t>(popValue("a count"), word);
    } else if (word == "--gpu") {
      const char *expected = "an architecture, such as sm_90 or native";
      options.gpu = popValue(expected);
      if (options.gpu.empty())
        throw UsageError(word + " needs " + expected);
    } else if (word == "--gpu-schedule") {
      options.gpuSchedule = popValue("options, such as threads=256");
    } else if (word == "--device") {
      options.device = parseCount<int32_t>(popValue("a GPU's number"), word);
    } else if (word == "--repeat") {
      options.repeats = parseCount<int32_t>(popValue("a count"), word);
    } else if (word.starts_with('-')) {
      throw UsageError("unknown option '" + word + "'");
    } else if (options.file.empty()) {
      options.file = word;
    } else {
      throw UsageError("expected one program, got '" + options.file + "' and '" + word + "'");
    }
  }
  if (options.file.empty())
    throw UsageError("expected a .mlir file or a compiled library");
  if ((options.lowering || !options.gpu.empty()) && !options.fileIsSource())
    throw UsageError(std::string(options.lowering ? "--lowering" : "--gpu") +
                     " needs a .mlir file, but '" + options.file + "' is not one");
  if (!options.gpuSchedule.empty() && options.gpu.empty())
    throw UsageError("--gpu-schedule needs --gpu");
  return options;
}

} // namespace edgewise::run
