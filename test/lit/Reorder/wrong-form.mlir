// RUN: edgewise-opt %s --graph-reorder --verify-diagnostics
// RUN: edgewise-opt %s --graph-fuse --verify-diagnostics
// RUN: edgewise-opt %s --convert-graph-to-loops --verify-diagnostics
// RUN: edgewise-opt %s --convert-graph-to-linalg --verify-diagnostics
// RUN: edgewise-opt %s --convert-graph-to-runtime --verify-diagnostics
func.func @surface(%g: !graph.graph<i32>, %x: tensor<?xf32>) -> tensor<?xf32> {
  // expected-error @below {{is not in dataflow form; run --graph-normalize first}}
  %h = graph.edge_softmax %g, %x : !graph.graph<i32>, tensor<?xf32>
  return %h : tensor<?xf32>
}
