// The extension `edgewise._native`, which is public as `edgewise.ir`.
#include "Call.h"
#include "Deploy.h"
#include "DeviceArray.h"
#include "Sampling.h"
#include "Sparse.h"
#include "Store.h"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

using namespace edgewise;
using namespace edgewise::python;
using namespace nanobind::literals;

namespace {

struct PythonModule {
  std::shared_ptr<const Module> code;
  std::vector<std::string> remarks;
};

struct PythonFunction {
  std::shared_ptr<const Module> code;
  const ew_function_info *info;
};

PyObject *compileErrorType = nullptr;

PyObject *exceptionTypeFor(ew_code code) {
  switch (code) {
  case EW_INVALID_ARGUMENT:
  case EW_BAD_MODULE:
  case EW_BAD_WEIGHTS:
    return PyExc_ValueError;
  case EW_WRONG_TYPE:
    return PyExc_TypeError;
  case EW_NOT_FOUND:
    return PyExc_FileNotFoundError;
  case EW_COMPILE_ERROR:
    return compileErrorType;
  case EW_OUT_OF_MEMORY:
    return PyExc_MemoryError;
  default:
    return PyExc_RuntimeError;
  }
}

void translateError(const std::exception_ptr &thrown, void *) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error &error) {
    // Unlike PyErr_SetString, this accepts a path or a quoted line that is not UTF-8.
    PyErr_Format(exceptionTypeFor(error.code()), "%s", error.what());
  }
}

ew_lowering parseLowering(const std::string &name) {
  if (name == "fused")
    return EW_LOWERING_FUSED;
  if (name == "reference")
    return EW_LOWERING_REFERENCE;
  if (name == "sparsifier")
    return EW_LOWERING_SPARSIFIER;
  throw Error(EW_INVALID_ARGUMENT,
              "lowering must be 'fused', 'reference' or 'sparsifier', got '" + name + "'");
}

PythonModule
compile(const std::string &text, const std::string &lowering, const std::optional<std::string> &cpu,
        const std::optional<std::string> &name,
        const std::vector<std::pair<std::vector<int64_t>, std::vector<int64_t>>> &gradients,
        bool split, const std::optional<std::filesystem::path> &cache,
        const std::optional<std::string> &gpu, const std::optional<std::string> &gpuSchedule,
        const std::optional<std::string> &cpuSchedule) {
  PythonModule compiled;
  CompileOptions options{.lowering = parseLowering(lowering), .cpu = cpu.value_or("")};
  for (const auto &[arguments, results] : gradients)
    options.gradients.push_back({arguments, results});
  options.splitGradient = split;
  options.cacheFolder = cache.value_or("");
  options.gpu = gpu.value_or("");
  options.gpuSchedule = gpuSchedule.value_or("");
  options.cpuSchedule = cpuSchedule.value_or("");
  if (name)
    options.sourceName = *name;
  options.onRemark = [&](std::string_view remark) { compiled.remarks.emplace_back(remark); };
  compiled.code = std::make_shared<Module>(Module::compile(text, options));
  return compiled;
}

PythonModule load(const std::filesystem::path &path) {
  return {std::make_shared<Module>(Module::load(path)), {}};
}

std::vector<std::string> functionNames(const PythonModule &self) {
  std::vector<std::string> names;
  for (const ew_function_info &function : self.code->functions())
    names.emplace_back(function.name);
  return names;
}

std::optional<std::string> ptxOf(const PythonModule &self) {
  for (const ew_function_info &function : self.code->functions())
    if (const ew_device_code *code = function.device_code)
      for (const ew_device_image &image : std::span(code->images, code->num_images))
        if (image.format == EW_IMAGE_PTX)
          return static_cast<const char *>(image.data);
  return std::nullopt;
}

PythonFunction findFunction(const PythonModule &self, const std::string &name) {
  try {
    return {self.code, &self.code->function(name)};
  } catch (const Error &error) {
    if (error.code() == EW_NOT_FOUND)
      throw nb::key_error(error.what());
    throw;
  }
}

