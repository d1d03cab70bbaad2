#ifndef EDGEWISE_PYTHON_INPUT_H
#define EDGEWISE_PYTHON_INPUT_H

#include "Placement.h"

#include <nanobind/ndarray.h>

#include <optional>

namespace edgewise::python {

/// A Python value seen as a `DLTensor`, which stays valid without the GIL. Destroying it needs the
/// GIL. Its errors do not say which value is meant, so the caller adds that.
class Input {
public:
  Input() = default;
  Input(const Input &) = delete;
  Input &operator=(const Input &) = delete;
  ~Input() { PyBuffer_Release(&buffer); }

  /// Returns nothing, and binds nothing, unless the value is a NumPy array, a PyTorch tensor or
  /// another library's array on a GPU. The last has no `tensor` until `prepareFor`.
  std::optional<Placement> bindArray(nb::handle value);
  /// The same, but anything else is an error, and errors start with `name`.
  Placement requireArray(nb::handle value, const char *name);
  /// Has another library order its work on the array before that of the placement's stream.
  void prepareFor(const Placement &placement);
  void bindScalar(nb::handle value, DLDataType dtype);

  const DLTensor &tensor() const { return view; }

private:
  void bindNumPy(nb::handle array);
  void bindPyTorch(const PyTorch &torch, nb::handle value);

  DLTensor view;
  nb::object owner, unprepared;
  nb::ndarray<nb::ro> imported;
  Py_buffer buffer{};
  std::vector<int64_t> strides;
  uint64_t scalar = 0;
};

[[noreturn]] void failWithNonArray(nb::handle value);

} // namespace edgewise::python

#endif
