// For each edge, the dot product of its two ends.
func.func @u_dot_v(%g: !graph.graph<i32>, %a: tensor<?x${width}xf32>, %b: tensor<?x${width}xf32>)
    -> tensor<?x1xf32> {
  %e = graph.apply_edges %g : !graph.graph<i32>
      src(%a : tensor<?x${width}xf32>) dst(%b : tensor<?x${width}xf32>)
      message u_dot_v -> tensor<?x1xf32>
  return %e : tensor<?x1xf32>
}
