#include "Input.h"

#include "Scalar.h"

#include <nanobind/stl/pair.h>

#include <bit>

using namespace nanobind::literals;

namespace edgewise::python {

static_assert(std::endian::native == std::endian::little);
static_assert(std::is_same_v<Py_ssize_t, int64_t>);

/// Reads a format of Python's `struct` module.
static std::optional<uint8_t> dtypeCodeOf(std::string_view format) {
  if (format.find_first_of("@=<^") == 0)
    format.remove_prefix(1);
  auto isOneOf = [&](const char *letters) {
    return format.size() == 1 && format.find_first_of(letters) == 0;
  };
  if (isOneOf("efd"))
    return kDLFloat;
  if (isOneOf("bhilq"))
    return kDLInt;
  if (isOneOf("BHILQ"))
    return kDLUInt;
  if (isOneOf("?"))
    return kDLBool;
  return std::nullopt;
}

void Input::bindNumPy(nb::handle array) {
  bool hasBuffer = PyObject_GetBuffer(array.ptr(), &buffer, PyBUF_RECORDS_RO) == 0;
  std::optional<uint8_t> code = hasBuffer ? dtypeCodeOf(buffer.format) : std::nullopt;
  if (!code) {
    PyErr_Clear();
    nb::str message("expected booleans, integers or floats in native byte order, got dtype {}");
    throw Error(EW_WRONG_TYPE, message.format(array.attr("dtype")).c_str());
  }
  view = {buffer.buf,
          {kDLCPU, 0},
          buffer.ndim,
          {*code, uint8_t(buffer.itemsize * 8), 1},
          buffer.shape,
          nullptr,
          0};
  if (PyBuffer_IsContiguous(&buffer, 'C'))
    return;
  strides.assign(buffer.strides, buffer.strides + buffer.ndim);
  // DLPack counts strides in elements, which cannot describe a field of a packed record.
  if (std::ranges::any_of(strides, [&](int64_t bytes) { return bytes % buffer.itemsize != 0; })) {
    PyBuffer_Release(&buffer);
    return bindNumPy(array.attr("copy")());
  }
  for (int64_t &stride : strides)
    stride /= buffer.itemsize;
  view.strides = strides.data();
}

static bool isTrue(const nb::object &value) { return value.ptr() == Py_True; }

void Input::bindPyTorch(const PyTorch &torch, nb::handle value) {
  if (!torch.exchange)
    throw Error(EW_WRONG_TYPE, "this PyTorch lacks DLPack's C exchange API; upgrade it");
  if (isTrue(value.attr(torch.requiresGradName)) && isTrue(torch.isGradEnabled()))
    throw Error(EW_INVALID_ARGUMENT,
                "the tensor requires grad, and this call would record no gradients; use "
                "edgewise.program.Program, call under torch.no_grad(), or pass tensor.detach()");
  // A lazily negated tensor's memory holds the values from before the negation.
  owner = isTrue(value.attr(torch.isNegName)()) ? value.attr("resolve_neg")() : nb::borrow(value);
  if (torch.exchange->dltensor_from_py_object_no_sync(owner.ptr(), &view) == 0)
    return;
  nb::python_error cause;
  std::string reason = nb::str(cause.value()).c_str();
  throw Error(EW_WRONG_TYPE,
              "expected a strided CPU or CUDA tensor: " + reason.substr(0, reason.find('\n')));
}

std::optional<Placement> Input::bindArray(nb::handle value) {
  if (isInstance(value, NumPy::get().arrayType)) {
    bindNumPy(value);
    return Placement{view.device, Framework::NumPy};
  }
  if (const PyTorch *torch = PyTorch::getIfImported();
      torch && isInstance(value, torch->tensorType)) {
    bindPyTorch(*torch, value);
    return Placement{view.device, Framework::PyTorch};
  }
  if (PyFloat_Check(value.ptr()) || PyLong_Check(value.ptr()) ||
      !nb::hasattr(value, "__dlpack_device__"))
    return std::nullopt;
  auto [type, index] = nb::cast<std::pair<int32_t, int32_t>>(value.attr("__dlpack_device__")());
  if (type != kDLCUDA)
    return std::nullopt;
  unprepared = nb::borrow(value);
  return Placement{cudaDevice(index), Framework::DLPack};
}

Placement Input::requireArray(nb::handle value, const char *name) {
  try {
    if (std::optional<Placement> found = bindArray(value))
      return *found;
    failWithNonArray(value);
  } catch (const Error &error) {
    throw Error(error.code(), std::string(name) + ": " + error.what());
  }
}

void Input::prepareFor(const Placement &placement) {
  if (!unprepared.is_valid())
    return;
  int64_t stream = std::max(reinterpret_cast<int64_t>(placement.stream()), dlpackDefaultStream);
  nb::object capsule = unprepared.attr("__dlpack__")("stream"_a = stream);
  if (!nb::try_cast(capsule, imported))
    throw Error(EW_WRONG_TYPE, std::string("the __dlpack__ of ") +
                                   nb::inst_name(unprepared).c_str() + " gave no DLPack capsule");
  nb::dlpack::dtype dtype = imported.dtype();
  view = {const_cast<void *>(imported.data()),
          {DLDeviceType(imported.device_type()), imported.device_id()},
          int32_t(imported.ndim()),
          {dtype.code, dtype.bits, dtype.lanes},
          const_cast<int64_t *>(imported.shape_ptr()),
          const_cast<int64_t *>(imported.stride_ptr()),
          0};
}

void Input::bindScalar(nb::handle value, DLDataType dtype) {
  scalar = encodeScalar(value, dtype);
  view = {&scalar, {kDLCPU, 0}, 0, dtype, nullptr, nullptr, 0};
}

void failWithNonArray(nb::handle value) {
  throw Error(
      EW_WRONG_TYPE,
      std::string("expected a NumPy array, a PyTorch tensor or a DLPack array on a GPU, got ") +
          nb::inst_name(value).c_str());
}

} // namespace edgewise::python
