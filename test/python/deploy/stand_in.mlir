// It has the inputs of the exported models, so that clang-tidy has headers for the C programs.
func.func @forward(%x: tensor<?x4xf32>, %g: !graph.graph<i32>) -> tensor<?x4xf32> {
  %h = graph.update_all %g : !graph.graph<i32> src(%x : tensor<?x4xf32>)
      message copy_u reduce sum -> tensor<?x4xf32>
  return %h : tensor<?x4xf32>
}
