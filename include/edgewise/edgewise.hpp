// Owning C++20 wrappers of the C API. Every failure throws `edgewise::Error`. Only a program that
// calls `Module::compile` needs the compiler's library; any other links the runtime alone.
#ifndef EDGEWISE_EDGEWISE_HPP
#define EDGEWISE_EDGEWISE_HPP

#include "edgewise/jit.h"
#include "edgewise/runtime.h"

#include <algorithm>
#include <cstddef>
#include <exception>
#include <filesystem>
#include <functional>
#include <initializer_list>
#include <memory>
#include <ranges>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace edgewise {

class Error : public std::runtime_error {
public:
  Error(ew_code code, const std::string &message) : std::runtime_error(message), errorCode(code) {}
  ew_code code() const { return errorCode; }

private:
  ew_code errorCode;
};

namespace detail {
template <auto release>
struct Releaser {
  template <typename Object>
  void operator()(Object *object) const {
    release(object);
  }
};
template <typename Object, auto release>
using Handle = std::unique_ptr<Object, Releaser<release>>;

inline void releaseTensor(DLManagedTensorVersioned *tensor) {
  if (tensor->deleter)
    tensor->deleter(tensor);
}

/// -1 for a negative length and for overflow.
inline int64_t countElements(std::span<const int64_t> shape) {
  if (std::ranges::any_of(shape, [](int64_t length) { return length < 0; }))
    return -1;
  if (std::ranges::find(shape, 0) != shape.end())
    return 0;
  int64_t count = 1;
  for (int64_t length : shape)
    if (__builtin_mul_overflow(count, length, &count))
      return -1;
  return count;
}
} // namespace detail

/// Releases a status of the C API, and throws unless it is success.
inline void check(ew_status status) {
  detail::Handle<ew_status_impl, ew_status_release> owner(status);
  if (status)
    throw Error(ew_status_code(status), ew_status_message(status));
}

template <typename Element>
  requires std::is_arithmetic_v<Element> && (sizeof(Element) <= 8)
constexpr DLDataType dtypeOf() {
  uint8_t code = std::is_same_v<Element, bool>       ? kDLBool
                 : std::is_floating_point_v<Element> ? kDLFloat
                 : std::is_signed_v<Element>         ? kDLInt
                                                     : kDLUInt;
  return {code, sizeof(Element) * 8, 1};
}

constexpr DLDevice cpuDevice{kDLCPU, 0};
constexpr DLDevice cudaDevice(int32_t index = 0) { return {kDLCUDA, index}; }

/// A GPU's architecture, as `CompileOptions::gpu` takes it.
inline std::string gpuArchitecture(int32_t device = 0) {
  int32_t capability = 0;
  check(ew_device_architecture(device, &capability));
  return "sm_" + std::to_string(capability);
}

/// A dense row-major `DLTensor` over elements that somebody else owns.
class TensorView {
public:
  TensorView(const void *data, DLDataType dtype, std::vector<int64_t> shape,
             DLDevice device = cpuDevice)
      : shape(std::move(shape)), tensor{const_cast<void *>(data),
                                        device,
                                        int32_t(this->shape.size()),
                                        dtype,
                                        this->shape.data(),
                                        nullptr,
                                        0} {}
  TensorView(const TensorView &other)
      : TensorView(other.tensor.data, other.tensor.dtype, other.shape, other.tensor.device) {}
  TensorView(TensorView &&) noexcept = default;
  TensorView &operator=(const TensorView &other) { return *this = TensorView(other); }
  TensorView &operator=(TensorView &&) noexcept = default;

  operator const DLTensor &() const { return tensor; }

private:
  std::vector<int64_t> shape;
  DLTensor tensor;
};

/// Views a span, vector or array as a tensor. Give `dtype` for f16 and bf16, held as 16-bit words.
template <std::ranges::contiguous_range Range>
TensorView view(const Range &elements, std::vector<int64_t> shape,
                DLDataType dtype = dtypeOf<std::ranges::range_value_t<Range>>()) {
  constexpr size_t elementBits = sizeof(std::ranges::range_value_t<Range>) * 8;
  if (dtype.bits != elementBits)
    throw Error(EW_WRONG_TYPE, "expected elements of " + std::to_string(dtype.bits) +
                                   " bits, got " + std::to_string(elementBits));
  int64_t count = detail::countElements(shape);
  if (count < 0)
    throw Error(EW_INVALID_ARGUMENT, "the shape has a negative length or too many elements");
  if (count != std::ranges::ssize(elements))
    throw Error(EW_INVALID_ARGUMENT, "the shape needs " + std::to_string(count) +
                                         " elements, got " +
                                         std::to_string(std::ranges::size(elements)));
  return {std::ranges::data(elements), dtype, std::move(shape)};
}

