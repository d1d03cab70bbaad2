// Descriptions of modules, and calls of their functions. The code is always the one below, which
// uses what it is given as generated code would.
#include "Arguments.h"
#include "edgewise/model.h"

#include <cstring>

namespace edgewise::fuzz {
namespace {

Arguments *running;
const ew_function_info *runningFunction;

int64_t bytesOf(const ew_type_info &type, int64_t rows) {
  uint64_t bytes = type.dtype_bits / 8;
  for (int64_t axis = 0; axis < type.rank; ++axis)
    bytes *= type.shape[axis] == EW_DYNAMIC ? rows : type.shape[axis];
  return int64_t(bytes);
}

/// Ids come from a caller's tensors, so the host must check them.
void useGraph(Arguments &in, ew_host *host, const ew_graph *graph, int64_t bits) {
  for (int step = 0; graph && step < 3; ++step) {
    int64_t count = in.below(6);
    auto ids = [&]() -> const void * {
      Shape wide(count + 1);
      for (int64_t &id : wide)
        id = in.usually(in.below(3));
      if (bits == 64)
        return in.keep(wide);
      return in.keep(std::vector<int32_t>(wide.begin(), wide.end()));
    };
    int64_t how = in.below(EW_DERIVE_NUMBERED_PAIRS + 4) - 3;
    graph = how == -3   ? host->graph_from_coo(host, bits, ids(), ids(), count, in.usually(3),
                                               in.usually(3))
            : how == -2 ? host->graph_with_origins(host, in.flip() ? graph : nullptr, bits, ids(),
                                                   count, in.usually(3))
            : how == -1 ? host->sample_block(host, graph, ids(), count, in.usually(2), in.flip(),
                                             nullptr, 0, in.usually(0), 0)
                        : host->derive_graph(host, graph, how, ids(), ids(), count);
    int64_t edges = host->graph_count(host, graph, EW_COUNT_EDGES);
    int64_t array = in.oneOf({EW_ARRAY_SOURCES, EW_ARRAY_DESTINATIONS, EW_ARRAY_CSC_SOURCES,
                              EW_ARRAY_CSC_EDGE_IDS, EW_ARRAY_ORIGINS});
    if (const void *data = host->graph_array(host, graph, array))
      bytesAt(data, (edges + EW_INDEX_PADDING) * bits / 8);
  }
}

void entry(ew_host *host, const ew_buffer *arguments) {
  const ew_function_info &function = *runningFunction;
  for (int64_t index = 0; index < function.num_arguments; ++index) {
    const ew_type_info &type = function.arguments[index];
    if (type.kind == EW_KIND_TENSOR)
      bytesAt(arguments[index].data, bytesOf(type, arguments[index].rows));
    if (type.kind == EW_KIND_GRAPH)
      useGraph(*running, host, static_cast<ew_graph *>(arguments[index].data), type.dtype_bits);
  }
  for (int64_t index = 0; index < function.num_results; ++index) {
    const ew_type_info &type = function.results[index];
    int64_t rows = type.rank > 0 && type.shape[0] == EW_DYNAMIC ? running->usually(3) : 1;
    if (void *result = host->result(host, index, rows))
      std::memset(result, 0, bytesOf(type, rows));
  }
}

/// A count may be too small, or negative.
int64_t countOf(Arguments &in, size_t count) { return int64_t(count) - 2 * in.rarely(); }

ew_type_info *typesFor(Arguments &in, size_t count, bool areArguments) {
  std::vector<ew_type_info> types(count);
  for (ew_type_info &type : types) {
    int64_t kind = in.usually(areArguments ? in.oneOf({0, 0, 1, 1, 2}) : 0);
    DLDataType dtype = kind == EW_KIND_GRAPH ? in.idType() : in.dtype();
    Shape shape = in.shape(kind == EW_KIND_GRAPH ? 0 : in.below(4));
    if (!shape.empty() && in.flip())
      shape[0] = EW_DYNAMIC;
    type = {kind, in.usually(dtype.code), in.usually(dtype.bits), countOf(in, shape.size()),
            in.orNull(in.keep(shape))};
  }
  return in.orNull(in.keep(types));
}

ew_label *labelsFor(Arguments &in, size_t count) {
  std::vector<ew_label> labels(count);
  for (ew_label &label : labels)
    label = {in.orNull(in.oneOf({"", "weight"})), in.orNull("")};
  return in.orNull(in.keep(labels));
}

ew_device_code *deviceCodeFor(Arguments &in) {
  ew_device_image image{in.usually(in.below(2)), in.usually(90), in.orNull(in.oneOf({"x", "xx"})),
                        countOf(in, 2)};
  return in.keep(
      std::vector<ew_device_code>{{countOf(in, 1), in.orNull(in.keep(std::vector{image}))}});
}

ew_module_info *moduleFor(Arguments &in, int fallbacks) {
  size_t arguments = in.below(4), results = in.below(3);
  ew_function_info function{in.orNull("f"),
                            in.orNull(entry),
                            countOf(in, arguments),
                            typesFor(in, arguments, true),
                            countOf(in, results),
                            typesFor(in, results, false),
                            in.rarely() ? deviceCodeFor(in) : nullptr};
  ew_function_labels labels{labelsFor(in, arguments), labelsFor(in, results),
                            in.usually(in.below(2)), countOf(in, 1),
                            in.orNull(in.keep(std::vector{in.orNull("unread")}))};
  const char *features = in.oneOf({"", "", "", "", "sse2,avx", "avx512f,,", "unknown", ","});
  ew_module_info *info = in.keep(std::vector<ew_module_info>{
      {in.usually(EW_MODULE_VERSION), in.usually(sizeof(ew_host)), in.orNull(features),
       countOf(in, 1), in.orNull(in.keep(std::vector{function})), in.orNull("cpu"), nullptr,
       in.flip() ? in.keep(std::vector{labels}) : nullptr}});
  if (fallbacks > 0)
    info->fallback = in.rarely() ? info : moduleFor(in, fallbacks - 1);
  return info;
}

DLTensor *tensorFor(Arguments &in, const ew_type_info &type) {
  Shape shape(type.shape, type.shape + type.rank);
  if (!shape.empty() && shape[0] == EW_DYNAMIC)
    shape[0] = in.usually(3);
  return in.tensor({uint8_t(type.dtype_code), uint8_t(type.dtype_bits), 1}, shape);
}

std::vector<ew_argument> argumentsFor(Arguments &in, const ew_function_info &function) {
  std::vector<ew_argument> arguments(function.num_arguments);
  for (size_t index = 0; index < arguments.size(); ++index) {
    const ew_type_info &type = function.arguments[index];
    if (type.kind == EW_KIND_TENSOR)
      arguments[index].tensor = in.orNull(tensorFor(in, type));
    else if (in.rarely())
      arguments[index].tensor = in.tensor(in.dtype(), in.shape(1));
    if (type.kind == EW_KIND_GRAPH || in.rarely())
      arguments[index].graph =
          in.graph(in.rarely() ? in.idType() : DLDataType{kDLInt, uint8_t(type.dtype_bits), 1});
  }
  if (in.rarely())
    arguments.resize(in.below(5));
  return arguments;
}

/// `target` is a function or a model.
void call(Arguments &in, const ew_function_info &signature, auto *target, auto allocating,
          auto into) {
  std::vector<ew_argument> arguments = argumentsFor(in, signature);
  ew_context *context = in.orNull(in.context);
  if (in.flip()) {
    std::vector<DLManagedTensorVersioned *> results(signature.num_results + in.rarely());
    if (succeeds(allocating(context, target, in.orNull(arguments.data()), arguments.size(),
                            in.orNull(results.data()), results.size())))
      for (DLManagedTensorVersioned *result : results)
        take(result);
    return;
  }
  std::vector<DLTensor> results(signature.num_results);
  for (size_t index = 0; index < results.size(); ++index)
    results[index] = in.rarely() && !arguments.empty() && arguments[0].tensor
                         ? *arguments[0].tensor
                         : *tensorFor(in, signature.results[index]);
  succeeds(into(context, target, in.orNull(arguments.data()), arguments.size(),
                in.orNull(results.data()), results.size()));
}

const char *weightsFor(Arguments &in) {
  std::string header = R"({"weight":{"dtype":"F32","shape":[],"data_offsets":[0,4]}})";
  uint64_t length = header.size();
  static const std::string path = fileWith(bytesAt(&length, sizeof length) + header + "1234");
  return in.flip() ? path.c_str() : nullptr;
}

} // namespace

void callModule(Arguments &in) {
  if (DLManagedTensorVersioned *copy = nullptr;
      in.below(8) == 7 &&
      succeeds(ew_tensor_copy(in.anyContext(), in.tensor(in.dtype(), in.shape(in.below(4))),
                              {kDLCPU, 0}, &copy)))
    take(copy);

  ew_module *module = nullptr;
  if (!succeeds(ew_module_wrap(in.orNull(moduleFor(in, in.oneOf({0, 0, 0, 1}))), nullptr, nullptr,
                               in.orNull(&module))))
    return;
  running = &in;
  const char *name = in.rarely() ? "g" : in.flip() ? "f" : nullptr;
  ew_model *model = nullptr;
  bool isFound = succeeds(ew_module_find(module, name, in.orNull(&runningFunction)));
  if (isFound && in.flip() && succeeds(ew_model_create(module, name, weightsFor(in), &model))) {
    in.own(model, ew_model_release);
    for (int times = 0; times < 2; ++times)
      call(in, *ew_model_describe(model), model, ew_model_call, ew_model_call_into);
    return;
  }
  in.own(module, ew_module_release);
  if (isFound)
    call(in, *runningFunction, runningFunction, ew_call, ew_call_into);
}

} // namespace edgewise::fuzz
