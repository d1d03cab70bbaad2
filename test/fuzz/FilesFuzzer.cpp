// The native readers. An input is a byte that picks one, and then the file.
#include "Support.h"
#include "edgewise/model.h"
#include "tools/edgewise-run/Npy.h"
#include "tools/edgewise-run/Options.h"

#include <algorithm>
#include <optional>

namespace edgewise::fuzz {
namespace {

std::string denseCopyOf(const DLTensor &tensor) {
  DLManagedTensorVersioned *copy = nullptr;
  require(succeeds(ew_tensor_copy(nullptr, &tensor, {kDLCPU, 0}, &copy)),
          "an array that was read can be used");
  return take(copy);
}

void readNpy(std::string_view contents) {
  std::string path = fileWith(contents);
  std::optional<run::NpyArray> array;
  try {
    array.emplace(path);
  } catch (const std::runtime_error &error) {
    return require(std::string_view(error.what()).starts_with("'" + path),
                   "an error names the file", error.what());
  }
  const DLTensor &tensor = array->tensor();
  std::string bytes = denseCopyOf(tensor);
  require(bytes.size() < contents.size(), "an array is no larger than its file");
  run::NpyArray again(
      fileWith(run::makeNpyHeader(tensor.dtype, {tensor.shape, size_t(tensor.ndim)}) + bytes));
  require(denseCopyOf(again.tensor()) == bytes, "an array that is written reads back the same");
}

/// A word is a line.
void readOptions(std::string_view contents) {
  std::string text(contents);
  std::vector<char *> words{text.data()};
  for (char &character : text)
    if (character == '\n') {
      character = 0;
      words.push_back(&character + 1);
    }
  try {
    run::Options options = run::parseOptions(words);
    require(options.wantsHelp || (!options.file.empty() && options.threads >= 0 &&
                                  options.repeats >= 0 && options.device.value_or(0) >= 0),
            "accepted options are usable");
  } catch (const run::UsageError &error) {
    require(*error.what(), "a refusal names its cause");
  }
}

constexpr int64_t matrix[] = {2, 3}, rows[] = {EW_DYNAMIC, 2};
constexpr ew_type_info weightTypes[] = {{EW_KIND_TENSOR, kDLFloat, 32, 2, matrix},
                                        {EW_KIND_TENSOR, kDLInt, 16, 2, rows},
                                        {EW_KIND_TENSOR, kDLBool, 8, 0, nullptr}};
constexpr ew_label weightNames[] = {{"matrix", ""}, {"rows", ""}, {"flag", ""}};
constexpr const char *unread[] = {"unread"};

void touchWeights(ew_host *, const ew_buffer *weights) {
  bytesAt(weights[0].data, 24);
  bytesAt(weights[1].data, weights[1].rows * 4);
  bytesAt(weights[2].data, 1);
}

void readWeights(std::string_view contents) {
  static const ew_function_info function{"f", touchWeights, 3, weightTypes, 0, nullptr, nullptr};
  static const ew_function_labels labels{weightNames, nullptr, 3, 1, unread};
  static const ew_module_info info{EW_MODULE_VERSION, sizeof(ew_host), "",      1,
                                   &function,         nullptr,         nullptr, &labels};
  ew_model *model = nullptr;
  ew_status status = ew_model_wrap(&info, nullptr, fileWith(contents).c_str(), &model);
  require(!status || ew_status_code(status) == EW_BAD_WEIGHTS, "bad weights have their own code",
          ew_status_message(status));
  if (!succeeds(status))
    return;
  ew_context *context = nullptr;
  require(succeeds(ew_context_create(&context)) &&
              succeeds(ew_model_call(context, model, nullptr, 0, nullptr, 0)),
          "weights that were read can be used");
  ew_context_release(context);
  ew_model_release(model);
}

/// The header ends at a line feed, and gets its true length.
void readWeightsHeader(std::string_view contents) {
  uint64_t length = std::min(contents.find('\n'), contents.size());
  readWeights(bytesAt(&length, sizeof length).append(contents));
}

/// Only the checks before `dlopen` run, since Confinement.cpp refuses that.
void readLibrary(std::string_view contents) {
  ew_module *module = nullptr;
  ew_status status = ew_module_load(fileWith(contents).c_str(), &module);
  require(ew_status_code(status) == EW_BAD_MODULE && !succeeds(status) && !module,
          "a library that does not load is a bad module");
}

constexpr void (*readers[])(std::string_view) = {readNpy, readOptions, readWeights,
                                                 readWeightsHeader, readLibrary};

} // namespace
} // namespace edgewise::fuzz

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  using edgewise::fuzz::readers;
  if (size > 0)
    readers[uint8_t(data[0]) % std::size(readers)]({data + 1, size - 1});
  return 0;
}
