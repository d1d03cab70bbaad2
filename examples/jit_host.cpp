// Embeds the JIT: compiles gat.mlir, runs it on a small graph, and prints one row for each node.
//
//   edgewise-jit-host examples/gat.mlir
#include "edgewise/edgewise.hpp"

#include <fstream>
#include <iomanip>
#include <iostream>
#include <limits>
#include <sstream>

namespace {

constexpr int64_t numNodes = 5, heads = 2, depth = 4;

/// Multiples of 1/4 from -1 to 3/2, in an order that `step` chooses.
std::vector<float> pattern(int64_t count, int64_t step) {
  std::vector<float> values(count);
  for (int64_t index = 0; index < count; ++index)
    values[index] = static_cast<float>(index * step % 11 - 4) / 4;
  return values;
}

void run(const std::string &path) {
  std::ifstream file(path);
  if (!file)
    throw std::runtime_error("cannot open " + path);
  std::ostringstream text;
  text << file.rdbuf();
  auto program = edgewise::Module::compile(
      text.str(), {.sourceName = path,
                   .onRemark = [](std::string_view remark) { std::cerr << remark << "\n"; }});

  using edgewise::view;
  std::vector<int32_t> sources{1, 2, 3, 0, 2, 4, 4}, destinations{0, 0, 0, 1, 2, 2, 3};
  edgewise::Graph graph(view(sources), view(destinations), numNodes, numNodes);
  std::vector<float> x = pattern(numNodes * heads * depth, 3);
  std::vector<float> el = pattern(numNodes * heads, 5), er = pattern(numNodes * heads, 7);

  edgewise::Context context;
  std::vector<edgewise::Tensor> results = context.call(
      program.function("gat"), {graph, view(x, {numNodes, heads, depth}),
                                view(el, {numNodes, heads}), view(er, {numNodes, heads})});

  std::cout << std::setprecision(std::numeric_limits<float>::max_digits10);
  int64_t printed = 0;
  for (float value : results[0].values<float>())
    std::cout << value << (++printed % (heads * depth) == 0 ? "\n" : " ");
}

} // namespace

int main(int argc, char **argv) {
  if (argc != 2) {
    std::cerr << "usage: edgewise-jit-host gat.mlir\n";
    return 2;
  }
  try {
    run(argv[1]);
    return 0;
  } catch (const std::exception &error) {
    std::cerr << error.what() << "\n";
    return 1;
  }
}
