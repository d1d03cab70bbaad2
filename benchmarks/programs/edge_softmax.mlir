// Softmax over each node's in-edges, column by column.
func.func @edge_softmax(%g: !graph.graph<i32>, %logits: tensor<?x${width}xf32>)
    -> tensor<?x${width}xf32> {
  %weights = graph.edge_softmax %g, %logits : !graph.graph<i32>, tensor<?x${width}xf32>
  return %weights : tensor<?x${width}xf32>
}