std::vector<bool> usedArguments(const PythonFunction &self) {
  std::vector<bool> used;
  for (const ew_type_info &type : std::span(self.info->arguments, self.info->num_arguments))
    used.push_back(type.kind != EW_KIND_UNUSED);
  return used;
}

void buildFormat(const PythonGraph &self, const std::string &format) {
  if (format != "csc" && format != "csr")
    throw Error(EW_INVALID_ARGUMENT, "format must be 'csc' or 'csr', got '" + format + "'");
  runInContext(self.placement(), [&](Context &context) {
    check(ew_graph_compress_in(context.get(), self.graph->get(),
                               format == "csc" ? EW_FORMAT_CSC : EW_FORMAT_CSR, nullptr, nullptr,
                               nullptr));
  });
}

nb::object moveGraph(nb::pointer_and_handle<PythonGraph> self, nb::handle device) {
  Placement target = Placement::named(device, self.p->framework);
  if (target.deviceName() == self.p->placement().deviceName())
    return nb::borrow(self.h);
  return nb::cast(copyGraph(*self.p, target));
}

using WithoutGil = nb::call_guard<nb::gil_scoped_release>;

void defineGraph(nb::module_ &scope) {
  nb::class_<PythonGraph>(scope, "Graph", R"(An immutable directed multigraph.

Edge ``i`` goes from ``src[i]`` to ``dst[i]``. Both are int32 or both int64, and are copied. The
graph is on their device. ``num_dst`` defaults to ``num_src``. Raises ValueError for an id out of
range.)")
      .def(
          "__init__",
          [](PythonGraph *self, nb::handle sources, nb::handle destinations, int64_t numSources,
             std::optional<int64_t> numDestinations) {
            new (self) PythonGraph(makeGraph(sources, destinations, numSources, numDestinations));
          },
          "src"_a, "dst"_a, "num_src"_a, "num_dst"_a = nb::none())
      .def_prop_ro("num_src", [](const PythonGraph &self) { return self.graph->numSources(); })
      .def_prop_ro("num_dst", [](const PythonGraph &self) { return self.graph->numDestinations(); })
      .def_prop_ro("num_edges", [](const PythonGraph &self) { return self.graph->numEdges(); })
      .def_prop_ro(
          "device", [](const PythonGraph &self) { return self.placement().deviceName(); },
          "'cpu' or 'cuda:N'.")
      .def("to", moveGraph, "device"_a,
           "The graph on 'cpu', 'cuda' or 'cuda:N': itself, or a copy.")
      .def("build", buildFormat, "format"_a,
           "Build 'csc' or 'csr' now, where a call would build it on first use.")
      .def("__repr__", [](const PythonGraph &self) {
        return nb::str("Graph(num_src={}, num_dst={}, num_edges={})")
            .format(self.graph->numSources(), self.graph->numDestinations(),
                    self.graph->numEdges());
      });
  scope.def("narrow_graph", makeNarrowGraph);
}

void defineFunction(nb::module_ &scope) {
  nb::class_<PythonFunction>(scope, "Function", R"(A compiled function. It keeps its module alive.

Arguments are graphs, NumPy arrays, PyTorch tensors and, for rank 0, numbers. One result is
returned bare and several as a tuple. They are PyTorch tensors if any argument is one, or if no
argument is an array and a graph was made from tensors; otherwise they are NumPy arrays.

If it was compiled for a GPU, all arguments but those of rank 0 are on one GPU, and a call returns
once its work is queued. With PyTorch tensors it uses PyTorch's current stream and allocator. Any
other DLPack array will do too: then it uses the default stream, and results are DeviceArrays.

Raises TypeError for a wrong dtype, and ValueError for a wrong count, shape, device or id, and for a
tensor that requires grad while grad mode is on.)")
      .def_prop_ro("name", [](const PythonFunction &self) { return self.info->name; })
      .def_prop_ro("used", usedArguments,
                   "For each argument, whether it is read. Any value will do for the others.")
      .def_prop_ro("num_results", [](const PythonFunction &self) { return self.info->num_results; })
      .def("__call__",
           [](const PythonFunction &self, const nb::args &args) { return call(*self.info, args); });
}