/// Views the elements as a vector.
template <std::ranges::contiguous_range Range>
TensorView view(const Range &elements) {
  return view(elements, {int64_t(std::ranges::size(elements))});
}

/// A result: a dense row-major tensor that owns its elements.
class Tensor {
public:
  explicit Tensor(DLManagedTensorVersioned *owned) : handle(owned) {}

  operator const DLTensor &() const { return handle->dl_tensor; }
  DLDataType dtype() const { return handle->dl_tensor.dtype; }
  DLDevice device() const { return handle->dl_tensor.device; }
  std::span<const int64_t> shape() const {
    return {handle->dl_tensor.shape, size_t(handle->dl_tensor.ndim)};
  }
  int64_t size() const { return detail::countElements(shape()); }

  /// Throws for a tensor on a GPU.
  std::span<std::byte> bytes() const {
    const DLTensor &tensor = handle->dl_tensor;
    if (tensor.device.device_type == kDLCUDA)
      throw Error(EW_INVALID_ARGUMENT, "the tensor is on a GPU; copy it to the CPU to read it");
    return {static_cast<std::byte *>(tensor.data) + tensor.byte_offset,
            size_t(size()) * (dtype().bits / 8)};
  }

  /// Throws unless `Element` is the tensor's dtype.
  template <typename Element>
  std::span<Element> values() const {
    constexpr DLDataType wanted = dtypeOf<std::remove_const_t<Element>>();
    if (dtype().code != wanted.code || dtype().bits != wanted.bits)
      throw Error(EW_WRONG_TYPE, "the tensor's elements are not of the requested type");
    return {reinterpret_cast<Element *>(bytes().data()), size_t(size())};
  }

  /// Hands the tensor to another DLPack user, who calls its deleter.
  DLManagedTensorVersioned *release() { return handle.release(); }

private:
  detail::Handle<DLManagedTensorVersioned, detail::releaseTensor> handle;
};

namespace detail {
template <typename Call>
std::vector<Tensor> takeResults(size_t count, Call call) {
  std::vector<DLManagedTensorVersioned *> made(count);
  std::vector<Tensor> results;
  results.reserve(count); // Nothing may throw once the results exist.
  check(call(made.data(), count));
  for (DLManagedTensorVersioned *result : made)
    results.emplace_back(result);
  return results;
}
} // namespace detail

/// An immutable graph, which any number of threads may use at once.
class Graph {
public:
  explicit Graph(ew_graph *owned) : handle(owned) {}
  /// Checks and copies two vectors of int32 or int64 ids, on their device.
  Graph(const DLTensor &sources, const DLTensor &destinations, int64_t numSources,
        int64_t numDestinations) {
    ew_graph *graph = nullptr;
    check(ew_graph_create(&sources, &destinations, numSources, numDestinations, &graph));
    handle.reset(graph);
  }

  DLDevice device() const { return ew_graph_device(get()); }
  int64_t numSources() const { return ew_graph_num_sources(get()); }
  int64_t numDestinations() const { return ew_graph_num_destinations(get()); }
  int64_t numEdges() const { return ew_graph_num_edges(get()); }

  /// Read-only views that last as long as the graph.
  struct Compressed {
    DLTensor offsets, neighbors, edgeIds;
  };
  /// Builds a format now, where a call would build it on first use.
  Compressed compress(ew_format format) const {
    Compressed arrays;
    check(ew_graph_compress(get(), format, &arrays.offsets, &arrays.neighbors, &arrays.edgeIds));
    return arrays;
  }

  const ew_graph *get() const { return handle.get(); }

private:
  detail::Handle<ew_graph, ew_graph_release> handle;
};

