#include "PyTorchMemory.h"

#include "Placement.h"

#include <mutex>
#include <unordered_map>

using namespace nanobind::literals;

namespace edgewise::python {
namespace {

nb::object emptyTensor(int32_t device, DLDataType dtype, std::span<const int64_t> shape) {
  const PyTorch &torch = *PyTorch::getIfImported();
  nb::list lengths;
  for (int64_t length : shape)
    lengths.append(length);
  return torch.empty(lengths, "dtype"_a = torch.module.attr(dtypeName(dtype).c_str()),
                     "device"_a = device);
}

/// The tensors whose memory the runtime holds, by address.
class Loans {
public:
  /// Never destroyed, since a graph may be released while the process ends.
  static Loans &get() {
    static auto *loans = new Loans;
    return *loans;
  }

  void *lend(Tensor tensor) {
    void *data = static_cast<const DLTensor &>(tensor).data;
    std::scoped_lock lock(mutex);
    tensors.emplace(data, std::move(tensor));
    return data;
  }

  /// The caller frees it, outside the lock: that may wait for the GIL.
  auto takeBack(void *data) {
    std::scoped_lock lock(mutex);
    return tensors.extract(data);
  }

  const DLPackExchangeAPI &exchange = *PyTorch::getIfImported()->exchange;

private:
  std::mutex mutex;
  std::unordered_map<void *, Tensor> tensors;
};

/// PyTorch allocates for its current stream, which is the one that the context was given.
ew_status allocateBytes(void *user, int32_t device, void *, int64_t bytes, void **out) {
  Loans &loans = *static_cast<Loans *>(user);
  DLTensor wanted{nullptr, cudaDevice(device), 1, dtypeOf<int8_t>(), &bytes, nullptr, 0};
  DLManagedTensorVersioned *made = nullptr;
  auto ignoreError = [](void *, const char *, const char *) {};
  // This needs no GIL, but loses an error's type. So after an error, Python is asked as well.
  if (loans.exchange.managed_tensor_allocator(&wanted, &made, nullptr, ignoreError) != 0)
    if (ew_status failure = runCallback([&] {
          nb::object tensor = emptyTensor(device, wanted.dtype, {&bytes, 1});
          if (loans.exchange.managed_tensor_from_py_object_no_sync(tensor.ptr(), &made) != 0)
            throw nb::python_error();
        }))
      return failure;
  *out = loans.lend(Tensor(made));
  return nullptr;
}

void freeBytes(void *user, int32_t, void *, void *data) {
  static_cast<Loans *>(user)->takeBack(data);
}

} // namespace

void setDeviceAllocator(Context &context, Framework framework) {
  check(
      framework == Framework::PyTorch
          ? ew_context_set_device_allocator(context.get(), allocateBytes, freeBytes, &Loans::get())
          : ew_context_set_device_allocator(context.get(), nullptr, nullptr, nullptr));
}

ew_status PyTorchResults::allocate(void *user, DLDataType dtype, int32_t rank, const int64_t *shape,
                                   DLManagedTensorVersioned **out) {
  PyTorchResults &self = *static_cast<PyTorchResults *>(user);
  return runCallback([&] {
    Result &result = self.made.emplace_back();
    result.tensor = emptyTensor(self.device, dtype, {shape, size_t(rank)});
    result.view.version = {DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION};
    result.view.manager_ctx = result.tensor.ptr();
    result.view.deleter = [](DLManagedTensorVersioned *) {};
    if (PyTorch::getIfImported()->exchange->dltensor_from_py_object_no_sync(
            result.tensor.ptr(), &result.view.dl_tensor) != 0)
      throw nb::python_error();
    *out = &result.view;
  });
}

nb::object PyTorchResults::tensorOf(Tensor result) {
  return nb::borrow(static_cast<PyObject *>(result.release()->manager_ctx));
}

} // namespace edgewise::python
