#include "Call.h"

#include "Input.h"

#include <utility>

namespace edgewise::python {
namespace {

/// Guarded by the GIL.
int32_t numThreads = 0;

/// A matrix product runs Python code, which might call again or release the workspace. So a call
/// takes the context out of here, and puts it back when it ends.
thread_local std::optional<Context> idleContext;

class ContextLease {
public:
  ContextLease() : context(idleContext ? std::move(*idleContext) : Context()) {
    idleContext.reset();
  }
  ContextLease(const ContextLease &) = delete;
  ContextLease &operator=(const ContextLease &) = delete;
  ~ContextLease() { idleContext = std::move(context); }

  Context context;
};

/// The matrix product of one call. It keeps a Python exception for the caller to raise.
struct Multiplier {
  static ew_status run(void *user, const DLTensor *a, const DLTensor *b, DLTensor *c) {
    Multiplier &self = *static_cast<Multiplier *>(user);
    nb::gil_scoped_acquire withGil;
    try {
      multiply(*a, *b, *c, self.framework);
      return nullptr;
    } catch (const std::exception &) {
      self.thrown = std::current_exception();
      return ew_status_create(EW_INTERNAL, "the matrix product raised an exception");
    }
  }

  Framework framework;
  std::exception_ptr thrown = nullptr;
};

class Arguments {
public:
  Arguments(const ew_function_info &function, const nb::args &values) : inputs(values.size()) {
    if (values.size() != size_t(function.num_arguments))
      throw Error(EW_INVALID_ARGUMENT, "the number of arguments of '" + std::string(function.name) +
                                           "': expected " + std::to_string(function.num_arguments) +
                                           ", got " + std::to_string(values.size()));
    bound.reserve(values.size());
    for (size_t index = 0; index < values.size(); ++index) {
      try {
        bound.push_back(bind(values[index], function.arguments[index], inputs[index]));
      } catch (const Error &error) {
        throw Error(error.code(), "argument " + std::to_string(index) + ": " + error.what());
      }
    }
  }

  std::span<const ew_argument> get() const { return bound; }
  Framework framework() const { return ofArrays.value_or(ofGraphs); }

private:
  ew_argument bind(nb::handle value, const ew_type_info &type, Input &input) {
    if (type.kind == EW_KIND_UNUSED)
      return {};
    if (nb::isinstance<PythonGraph>(value)) {
      const auto &graph = nb::cast<const PythonGraph &>(value);
      if (graph.framework == Framework::PyTorch)
        ofGraphs = Framework::PyTorch;
      return Argument(graph.graph);
    }
    if (type.kind == EW_KIND_GRAPH)
      throw Error(EW_WRONG_TYPE,
                  std::string("expected a graph, got ") + nb::inst_name(value).c_str());
    if (std::optional<Framework> found = input.bindArray(value)) {
      if (ofArrays != Framework::PyTorch)
        ofArrays = found;
    } else if (type.rank == 0) {
      input.bindScalar(value, {uint8_t(type.dtype_code), uint8_t(type.dtype_bits), 1});
    } else {
      failWithNonArray(value);
    }
    return Argument(input.tensor());
  }

  std::vector<Input> inputs;
  std::vector<ew_argument> bound;
  std::optional<Framework> ofArrays;
  Framework ofGraphs = Framework::NumPy;
};

void requireNumPyResults(const ew_function_info &function) {
  for (int64_t index = 0; index < function.num_results; ++index)
    if (function.results[index].dtype_code == kDLBfloat)
      throw Error(EW_WRONG_TYPE, "result " + std::to_string(index) +
                                     " is bfloat16, which NumPy lacks; pass PyTorch tensors");
}

std::vector<Tensor> callWithoutGil(const ew_function_info &function, const Arguments &arguments) {
  ContextLease lease;
  Multiplier multiplier{arguments.framework()};
  lease.context.setThreads(numThreads);
  ew_context_set_matmul(lease.context.get(), Multiplier::run, &multiplier);
  try {
    nb::gil_scoped_release withoutGil;
    return lease.context.call(function, arguments.get());
  } catch (const Error &) {
    if (multiplier.thrown)
      std::rethrow_exception(multiplier.thrown);
    throw;
  }
}

Framework bindIds(Input &input, nb::handle ids, const char *name) {
  try {
    if (std::optional<Framework> framework = input.bindArray(ids))
      return *framework;
    failWithNonArray(ids);
  } catch (const Error &error) {
    throw Error(error.code(), std::string(name) + ": " + error.what());
  }
}

} // namespace

PythonGraph makeGraph(nb::handle sources, nb::handle destinations, int64_t numSources,
                      std::optional<int64_t> numDestinations) {
  Input sourceIds, destinationIds;
  Framework framework = bindIds(sourceIds, sources, "sources");
  if (bindIds(destinationIds, destinations, "destinations") == Framework::PyTorch)
    framework = Framework::PyTorch;
  nb::gil_scoped_release withoutGil;
  return {Graph(sourceIds.tensor(), destinationIds.tensor(), numSources,
                numDestinations.value_or(numSources)),
          framework};
}

nb::object call(const ew_function_info &function, const nb::args &values) {
  Arguments arguments(function, values);
  Framework framework = arguments.framework();
  if (framework == Framework::NumPy)
    requireNumPyResults(function);
  std::vector<Tensor> results = callWithoutGil(function, arguments);
  if (results.empty())
    return nb::none();
  if (results.size() == 1)
    return toPython(std::move(results.front()), framework);
  nb::list converted;
  for (Tensor &result : results)
    converted.append(toPython(std::move(result), framework));
  return nb::tuple(converted);
}

void setNumThreads(int32_t threads) {
  ContextLease().context.setThreads(threads); // The runtime knows which counts are valid.
  numThreads = threads;
}

int64_t workspaceBytes() { return idleContext ? idleContext->workspaceBytes() : 0; }

void releaseWorkspace() { idleContext.reset(); }

} // namespace edgewise::python