/// Refers to a graph or a tensor, which must outlive it.
struct Argument : ew_argument {
  Argument(const Graph &value) : ew_argument{nullptr, value.get()} {}
  Argument(const DLTensor &value) : ew_argument{&value, nullptr} {}
  Argument(const TensorView &value) : Argument(static_cast<const DLTensor &>(value)) {}
  Argument(const Tensor &value) : Argument(static_cast<const DLTensor &>(value)) {}
};

/// As `ew_gradient`.
struct GradientRequest {
  std::vector<int64_t> arguments, results;
};

struct CompileOptions {
  ew_lowering lowering = EW_LOWERING_FUSED;
  /// The file name in diagnostics.
  std::string sourceName = "<source>";
  /// An LLVM CPU name; empty for this machine's.
  std::string cpu = {};
  /// Gets each reordering and fusion decision.
  std::function<void(std::string_view remark)> onRemark = {};
  /// As in `ew_compile_options`.
  std::vector<GradientRequest> gradients = {};
  bool splitGradient = false;
  /// Empty for no cache.
  std::filesystem::path cacheFolder = {};
  /// An architecture such as "sm_90", or empty for the CPU; and the options of its schedule.
  std::string gpu = {}, gpuSchedule = {};
  /// Gets each error, warning and note.
  std::function<void(const ew_diagnostic &)> onDiagnostic = {};
  /// The options of the CPU's schedule.
  std::string cpuSchedule = {};
};

namespace detail {
/// Calls `compile`, which returns a status, with the C form of the options.
template <typename Compile>
void withOptions(const CompileOptions &options, Compile compile) {
  // An exception must not unwind through the compiler, so it waits here.
  struct Listener {
    const CompileOptions &options;
    std::exception_ptr thrown;
    void tell(const std::function<void()> &callback) {
      try {
        if (!thrown)
          callback();
      } catch (...) {
        thrown = std::current_exception();
      }
    }
  } listener{options, nullptr};
  ew_compile_options raw{};
  raw.size = sizeof(raw);
  raw.lowering = options.lowering;
  raw.source_name = options.sourceName.c_str();
  raw.cpu = options.cpu.empty() ? nullptr : options.cpu.c_str();
  raw.user = &listener;
  std::vector<ew_gradient> gradients;
  gradients.reserve(options.gradients.size());
  for (const auto &[arguments, results] : options.gradients)
    gradients.push_back({arguments.data(), arguments.size(), results.data(), results.size()});
  raw.gradients = gradients.data();
  raw.num_gradients = gradients.size();
  raw.split_gradient = options.splitGradient;
  raw.cache_folder = options.cacheFolder.empty() ? nullptr : options.cacheFolder.c_str();
  raw.gpu = options.gpu.empty() ? nullptr : options.gpu.c_str();
  raw.gpu_schedule = options.gpuSchedule.empty() ? nullptr : options.gpuSchedule.c_str();
  raw.cpu_schedule = options.cpuSchedule.empty() ? nullptr : options.cpuSchedule.c_str();
  if (options.onRemark)
    raw.on_remark = [](void *user, const char *remark) {
      Listener &self = *static_cast<Listener *>(user);
      self.tell([&] { self.options.onRemark(remark); });
    };
  if (options.onDiagnostic)
    raw.on_diagnostic = [](void *user, const ew_diagnostic *diagnostic) {
      Listener &self = *static_cast<Listener *>(user);
      self.tell([&] { self.options.onDiagnostic(*diagnostic); });
    };
  Handle<ew_status_impl, ew_status_release> status(compile(&raw));
  if (listener.thrown)
    std::rethrow_exception(listener.thrown);
  check(status.release());
}
} // namespace detail

/// Writes NAME.h, libNAME.so and libNAME.a into an existing folder.
inline void compileToFolder(std::string_view text, const std::filesystem::path &folder,
                            const std::string &name, const CompileOptions &options = {}) {
  detail::withOptions(options, [&](const ew_compile_options *raw) {
    return ew_compile_to_folder(text.data(), text.size(), raw, folder.c_str(), name.c_str());
  });
}

/// Compiled functions, which any number of threads may call, each with its own context.
class Module {
public:
  explicit Module(ew_module *owned) : handle(owned) {}

  /// Loads a shared library that edgewise-compile wrote. That runs its code: trust the file.
  static Module load(const std::filesystem::path &path) {
    ew_module *loaded = nullptr;
    check(ew_module_load(path.c_str(), &loaded));
    return Module(loaded);
  }

