// The sum of each node's in-neighbours.
func.func @copy_u_sum(%g: !graph.graph<i32>, %x: tensor<?x${width}xf32>) -> tensor<?x${width}xf32> {
  %h = graph.update_all %g : !graph.graph<i32> src(%x : tensor<?x${width}xf32>)
      message copy_u reduce sum -> tensor<?x${width}xf32>
  return %h : tensor<?x${width}xf32>
}
