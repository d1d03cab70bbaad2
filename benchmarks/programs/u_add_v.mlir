// For each edge, the sum of its two ends.
func.func @u_add_v(%g: !graph.graph<i32>, %a: tensor<?x${width}xf32>, %b: tensor<?x${width}xf32>)
    -> tensor<?x${width}xf32> {
  %e = graph.apply_edges %g : !graph.graph<i32>
      src(%a : tensor<?x${width}xf32>) dst(%b : tensor<?x${width}xf32>)
      message u_add_v -> tensor<?x${width}xf32>
  return %e : tensor<?x${width}xf32>
}
