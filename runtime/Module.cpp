#include "CpuFeatures.h"
#include "SharedLibrary.h"
#include "Status.h"
#include "Tensor.h"
#include "cuda/Program.h"

#include <algorithm>
#include <cstring>
#include <memory>

using namespace edgewise::runtime;

struct ew_module {
  /// The code for this CPU, in the current version's layout.
  ew_module_info info;
  void (*unload)(void *);
  void *owner;
  std::vector<std::shared_ptr<edgewise::cuda::Program>> programs;
};

static std::span<const ew_function_info> functionsOf(const ew_module_info &info) {
  return {info.functions, size_t(info.num_functions)};
}

static bool isList(const auto *items, int64_t count) { return count == 0 || (count > 0 && items); }

static bool isTensorType(const ew_type_info &type) {
  int64_t bits = type.dtype_bits;
  if (type.kind != EW_KIND_TENSOR || (bits != 8 && bits != 16 && bits != 32 && bits != 64) ||
      !isList(type.shape, type.rank))
    return false;
  for (int64_t axis = 0; axis < type.rank; ++axis)
    if (type.shape[axis] < (axis == 0 ? EW_DYNAMIC : 0))
      return false;
  return true;
}

static bool isArgumentType(const ew_type_info &type) {
  if (type.kind == EW_KIND_UNUSED)
    return true;
  return type.kind == EW_KIND_GRAPH ? type.dtype_bits == 32 || type.dtype_bits == 64
                                    : isTensorType(type);
}

static bool isImage(const ew_device_image &image) {
  if (!image.data || image.bytes < 1)
    return false;
  return image.format == EW_IMAGE_PTX ? static_cast<const char *>(image.data)[image.bytes - 1] == 0
                                      : image.format == EW_IMAGE_CUBIN;
}

static bool isDeviceCode(const ew_device_code &code) {
  return isList(code.images, code.num_images) &&
         std::all_of(code.images, code.images + code.num_images, isImage);
}

static bool isWellFormed(const ew_function_info &function) {
  return function.name && function.entry && isList(function.arguments, function.num_arguments) &&
         isList(function.results, function.num_results) &&
         std::all_of(function.arguments, function.arguments + function.num_arguments,
                     isArgumentType) &&
         std::all_of(function.results, function.results + function.num_results, isTensorType) &&
         (!function.device_code || isDeviceCode(*function.device_code));
}

static bool areLabels(const ew_label *labels, int64_t count) {
  return isList(labels, count) && std::all_of(labels, labels + count, [](const ew_label &label) {
           return label.name && label.description;
         });
}

static bool fitsFunction(const ew_function_labels &labels, const ew_function_info &function) {
  return areLabels(labels.arguments, function.num_arguments) &&
         areLabels(labels.results, function.num_results) && labels.num_weights >= 0 &&
         labels.num_weights <= function.num_arguments &&
         std::all_of(function.arguments + function.num_arguments - labels.num_weights,
                     function.arguments + function.num_arguments, isTensorType) &&
         isList(labels.unread_weights, labels.num_unread_weights) &&
         std::all_of(labels.unread_weights, labels.unread_weights + labels.num_unread_weights,
                     [](const char *name) { return name; });
}

constexpr int64_t oldestVersion = 2;

/// Reads no more of `stored` than its version has.
static ew_module_info checkedInfo(const ew_module_info &stored, const std::string &subject) {
  if (stored.version < oldestVersion || stored.version > EW_MODULE_VERSION)
    fail(EW_BAD_MODULE, subject, " has format version ", stored.version,
         ", but this runtime reads versions ", oldestVersion, " to ", EW_MODULE_VERSION,
         stored.version < oldestVersion ? "; compile it again" : "; use a later runtime");
  ew_module_info info{};
  std::memcpy(&info, &stored, stored.version == 2 ? offsetof(ew_module_info, cpu) : sizeof(info));
  if (info.host_size > int64_t(sizeof(ew_host)))
    fail(EW_BAD_MODULE, subject, " needs a newer runtime: it expects a host table of ",
         info.host_size, " bytes, and this one has ", sizeof(ew_host));
  if (!isList(info.functions, info.num_functions) ||
      !std::ranges::all_of(functionsOf(info), isWellFormed) ||
      (info.labels &&
       !std::equal(info.labels, info.labels + info.num_functions, info.functions, fitsFunction)))
    fail(EW_BAD_MODULE, subject, " has a damaged table of functions");
  return info;
}

