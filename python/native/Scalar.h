#ifndef EDGEWISE_PYTHON_SCALAR_H
#define EDGEWISE_PYTHON_SCALAR_H

#include "Frameworks.h"

namespace edgewise::python {

/// A Python or NumPy number as one element of `dtype`, in the low bits. Floats are rounded to the
/// nearest. Throws an `Error` for a float in an integer's place and for an integer out of range.
uint64_t encodeScalar(nb::handle value, DLDataType dtype);

} // namespace edgewise::python

#endif
