// Calls from Python, each on its thread's own context.
#ifndef EDGEWISE_PYTHON_CALL_H
#define EDGEWISE_PYTHON_CALL_H

#include "Placement.h"
#include "edgewise/model.hpp"

#include <optional>

namespace edgewise::python {

struct PythonGraph {
  PythonGraph(Graph owned, Framework framework)
      : graph(std::make_shared<Graph>(std::move(owned))), framework(framework) {}

  /// Shared with the arrays that view it.
  std::shared_ptr<const Graph> graph;
  /// Where its ids came from, which is where the results of a call without arrays go.
  Framework framework;

  Placement placement() const { return {graph->device(), framework}; }
};

PythonGraph makeGraph(nb::handle sources, nb::handle destinations, int64_t numSources,
                      std::optional<int64_t> numDestinations);
/// A graph of int32 ids from int64 ones on the CPU. An id that is out of range stays so.
PythonGraph makeNarrowGraph(nb::handle sources, nb::handle destinations, int64_t numSources,
                            int64_t numDestinations);
PythonGraph copyGraph(const PythonGraph &graph, const Placement &target);

/// Returns None, the one result, or a tuple of several.
nb::object call(const ew_function_info &function, const nb::args &values);
nb::object call(const Model &model, const nb::args &values);

} // namespace edgewise::python

#endif