/// The code for each CPU, the most demanding first.
static std::vector<ew_module_info> variantsOf(const ew_module_info &stored,
                                              const std::string &subject) {
  constexpr size_t mostVariants = 64;
  std::vector variants{checkedInfo(stored, subject)};
  while (const ew_module_info *next = variants.back().fallback) {
    if (variants.size() == mostVariants)
      fail(EW_BAD_MODULE, subject, " has a damaged list of CPUs");
    variants.push_back(checkedInfo(*next, subject));
  }
  return variants;
}

static std::string missingFeatures(const ew_module_info &info) {
  // Version 2 lists tuning flags as well.
  return missingCpuFeatures(info.cpu_features ? info.cpu_features : "", info.version == 2);
}

static ew_module *makeModule(const ew_module_info &stored, const std::string &subject,
                             void (*unload)(void *), void *owner) {
  std::vector<ew_module_info> variants = variantsOf(stored, subject);
  auto runnable = std::ranges::find(variants, "", missingFeatures);
  if (runnable == variants.end())
    fail(EW_BAD_MODULE, subject,
         " needs CPU features that this machine lacks: ", missingFeatures(variants.back()));
  auto module = std::make_unique<ew_module>(ew_module{*runnable, unload, owner, {}});
  for (const ew_function_info &function : functionsOf(*runnable))
    if (function.device_code)
      module->programs.push_back(edgewise::cuda::Program::share(*function.device_code));
  return module.release();
}

static std::string inQuotes(const char *path) { return std::string("'") + path + "'"; }

static const ew_module_info &infoOf(const SharedLibrary &library, const char *path) {
  const auto *info = static_cast<const ew_module_info *>(library.find(EW_MODULE_SYMBOL));
  if (!info)
    fail(EW_BAD_MODULE, "'", path, "' is not an Edgewise module: it lacks " EW_MODULE_SYMBOL);
  return *info;
}

ew_status ew_module_load(const char *path, ew_module **out) {
  return toStatus([&] {
    requireNonNull(path, "path");
    requireNonNull(out, "out");
    auto library = std::make_unique<SharedLibrary>(path);
    auto unload = [](void *owner) { delete static_cast<SharedLibrary *>(owner); };
    *out = makeModule(infoOf(*library, path), inQuotes(path), unload, library.get());
    std::ignore = library.release();
  });
}

ew_status ew_module_inspect(const char *path,
                            void (*visit)(void *user, const ew_module_info *info,
                                          int32_t isRunnable),
                            void *user) {
  return toStatus([&] {
    requireNonNull(path, "path");
    requireNonNull(visit, "visit");
    SharedLibrary library(path);
    for (const ew_module_info &info : variantsOf(infoOf(library, path), inQuotes(path)))
      visit(user, &info, missingFeatures(info).empty());
  });
}

ew_status ew_module_wrap(const ew_module_info *info, void (*unload)(void *), void *owner,
                         ew_module **out) {
  return toStatus([&] {
    requireNonNull(info, "info");
    requireNonNull(out, "out");
    *out = makeModule(*info, "the module", unload, owner);
  });
}

const ew_module_info *ew_module_describe(const ew_module *module) {
  return module ? &module->info : nullptr;
}

static std::string listNames(std::span<const ew_function_info> functions) {
  std::string names;
  for (const ew_function_info &function : functions)
    names.append(names.empty() ? "'" : ", '").append(function.name).append("'");
  return names.empty() ? "none" : names;
}

ew_status ew_module_find(const ew_module *module, const char *name, const ew_function_info **out) {
  return toStatus([&] {
    requireNonNull(module, "module");
    requireNonNull(out, "out");
    auto functions = functionsOf(module->info);
    if (!name && functions.size() != 1)
      fail(EW_INVALID_ARGUMENT, "name a function, unless the module has exactly one; it has ",
           listNames(functions));
    auto found = std::ranges::find_if(functions, [&](const ew_function_info &function) {
      return !name || std::strcmp(function.name, name) == 0;
    });
    if (found == functions.end())
      fail(EW_NOT_FOUND, "the module has no function '", name, "'; it has ", listNames(functions));
    *out = &*found;
  });
}

void ew_module_release(ew_module *module) {
  if (!module)
    return;
  module->programs.clear();
  if (module->unload)
    module->unload(module->owner);
  delete module;
}
