#include "Description.h"

#include "Summary.h"
#include "edgewise/edgewise.hpp"

#include <utility>

namespace edgewise::run {

static void printValue(std::ostream &out, const char *role, int64_t index, const ew_type_info &type,
                       const ew_label *labels) {
  ew_label label = labels ? labels[index] : ew_label{"", ""};
  out << "  " << role << ' ' << (*label.name ? label.name : std::to_string(index)) << ": ";
  if (type.kind == EW_KIND_UNUSED) {
    out << "unused";
  } else if (type.kind == EW_KIND_GRAPH) {
    out << "graph with int" << type.dtype_bits << " ids";
  } else {
    out << nameOf({uint8_t(type.dtype_code), uint8_t(type.dtype_bits), 1}) << " [";
    for (int64_t axis = 0; axis < type.rank; ++axis)
      out << (axis ? ", " : "")
          << (type.shape[axis] == EW_DYNAMIC ? "?" : std::to_string(type.shape[axis]));
    out << ']';
  }
  out << (*label.description ? "; " : "") << label.description << '\n';
}

static void printFunctions(std::ostream &out, const ew_module_info &info) {
  for (int64_t place = 0; place < info.num_functions; ++place) {
    const ew_function_info &function = info.functions[place];
    ew_function_labels labels = info.labels ? info.labels[place] : ew_function_labels{};
    out << "function " << function.name << '\n';
    for (int64_t index = 0; index < function.num_arguments; ++index)
      printValue(out, index < function.num_arguments - labels.num_weights ? "input" : "weight",
                 index, function.arguments[index], labels.arguments);
    for (int64_t index = 0; index < function.num_results; ++index)
      printValue(out, "result", index, function.results[index], labels.results);
  }
}

static void printCpu(std::ostream &out, const ew_module_info &info, const char *verdict) {
  out << "cpu " << (info.cpu ? info.cpu : "unnamed") << " (" << verdict
      << "): " << (info.cpu_features && *info.cpu_features ? info.cpu_features : "the baseline")
      << '\n';
}

static void printGpus(std::ostream &out, const ew_module_info &info) {
  if (const ew_device_code *code = info.num_functions ? info.functions->device_code : nullptr)
    for (const ew_device_image &image : std::span(code->images, code->num_images))
      out << "gpu sm_" << image.architecture << (image.format == EW_IMAGE_PTX ? ": PTX" : ": cubin")
          << '\n';
}

static void printVersion(std::ostream &out, const ew_module_info &info) {
  out << "format version " << info.version << '\n';
}

void printDescription(std::ostream &out, const ew_module_info &info) {
  printVersion(out, info);
  printCpu(out, info, "used here");
  printGpus(out, info);
  printFunctions(out, info);
}

void printDescription(std::ostream &out, const std::string &path) {
  struct Printer {
    std::ostream &out;
    bool isFirst = true, hasChosen = false;
  } printer{out};
  auto visit = [](void *user, const ew_module_info *info, int32_t isRunnable) {
    auto &[stream, isFirst, hasChosen] = *static_cast<Printer *>(user);
    if (std::exchange(isFirst, false))
      printVersion(stream, *info);
    printCpu(stream, *info,
             !isRunnable                      ? "cannot run here"
             : std::exchange(hasChosen, true) ? "a fallback"
                                              : "used here");
    if (!info->fallback) {
      printGpus(stream, *info);
      printFunctions(stream, *info);
    }
  };
  check(ew_module_inspect(path.c_str(), visit, &printer));
}

} // namespace edgewise::run
