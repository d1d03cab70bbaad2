#include "Deploy.h"

#include "Call.h"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/string.h>

namespace edgewise::python {

using Path = std::filesystem::path;

void defineDeploy(nb::module_ &scope) {
  using WithoutGil = nb::call_guard<nb::gil_scoped_release>;
  nb::class_<Model>(scope, "Model")
      .def(
          "__init__",
          [](Model *self, const Path &library, const Path &weights) {
            new (self) Model(Module::load(library), weights);
          },
          WithoutGil())
      .def("set_weights", &Model::setWeights, WithoutGil())
      .def("__call__", [](const Model &self, const nb::args &args) { return call(self, args); });
  scope.def(
      "compile_to_folder",
      [](const std::string &text, const Path &folder, const std::string &name,
         const std::string &cpus, const std::string &gpus) {
        compileToFolder(text, folder, name,
                        {.sourceName = name + ".mlir", .cpu = cpus, .gpu = gpus});
      },
      WithoutGil());
}

} // namespace edgewise::python