  /// Wraps code that is linked into the program.
  static Module wrap(const ew_module_info &info) {
    ew_module *wrapped = nullptr;
    check(ew_module_wrap(&info, nullptr, nullptr, &wrapped));
    return Module(wrapped);
  }

  static Module compile(std::string_view text, const CompileOptions &options = {}) {
    Module owner(nullptr);
    detail::withOptions(options, [&](const ew_compile_options *raw) {
      ew_module *compiled = nullptr;
      ew_status status = ew_compile(text.empty() ? "" : text.data(), text.size(), raw, &compiled);
      owner = Module(compiled);
      return status;
    });
    return owner;
  }

  /// Functions are valid as long as the module.
  std::span<const ew_function_info> functions() const {
    const ew_module_info *info = ew_module_describe(get());
    return info ? std::span(info->functions, info->num_functions)
                : std::span<const ew_function_info>();
  }
  const ew_function_info &function(const std::string &name) const { return find(name.c_str()); }
  /// The module's only function.
  const ew_function_info &function() const { return find(nullptr); }

  const ew_module *get() const { return handle.get(); }
  /// Gives up ownership.
  ew_module *release() { return handle.release(); }

private:
  const ew_function_info &find(const char *name) const {
    const ew_function_info *found = nullptr;
    check(ew_module_find(get(), name, &found));
    return *found;
  }

  detail::Handle<ew_module, ew_module_release> handle;
};

/// A workspace that calls reuse, and their settings. One thread uses it at a time.
class Context {
public:
  Context() {
    ew_context *context = nullptr;
    check(ew_context_create(&context));
    handle.reset(context);
  }

  /// 0, the default, follows OpenMP's thread count.
  void setThreads(int32_t threads) { check(ew_context_set_threads(get(), threads)); }
  /// -1, the default, follows a call's arguments.
  void setDevice(int32_t device) { check(ew_context_set_device(get(), device)); }
  void setStream(void *stream) { ew_context_set_stream(get(), stream); }
  /// Waits for the last call on a GPU.
  void synchronize() { check(ew_context_synchronize(get())); }
  int64_t workspaceBytes() const { return ew_context_workspace_bytes(get()); }

  /// As `Graph`'s constructor, on this context's stream.
  Graph makeGraph(const DLTensor &sources, const DLTensor &destinations, int64_t numSources,
                  int64_t numDestinations) {
    ew_graph *graph = nullptr;
    check(ew_graph_create_in(get(), &sources, &destinations, numSources, numDestinations, &graph));
    return Graph(graph);
  }

  /// Copies between devices, after the work that is on this context's stream, and waits.
  Graph copy(const Graph &graph, DLDevice device) {
    ew_graph *made = nullptr;
    check(ew_graph_copy(get(), graph.get(), device, &made));
    return Graph(made);
  }
  Tensor copy(const DLTensor &tensor, DLDevice device) {
    DLManagedTensorVersioned *made = nullptr;
    check(ew_tensor_copy(get(), &tensor, device, &made));
    return Tensor(made);
  }

  std::vector<Tensor> call(const ew_function_info &function,
                           std::span<const ew_argument> arguments) {
    return detail::takeResults(function.num_results, [&](auto *results, size_t count) {
      return ew_call(get(), &function, arguments.data(), arguments.size(), results, count);
    });
  }
  std::vector<Tensor> call(const ew_function_info &function,
                           std::initializer_list<Argument> arguments) {
    return call(function, std::vector<ew_argument>(arguments.begin(), arguments.end()));
  }

  /// Writes to the caller's results, which must be dense and overlap nothing else in the call.
  void callInto(const ew_function_info &function, std::span<const ew_argument> arguments,
                std::span<const DLTensor> results) {
    check(ew_call_into(get(), &function, arguments.data(), arguments.size(), results.data(),
                       results.size()));
  }
  void callInto(const ew_function_info &function, std::initializer_list<Argument> arguments,
                std::initializer_list<DLTensor> results) {
    callInto(function, std::vector<ew_argument>(arguments.begin(), arguments.end()),
             std::span(results));
  }

  ew_context *get() const { return handle.get(); }

private:
  detail::Handle<ew_context, ew_context_release> handle;
};

} // namespace edgewise

#endif
