// The sum of each node's in-neighbours, with one weight per edge.
func.func @u_mul_e_sum(%g: !graph.graph<i32>, %x: tensor<?x${width}xf32>, %w: tensor<?xf32>)
    -> tensor<?x${width}xf32> {
  %h = graph.update_all %g : !graph.graph<i32>
      src(%x : tensor<?x${width}xf32>) edge(%w : tensor<?xf32>)
      message u_mul_e reduce sum -> tensor<?x${width}xf32>
  return %h : tensor<?x${width}xf32>
}
