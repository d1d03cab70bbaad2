// The runtime's sparse tensors, for the package `edgewise.sparse`.
#ifndef EDGEWISE_PYTHON_SPARSE_H
#define EDGEWISE_PYTHON_SPARSE_H

#include "Frameworks.h"

namespace edgewise::python {

void defineSparse(nb::module_ &scope);

} // namespace edgewise::python

#endif
