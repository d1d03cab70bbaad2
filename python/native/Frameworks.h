// What the binding needs from NumPy and PyTorch. Everything here needs the GIL.
#ifndef EDGEWISE_PYTHON_FRAMEWORKS_H
#define EDGEWISE_PYTHON_FRAMEWORKS_H

#include "edgewise/edgewise.hpp"

#include <nanobind/nanobind.h>

namespace edgewise::python {

namespace nb = nanobind;

/// DLPack stands for all other arrays on a GPU, whose products and memory are the runtime's own.
enum class Framework { NumPy, PyTorch, DLPack };

/// What `__dlpack__` calls CUDA's legacy default stream. Larger numbers are other streams.
constexpr int64_t dlpackDefaultStream = 1;

/// The handles in these two are never released, because they would outlive the interpreter.
struct NumPy {
  nb::handle arrayType, boolType, matmul;
  static const NumPy &get();
};

struct PyTorch {
  nb::handle module, cuda, tensorType, mm, empty, isGradEnabled;
  /// Interned, so that looking them up makes no string.
  nb::handle isNegName, requiresGradName;
  /// Null in a release that is too old.
  const DLPackExchangeAPI *exchange;
  /// Null until the program has imported PyTorch.
  static const PyTorch *getIfImported();
};

inline bool isInstance(nb::handle value, nb::handle type) {
  return PyObject_TypeCheck(value.ptr(), reinterpret_cast<PyTypeObject *>(type.ptr()));
}

/// PyTorch's name, such as "bfloat16".
std::string dtypeName(DLDataType dtype);

/// An object that only keeps the tensor alive.
nb::object ownerOf(Tensor tensor);

/// An array or tensor that takes over the elements.
nb::object toPython(Tensor tensor, Framework framework);

/// c = a b, by the framework's own matrix product. With `out=`, PyTorch's ignores autocast.
void multiply(const DLTensor &a, const DLTensor &b, const DLTensor &c, Framework framework);

} // namespace edgewise::python

#endif
