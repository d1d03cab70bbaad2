// The functions of sampling.h, for `edgewise.sampling`.
#ifndef EDGEWISE_PYTHON_SAMPLING_H
#define EDGEWISE_PYTHON_SAMPLING_H

#include <nanobind/nanobind.h>

namespace edgewise::python {

void defineSampling(nanobind::module_ &scope);

} // namespace edgewise::python

#endif
