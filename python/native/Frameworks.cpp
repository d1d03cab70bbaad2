#include "Frameworks.h"

#include "DeviceArray.h"

#include <nanobind/ndarray.h>

#include <optional>

using namespace nanobind::literals;

namespace edgewise::python {

static nb::handle keepAttribute(nb::handle owner, const char *name) {
  return nb::getattr(owner, name).release();
}

static const DLPackExchangeAPI *findExchangeApi(nb::handle tensorType) {
  const char *capsuleName = "dlpack_exchange_api";
  nb::object capsule = nb::getattr(tensorType, "__dlpack_c_exchange_api__", nb::none());
  if (!PyCapsule_IsValid(capsule.ptr(), capsuleName))
    return nullptr;
  auto *api = static_cast<DLPackExchangeAPI *>(PyCapsule_GetPointer(capsule.ptr(), capsuleName));
  bool isUsable =
      api->header.version.major == DLPACK_MAJOR_VERSION && api->dltensor_from_py_object_no_sync;
  return isUsable ? api : nullptr;
}

// These getters fill their statics by hand. An initialiser that calls Python may give up the GIL
// while it holds the static's own lock, and two threads would then wait for each other.
const NumPy &NumPy::get() {
  static std::optional<NumPy> loaded;
  if (!loaded) {
    nb::module_ numpy = nb::module_::import_("numpy");
    // Products also run on rows that no edge reads, so an overflow there is nothing to warn about.
    nb::object matmul = numpy.attr("errstate")("all"_a = "ignore")(numpy.attr("matmul"));
    loaded =
        NumPy{keepAttribute(numpy, "ndarray"), keepAttribute(numpy, "bool_"), matmul.release()};
  }
  return *loaded;
}

const PyTorch *PyTorch::getIfImported() {
  static std::optional<PyTorch> loaded;
  if (loaded)
    return &*loaded;
  nb::handle torch = PyDict_GetItemString(PyImport_GetModuleDict(), "torch");
  if (!torch || !nb::hasattr(torch, "Tensor"))
    return nullptr;
  loaded = PyTorch{torch.inc_ref(),
                   keepAttribute(torch, "cuda"),
                   keepAttribute(torch, "Tensor"),
                   keepAttribute(torch, "mm"),
                   keepAttribute(torch, "empty"),
                   keepAttribute(torch, "is_grad_enabled"),
                   PyUnicode_InternFromString("is_neg"),
                   PyUnicode_InternFromString("requires_grad"),
                   findExchangeApi(torch.attr("Tensor"))};
  return &*loaded;
}

std::string dtypeName(DLDataType dtype) {
  if (dtype.code == kDLBool)
    return "bool";
  const char *kind = dtype.code == kDLBfloat  ? "bfloat"
                     : dtype.code == kDLFloat ? "float"
                     : dtype.code == kDLUInt  ? "uint"
                                              : "int";
  return kind + std::to_string(dtype.bits);
}

/// With a null `owner`, the array only borrows the elements.
static nb::object toNumPy(const DLTensor &tensor, nb::handle owner) {
  nb::ndarray<nb::numpy> array(tensor.data, tensor.ndim, reinterpret_cast<size_t *>(tensor.shape),
                               owner, tensor.strides, {tensor.dtype.code, tensor.dtype.bits, 1});
  return array.cast(nb::rv_policy::reference);
}

static nb::object toPyTorch(DLManagedTensorVersioned *owned) {
  void *object = nullptr;
  if (PyTorch::getIfImported()->exchange->managed_tensor_to_py_object_no_sync(owned, &object) != 0)
    throw nb::python_error();
  return nb::steal(static_cast<PyObject *>(object));
}

nb::object ownerOf(Tensor tensor) {
  return nb::capsule(tensor.release(), [](void *pointer) noexcept {
    detail::releaseTensor(static_cast<DLManagedTensorVersioned *>(pointer));
  });
}

nb::object toPython(Tensor tensor, Framework framework) {
  if (framework == Framework::PyTorch)
    return toPyTorch(tensor.release());
  if (framework == Framework::DLPack)
    return nb::cast(DeviceArray{std::move(tensor)});
  DLTensor view = tensor;
  return toNumPy(view, ownerOf(std::move(tensor)));
}

static nb::object borrowInPyTorch(const DLTensor &matrix) {
  auto *borrowed =
      new DLManagedTensorVersioned{.version = {DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION},
                                   .manager_ctx = nullptr,
                                   .deleter = [](DLManagedTensorVersioned *self) { delete self; },
                                   .flags = 0,
                                   .dl_tensor = matrix};
  return toPyTorch(borrowed);
}

void multiply(const DLTensor &a, const DLTensor &b, const DLTensor &c, Framework framework) {
  if (framework == Framework::PyTorch)
    PyTorch::getIfImported()->mm(borrowInPyTorch(a), borrowInPyTorch(b),
                                 "out"_a = borrowInPyTorch(c));
  else
    NumPy::get().matmul(toNumPy(a, {}), toNumPy(b, {}), toNumPy(c, {}));
}

} // namespace edgewise::python
