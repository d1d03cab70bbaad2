// Calls from Python, each on its thread's own context.
#ifndef EDGEWISE_PYTHON_CALL_H
#define EDGEWISE_PYTHON_CALL_H

#include "Frameworks.h"

#include <optional>

namespace edgewise::python {

struct PythonGraph {
  Graph graph;
  /// Where its ids came from, which is where the results of a call without arrays go.
  Framework framework;
};

PythonGraph makeGraph(nb::handle sources, nb::handle destinations, int64_t numSources,
                      std::optional<int64_t> numDestinations);

/// Returns None, the one result, or a tuple of several.
nb::object call(const ew_function_info &function, const nb::args &values);

void setNumThreads(int32_t threads);
int64_t workspaceBytes();
void releaseWorkspace();

} // namespace edgewise::python

#endif
