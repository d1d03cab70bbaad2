// RUN: edgewise-opt %s --split-input-file --verify-diagnostics --graph-normalize

func.func @fanout(%g: !graph.graph<i32>, %v: tensor<?xi32>, %s: tensor<i64>) -> tensor<?xi64> {
  // expected-error @below {{needs a fanout of at least -1, got -2}}
  %b = graph.sample %g : !graph.graph<i32> nodes(%v : tensor<?xi32>) seed(%s) stream 0 fanout -2
  %d = graph.degrees %b : !graph.graph<i32>
  return %d : tensor<?xi64>
}

// -----

func.func @wide_nodes(%g: !graph.graph<i32>, %v: tensor<?xi64>, %s: tensor<i64>) -> tensor<?xi64> {
  // expected-error @below {{needs ids of type 'tensor<?xi32>' for this graph}}
  %b = graph.sample %g : !graph.graph<i32> nodes(%v : tensor<?xi64>) seed(%s) stream 0 fanout 2
  %d = graph.degrees %b : !graph.graph<i32>
  return %d : tensor<?xi64>
}

// -----

func.func @static_weights(%g: !graph.graph<i32>, %v: tensor<?xi32>, %s: tensor<i64>,
                          %w: tensor<4xf32>) -> tensor<?xi64> {
  // expected-error @below {{needs weights with a dynamic length}}
  %b = graph.sample %g : !graph.graph<i32> nodes(%v : tensor<?xi32>) seed(%s) stream 0 fanout 2
      weights(%w : tensor<4xf32>)
  %d = graph.degrees %b : !graph.graph<i32>
  return %d : tensor<?xi64>
}

// -----

func.func @nodes_by_edge(%g: !graph.graph<i32>) -> tensor<?xi32> {
  // expected-error @below {{takes 'src', 'dst' or 'origin', got 'edge'}}
  %n = graph.nodes %g[edge] : !graph.graph<i32> -> tensor<?xi32>
  return %n : tensor<?xi32>
}

// -----

func.func @static_ids(%table: tensor<?x4xf32>, %ids: tensor<3xi32>) -> tensor<?x4xf32> {
  // expected-error @below {{needs ids with a dynamic length, got 'tensor<3xi32>'}}
  %rows = graph.lookup %table, %ids : tensor<?x4xf32>, tensor<3xi32>
  return %rows : tensor<?x4xf32>
}
