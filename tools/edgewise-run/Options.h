#ifndef EDGEWISE_RUN_OPTIONS_H
#define EDGEWISE_RUN_OPTIONS_H

#include "edgewise/jit.h"

#include <filesystem>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <strings.h>
#include <variant>
#include <vector>

namespace edgewise::run {

struct GraphFiles {
  std::string sources, destinations;
  int64_t numSources, numDestinations;
};
struct TensorFile {
  std::string path;
};

struct Options {
  bool wantsHelp = false, describes = false;
  std::string file;
  std::optional<std::string> function;
  std::optional<ew_lowering> lowering;
  /// Empty for the CPU.
  std::string gpu, gpuSchedule;
  std::optional<int32_t> device;
  int32_t threads = 0, repeats = 0;
  std::vector<std::variant<GraphFiles, TensorFile>> arguments;
  std::vector<std::string> outputs;

  bool fileIsSource() const {
    return strcasecmp(std::filesystem::path(file).extension().c_str(), ".mlir") == 0;
  }
};

struct UsageError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

extern const char *const helpText;

/// `words` is the command line after the program's name.
Options parseOptions(std::span<char *const> words);

} // namespace edgewise::run

#endif
