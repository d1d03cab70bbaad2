#include "Call.h"

#include "Input.h"
#include "Results.h"

#include <utility>

namespace edgewise::python {
namespace {

class Arguments {
public:
  Arguments(const ew_function_info &function, const nb::args &values)
      : inputs(values.size()), vote(function.device_code != nullptr) {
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
    chosen = vote.outcome();
    for (Input &input : inputs)
      input.prepareFor(chosen);
  }

  std::span<const ew_argument> get() const { return bound; }
  const Placement &placement() const { return chosen; }

private:
  ew_argument bind(nb::handle value, const ew_type_info &type, Input &input) {
    if (type.kind == EW_KIND_UNUSED)
      return {};
    if (nb::isinstance<PythonGraph>(value)) {
      const auto &graph = nb::cast<const PythonGraph &>(value);
      vote.addGraph(graph.placement());
      return Argument(*graph.graph);
    }
    if (type.kind == EW_KIND_GRAPH)
      throw Error(EW_WRONG_TYPE,
                  std::string("expected a graph, got ") + nb::inst_name(value).c_str());
    if (std::optional<Placement> found = input.bindArray(value)) {
      vote.addArray(*found);
    } else if (type.rank == 0) {
      input.bindScalar(value, {uint8_t(type.dtype_code), uint8_t(type.dtype_bits), 1});
    } else {
      failWithNonArray(value);
    }
    return Argument(input.tensor());
  }

  std::vector<Input> inputs;
  std::vector<ew_argument> bound;
  Vote vote;
  Placement chosen{cpuDevice, Framework::NumPy};
};

void requireNumPyResults(const ew_function_info &function) {
  constexpr int64_t numPyMaxRank = 64;
  for (int64_t index = 0; index < function.num_results; ++index) {
    if (int64_t rank = function.results[index].rank; rank > numPyMaxRank)
      throw Error(EW_INVALID_ARGUMENT, "result " + std::to_string(index) + " has rank " +
                                           std::to_string(rank) + ", and NumPy's limit is " +
                                           std::to_string(numPyMaxRank) + "; pass PyTorch tensors");
    if (function.results[index].dtype_code == kDLBfloat)
      throw Error(EW_WRONG_TYPE, "result " + std::to_string(index) +
                                     " is bfloat16, which NumPy lacks; pass PyTorch tensors");
  }
}

} // namespace

PythonGraph makeGraph(nb::handle sources, nb::handle destinations, int64_t numSources,
                      std::optional<int64_t> numDestinations) {
  Input sourceIds, destinationIds;
  Placement first = sourceIds.requireArray(sources, "sources");
  Vote vote(first.isGpu());
  vote.addArray(first);
  vote.addArray(destinationIds.requireArray(destinations, "destinations"));
  Placement placement = vote.outcome();
  sourceIds.prepareFor(placement);
  destinationIds.prepareFor(placement);
  std::optional<Graph> graph;
  runInContext(placement, [&](Context &context) {
    graph = context.makeGraph(sourceIds.tensor(), destinationIds.tensor(), numSources,
                              numDestinations.value_or(numSources));
  });
  return {std::move(*graph), placement.framework};
}

PythonGraph makeNarrowGraph(nb::handle sources, nb::handle destinations, int64_t numSources,
                            int64_t numDestinations) {
  std::array<std::vector<int32_t>, 2> ends;
  std::array<int64_t, 2> lengths{};
  std::array<DLTensor, 2> narrow;
  for (int end : {0, 1}) {
    Input input;
    bool isOnGpu = input.requireArray(end ? destinations : sources, "ids").isGpu();
    const DLTensor &wide = input.tensor();
    if (isOnGpu || wide.ndim != 1 || wide.dtype.code != kDLInt || wide.dtype.bits != 64)
      throw Error(EW_WRONG_TYPE, "expected vectors of int64 on the CPU");
    const auto *ids =
        reinterpret_cast<const int64_t *>(static_cast<const char *>(wide.data) + wide.byte_offset);
    int64_t stride = wide.strides ? wide.strides[0] : 1;
    ends[end].resize(lengths[end] = wide.shape[0]);
    for (int64_t edge = 0; edge < lengths[end]; ++edge)
      ends[end][edge] = int32_t(std::clamp<int64_t>(ids[edge * stride], -1, INT32_MAX));
    narrow[end] = {ends[end].data(), cpuDevice, 1, {kDLInt, 32, 1}, &lengths[end], nullptr, 0};
  }
  std::optional<Graph> graph;
  runInContext({cpuDevice, Framework::PyTorch}, [&](Context &context) {
    graph = context.makeGraph(narrow[0], narrow[1], numSources, numDestinations);
  });
  return {std::move(*graph), Framework::PyTorch};
}

PythonGraph copyGraph(const PythonGraph &graph, const Placement &target) {
  Placement source = graph.placement();
  // A context has one stream, which belongs to one GPU.
  if (source.isGpu() && target.isGpu())
    return copyGraph(copyGraph(graph, {cpuDevice, Framework::NumPy}), target);
  std::optional<Graph> copy;
  runInContext(target.isGpu() ? target : source,
               [&](Context &context) { copy = context.copy(*graph.graph, target.device); });
  return {std::move(*copy), target.framework};
}

template <typename Run>
static nb::object callWith(const ew_function_info &function, const nb::args &values, Run run) {
  Arguments arguments(function, values);
  const Placement &placement = arguments.placement();
  if (placement.framework == Framework::NumPy)
    requireNumPyResults(function);
  Results made(placement);
  std::vector<Tensor> results;
  made.produce([&](Context &context) { results = run(context, arguments.get()); });

  if (results.empty())
    return nb::none();
  if (results.size() == 1)
    return made.toObject(std::move(results.front()));
  nb::list converted;
  for (Tensor &result : results)
    converted.append(made.toObject(std::move(result)));
  return nb::tuple(converted);
}

nb::object call(const ew_function_info &function, const nb::args &values) {
  return callWith(function, values, [&](Context &context, std::span<const ew_argument> arguments) {
    return context.call(function, arguments);
  });
}

nb::object call(const Model &model, const nb::args &values) {
  return callWith(model.signature(), values,
                  [&](Context &context, std::span<const ew_argument> inputs) {
                    return model.call(context, inputs);
                  });
}

} // namespace edgewise::python
