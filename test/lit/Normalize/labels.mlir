// RUN: edgewise-opt %s --split-input-file --verify-diagnostics --graph-normalize | FileCheck %s

// CHECK: func.func @kept(%{{.*}} {graph.name = "x"}, %{{.*}} {graph.weight = "w"})
// CHECK-SAME: {graph.description = "a copy"}
// CHECK-SAME: graph.unread_weights = ["steps"]
func.func @kept(%x: tensor<?xf32> {graph.name = "x"}, %w: f32 {graph.weight = "w"})
    -> (tensor<?xf32> {graph.description = "a copy"}) attributes {graph.unread_weights = ["steps"]} {
  return %x : tensor<?xf32>
}

// -----

// expected-error @below {{has the unknown label 'graph.weights'}}
func.func @misspelt(%w: tensor<4xf32> {graph.weights = "w"}) {
  return
}

// -----

// expected-error @below {{needs a string without NUL as 'graph.name'}}
func.func @number(%x: tensor<4xf32> {graph.name = 3}) {
  return
}

// -----

// expected-error @below {{needs a string without NUL as 'graph.weight'}}
func.func @nul(%w: tensor<4xf32> {graph.weight = "a\00b"}) {
  return
}

// -----

// expected-error @below {{needs its weights last, but argument 1 follows one}}
func.func @order(%w: tensor<4xf32> {graph.weight = "w"}, %x: tensor<4xf32>) {
  return
}

// -----

// expected-error @below {{cannot have '!graph.graph<i32>' as a weight}}
func.func @graph(%g: !graph.graph<i32> {graph.weight = "g"}) {
  return
}

// -----

// expected-error @below {{needs a list of strings as 'graph.unread_weights'}}
func.func @unread() attributes {graph.unread_weights = "steps"} {
  return
}
