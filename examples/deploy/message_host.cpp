// Compiles the message function in a file, and prints what each node of a small graph receives.
//
//   message-host difference.mlir
#include "edgewise/edgewise.hpp"

#include <fstream>
#include <iostream>
#include <sstream>

namespace {

/// It follows the user's text, so that diagnostics have that file's line numbers.
constexpr const char *kLayer = R"(
func.func @layer(%g: !graph.graph<i32>, %x: tensor<?xf32>) -> tensor<?xf32> {
  %h = graph.update_all %g : !graph.graph<i32> src(%x : tensor<?xf32>) dst(%x : tensor<?xf32>)
      message(%u: tensor<f32>, %v: tensor<f32>) {
        %m = func.call @message(%u, %v) : (tensor<f32>, tensor<f32>) -> tensor<f32>
        graph.yield %m : tensor<f32>
      } reduce sum -> tensor<?xf32>
  return %h : tensor<?xf32>
})";

void run(const std::string &path) {
  std::ifstream file(path);
  if (!file)
    throw std::runtime_error("cannot open " + path);
  std::ostringstream text;
  text << file.rdbuf() << kLayer;
  auto report = [](const ew_diagnostic &diagnostic) {
    std::cerr << "line " << diagnostic.line << ": " << diagnostic.message << "\n";
  };
  auto program =
      edgewise::Module::compile(text.str(), {.sourceName = path, .onDiagnostic = report});

  using edgewise::view;
  std::vector<int32_t> sources{0, 1, 1}, destinations{2, 2, 0};
  std::vector<float> x{1, 10, 100};
  edgewise::Graph graph(view(sources), view(destinations), 3, 3);
  edgewise::Context context;
  context.setThreads(1);
  std::vector<edgewise::Tensor> results = context.call(program.function("layer"), {graph, view(x)});
  for (float value : results[0].values<float>())
    std::cout << value << "\n";
}

} // namespace

int main(int argc, char **argv) {
  if (argc != 2) {
    std::cerr << "usage: message-host FILE.mlir\n";
    return 2;
  }
  try {
    run(argv[1]);
    return 0;
  } catch (const edgewise::Error &error) {
    std::cerr << (error.code() == EW_COMPILE_ERROR ? "not compiled" : error.what()) << "\n";
  } catch (const std::exception &error) {
    std::cerr << error.what() << "\n";
  }
  return 1;
}
