// Tests of the runtime's GPU side, with the emulator for a driver.
#ifndef EDGEWISE_TEST_RUNTIME_CUDA_GPUSUPPORT_H
#define EDGEWISE_TEST_RUNTIME_CUDA_GPUSUPPORT_H

#include "../Support.h"
#include "emulator.h"

#include <map>
#include <optional>

// What the tests, as the runtime's caller, ask of the driver.
extern "C" {
int cuInit(unsigned flags);
int cuDevicePrimaryCtxRetain(void **context, int device);
int cuCtxPushCurrent_v2(void *context); // NOLINT(readability-identifier-naming)
int cuCtxPopCurrent_v2(void **context); // NOLINT(readability-identifier-naming)
int cuCtxGetCurrent(void **context);
int cuStreamCreate(void **stream, unsigned flags);
int cuStreamDestroy_v2(void *stream);                     // NOLINT(readability-identifier-naming)
int cuStreamBeginCapture_v2(void *stream, unsigned mode); // NOLINT(readability-identifier-naming)
int cuStreamEndCapture(void *stream, void **graph);
int cuGraphInstantiateWithFlags(void **executable, void *graph, unsigned long long flags);
int cuGraphLaunch(void *executable, void *stream);
}

namespace edgewise::test {

constexpr DLDataType f32 = dtypeOf<float>(), f64 = dtypeOf<double>(), i64 = dtypeOf<int64_t>();

/// TestKernels.cu, as PTX for sm_80.
extern const ew_device_image testImage;
extern const ew_device_code testCode;

inline int64_t counter(const char *name) {
  int64_t value = ew_emulator_get(name);
  EXPECT_GE(value, 0) << name;
  return value;
}

template <typename Element>
std::span<Element> onDevice(const void *data, int64_t count) {
  void *view = ew_emulator_host_view(reinterpret_cast<uint64_t>(data), count * sizeof(Element));
  if (!view && count > 0)
    throw std::out_of_range("those elements are not in device memory");
  return {static_cast<Element *>(view), size_t(count)};
}

template <typename Element>
std::vector<Element> peek(const void *data, int64_t count) {
  std::span<Element> elements = onDevice<Element>(data, count);
  return {elements.begin(), elements.end()};
}

template <typename Element>
std::vector<Element> peek(const Tensor &tensor) {
  return peek<Element>(static_cast<const DLTensor &>(tensor).data, tensor.size());
}

inline void *dataOf(const DLTensor &tensor) { return tensor.data; }

/// A module whose one function, which does nothing, has this device code.
class DeviceModule {
public:
  explicit DeviceModule(const ew_device_code &code)
      : function{"nothing", [](ew_host *, const ew_buffer *) {}, 0, nullptr, 0, nullptr, &code} {}

  const ew_function_info function;

private:
  ew_module_info info{EW_MODULE_VERSION, sizeof(ew_host), "",      1,
                      &function,         nullptr,         nullptr, nullptr};
  Module wrapped = Module::wrap(info);
};

/// Makes a device's primary context current, as the CUDA runtime would.
class CurrentDevice {
public:
  explicit CurrentDevice(int device);
  CurrentDevice(const CurrentDevice &) = delete;
  CurrentDevice &operator=(const CurrentDevice &) = delete;
  ~CurrentDevice();

  void *context = nullptr;
};

void *makeStream(int device = 0);
/// Captures what `work` queues on the stream, and returns a function that replays it.
std::function<void()> capture(void *stream, const std::function<void()> &work);

/// Stands for a caching allocator: its memory is not the driver's.
class Pool {
public:
  explicit Pool(Context &context);
  Pool(const Pool &) = delete;
  Pool &operator=(const Pool &) = delete;
  ~Pool();

  /// The stream of each block that is in use.
  std::map<void *, void *> live;
  int64_t largestAllowed = INT64_MAX, misalignment = 0;

private:
  std::deque<std::vector<std::max_align_t>> blocks;
  std::vector<std::pair<void *, int64_t>> registered;
};

/// Two devices. Every test must leave no memory, module or current context behind.
class Gpu : public testing::Test {
protected:
  void SetUp() override;
  void TearDown() override;

  template <typename Element>
  Tensor upload(const std::vector<Element> &elements, int device = 0) {
    return context().copy(view(elements), cudaDevice(device));
  }
  template <typename Id>
  Graph upload(const Edges<Id> &edges, int device = 0) {
    return context().makeGraph(upload(edges.sources, device), upload(edges.destinations, device),
                               edges.numSources, edges.numDestinations);
  }

  Context &context() { return *heldContext; }
  static HandWritten function(HandWritten::Body body) {
    return std::move(HandWritten(std::move(body)).runsOnGpu(testCode));
  }
  /// Runs `body` as a call on the GPU, without arguments or results.
  void withGpuHost(const std::function<void(ew_host *)> &body) {
    context().call(function([&](ew_host *host, const ew_buffer *) { body(host); }), {});
  }
  /// (vector of f32) -> twice that, through the workspace.
  static HandWritten doubling();

  std::optional<Context> heldContext;
  std::optional<DeviceModule> testModule;
  std::mt19937 random{1}; // NOLINT(bugprone-random-generator-seed): tests must repeat.

private:
  int64_t modulesBefore = 0;
};

} // namespace edgewise::test

#endif
