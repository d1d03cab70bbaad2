#ifndef EDGEWISE_PYTHON_STORE_H
#define EDGEWISE_PYTHON_STORE_H

#include "Frameworks.h"

namespace edgewise::python {

/// The key-value store and its optimisers, on PyTorch's tensors.
void defineStore(nb::module_ &scope);

} // namespace edgewise::python

#endif