void defineModule(nb::module_ &scope) {
  nb::class_<PythonModule>(scope, "Module", "Compiled functions, which any thread may call.")
      .def_ro("remarks", &PythonModule::remarks,
              "The compiler's reordering and fusion decisions; empty for a loaded module.")
      .def_prop_ro("functions", functionNames, "The names of the functions.")
      .def_prop_ro("ptx", ptxOf, "The PTX of the GPU kernels, or None if there are none.")
      .def("__getitem__", findFunction, "name"_a, "The function of that name, or KeyError.")
      .def("__iter__",
           [](const PythonModule &self) { return nb::iter(nb::cast(functionNames(self))); })
      .def(
          "__call__",
          [](const PythonModule &self, const nb::args &args) {
            return call(self.code->function(), args);
          },
          "Call the only function. Raises ValueError if there are several.");
}

} // namespace

NB_MODULE(_native, scope) {
  // Other libraries' caches may hold compiled functions until the process ends.
  nb::set_leak_warnings(false);
  compileErrorType = PyErr_NewExceptionWithDoc(
      "edgewise.ir.CompileError", "The program was refused. The message holds the diagnostics.",
      PyExc_RuntimeError, nullptr);
  if (!compileErrorType)
    throw nb::python_error();
  scope.attr("CompileError") = nb::handle(compileErrorType);
  nb::register_exception_translator(translateError);

  defineGraph(scope);
  defineDeviceArray(scope);
  defineFunction(scope);
  defineModule(scope);
  defineDeploy(scope);
  defineSampling(scope);
  defineSparse(scope);
  defineStore(scope);
  scope.def("compile", compile, "text"_a, nb::kw_only(), "lowering"_a = "fused",
            "cpu"_a = nb::none(), "name"_a = nb::none(), "gradients"_a = nb::tuple(),
            "split"_a = true, "cache"_a = nb::none(), "gpu"_a = nb::none(),
            "gpu_schedule"_a = nb::none(), "cpu_schedule"_a = nb::none(), WithoutGil(),
            R"(Compile every public function in the IR text, or raise CompileError.

``lowering`` is 'fused', 'reference' or 'sparsifier'. ``cpu`` is an LLVM CPU name, by default this
machine's. ``name`` is the file name in diagnostics and remarks. ``gpu`` is 'sm_80', 'sm_90' or
'sm_100', to compile for an NVIDIA GPU, and ``gpu_schedule`` tunes its kernels, as in 'in-flight=2'.
``cpu_schedule`` does so for a CPU, as in 'prefetch-bytes=0'.

Each of ``gradients`` is a pair of lists, the arguments to differentiate by and the results that
have cotangents, and replaces ``f`` by ``f_gradient``. With ``split``, the last makes ``f_forward``
and ``f_backward`` instead. ``cache`` is a folder that keeps the code between processes.)");
  scope.def(
      "load", load, "path"_a, WithoutGil(),
      R"(Load a shared library that edgewise-compile wrote. That runs its code: trust the file.

Raises FileNotFoundError, or ValueError if it is damaged or for another version or CPU.)");
  scope.def("gpu_architecture", architectureFor, "index"_a = 0,
            R"(What to pass to ``compile`` as ``gpu``, for the GPU with that index.

Raises RuntimeError if there is no driver, or the GPU is too old.)");
  scope.def("set_num_threads", setNumThreads, "n"_a,
            "Set the threads of every later call. 0, the default, follows OpenMP and PyTorch.");
  scope.def("chosen_num_threads", chosenNumThreads, "What ``set_num_threads`` was last given.");
  scope.def("workspace_bytes", workspaceBytes,
            "The bytes that the calling thread keeps for intermediate values and scratch.");
  scope.def("release_workspace", releaseWorkspace, "Free the calling thread's workspace.");
}
