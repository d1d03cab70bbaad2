#include "Placement.h"

#include "PyTorchMemory.h"

#include <unistd.h>

#include <charconv>
#include <optional>
#include <utility>

namespace edgewise::python {
namespace {

/// Guarded by the GIL.
int32_t numThreads = 0;

/// A matrix product runs Python code, which might call again or release the workspace. So a call
/// takes the context out of here, and puts it back when it ends.
thread_local std::optional<Context> idleContext;
thread_local std::exception_ptr thrownInCallback;

class ContextLease {
public:
  ContextLease() : context(idleContext ? std::move(*idleContext) : Context()) {
    idleContext.reset();
  }
  ContextLease(const ContextLease &) = delete;
  ContextLease &operator=(const ContextLease &) = delete;
  ~ContextLease() { idleContext = std::move(context); }

  Context context;
};

ew_status multiplyInFramework(void *framework, const DLTensor *a, const DLTensor *b, DLTensor *c) {
  return runCallback([&] { multiply(*a, *b, *c, *static_cast<Framework *>(framework)); });
}

/// Runs Python's signal handlers, so that Ctrl-C raises.
ew_status handleSignals(void *) {
  // They run on the main thread alone, so no other waits for the GIL. A fork can change which it
  // is.
  if (gettid() != getpid())
    return nullptr;
  return runCallback([] {
    if (PyErr_CheckSignals() != 0)
      throw nb::python_error();
  });
}

/// -1 for a bare "cuda".
int32_t parseGpuIndex(std::string_view name) {
  if (name == "cuda")
    return -1;
  constexpr std::string_view prefix = "cuda:";
  int32_t index = -1;
  const char *end = name.data() + name.size();
  if (!name.starts_with(prefix) ||
      std::from_chars(name.data() + prefix.size(), end, index).ptr != end || index < 0)
    throw Error(EW_INVALID_ARGUMENT,
                "the device must be 'cpu', 'cuda' or 'cuda:N', got '" + std::string(name) + "'");
  return index;
}

} // namespace

Placement Placement::named(nb::handle name, Framework preferred) {
  std::string text = nb::str(name).c_str();
  if (text == "cpu")
    return {cpuDevice, preferred == Framework::PyTorch ? preferred : Framework::NumPy};
  int32_t index = parseGpuIndex(text);
  gpuArchitecture(std::max(index, 0)); // Says why, if there is no driver or no such GPU.
  const PyTorch *torch = PyTorch::getIfImported();
  if (preferred != Framework::PyTorch || !torch ||
      !nb::cast<bool>(torch->cuda.attr("is_available")()))
    return {cudaDevice(std::max(index, 0)), Framework::DLPack};
  // Asking also makes PyTorch set up its allocator.
  auto current = nb::cast<int32_t>(torch->cuda.attr("current_device")());
  return {cudaDevice(index < 0 ? current : index), Framework::PyTorch};
}

std::string Placement::deviceName() const {
  return isGpu() ? "cuda:" + std::to_string(device.device_id) : "cpu";
}

void *Placement::stream() const {
  void *current = nullptr;
  if (isPyTorchGpu() && PyTorch::getIfImported()->exchange->current_work_stream(
                            kDLCUDA, device.device_id, &current) != 0)
    throw nb::python_error();
  return current;
}

std::string architectureFor(int32_t device) {
  int32_t capability = 0;
  check(ew_device_architecture(device, &capability));
  for (int32_t known : {100, 90, 80})
    if (capability >= known)
      return "sm_" + std::to_string(known);
  throw Error(
      EW_DEVICE_ERROR,
      "Edgewise needs a GPU of compute capability 8.0 or more, and cuda:" + std::to_string(device) +
          " has " + std::to_string(capability / 10) + "." + std::to_string(capability % 10));
}

void runInContext(const Placement &placement, const std::function<void(Context &)> &work) {
  ContextLease lease;
  Context &context = lease.context;
  Framework framework = placement.framework;
  ew_context_set_matmul(context.get(),
                        framework == Framework::DLPack ? nullptr : multiplyInFramework, &framework);
  ew_context_set_allocator(context.get(), nullptr, nullptr);
  ew_context_set_interrupt(context.get(), handleSignals, nullptr);
  context.setThreads(numThreads);
  if (placement.isGpu()) {
    context.setDevice(placement.device.device_id);
    context.setStream(placement.stream());
    setDeviceAllocator(context, framework);
  }
  thrownInCallback = nullptr;
  try {
    nb::gil_scoped_release withoutGil;
    work(context);
  } catch (const Error &) {
    if (thrownInCallback)
      std::rethrow_exception(std::exchange(thrownInCallback, nullptr));
    throw;
  }
}

ew_status runCallback(const std::function<void()> &work) {
  nb::gil_scoped_acquire withGil;
  try {
    work();
    return nullptr;
  } catch (const std::exception &) {
    thrownInCallback = std::current_exception();
    return ew_status_create(EW_INTERNAL, "a callback raised an exception");
  }
}

void setNumThreads(int32_t threads) {
  ContextLease().context.setThreads(threads); // The runtime knows which counts are valid.
  numThreads = threads;
}

int32_t chosenNumThreads() { return numThreads; }

int64_t workspaceBytes() { return idleContext ? idleContext->workspaceBytes() : 0; }

void releaseWorkspace() { idleContext.reset(); }

} // namespace edgewise::python
