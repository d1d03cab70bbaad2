#ifndef EDGEWISE_PYTHON_DEPLOY_H
#define EDGEWISE_PYTHON_DEPLOY_H

#include <nanobind/nanobind.h>

namespace edgewise::python {

/// What `edgewise.export` and `edgewise.load` are built on.
void defineDeploy(nanobind::module_ &scope);

} // namespace edgewise::python

#endif
