// RUN: edgewise-opt %s --split-input-file --verify-diagnostics --graph-normalize --graph-differentiate=arguments=1

// expected-error @below {{has no argument 1 to differentiate; it has 1}}
func.func @too_few(%x: tensor<?xf32>) -> tensor<?xf32> {
  return %x : tensor<?xf32>
}

// -----

// expected-error @below {{has no gradient for argument 1, of type 'tensor<?xi32>'}}
func.func @integers(%x: tensor<?xf32>, %n: tensor<?xi32>) -> tensor<?xf32> {
  return %x : tensor<?xf32>
}

// -----

func.func @random_rows(%seed: tensor<i64>, %ids: tensor<?xi64>) -> tensor<4xf32> {
  // expected-error @below {{needs a result with one static row for each id}}
  %u = graph.random %seed, %ids stream 0 : tensor<?xi64> -> tensor<4xf32>
  return %u : tensor<4xf32>
}
