// Takes an edge list in any order, with repeated edges. Returns its CSR arrays, with the repeated
// edges' weights summed, and for each node the largest weighted feature of its in-neighbours.

#coo = #sparse_tensor.encoding<{
  map = (i, j) -> (i : compressed(nonunique, nonordered), j : singleton(nonunique, nonordered)),
  crdWidth = 32
}>
#csr = #sparse_tensor.encoding<{
  map = (i, j) -> (i : dense, j : compressed), posWidth = 32, crdWidth = 32
}>
!ids = tensor<?xi32>
!weights = tensor<?xf32>
!features = tensor<?x4xf32>

func.func @aggregate(%src: !ids, %dst: !ids, %w: !weights, %x: !features)
    -> (!ids, !ids, !weights, !features) {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %x, %c0 : !features
  %given = graph.assemble %src, %dst, %w sizes(%n, %n)
      : !ids, !ids, !weights -> tensor<?x?xf32, #coo>
  %coo = graph.coalesce %given : tensor<?x?xf32, #coo>
  %csr = sparse_tensor.convert %coo : tensor<?x?xf32, #coo> to tensor<?x?xf32, #csr>
  %offsets, %columns, %values = graph.disassemble %csr
      : tensor<?x?xf32, #csr> -> !ids, !ids, !weights

  %g, %summed = graph.from_sparse %csr : tensor<?x?xf32, #csr> -> !graph.graph<i32>, !weights
  %h = graph.update_all %g : !graph.graph<i32> src(%x : !features) edge(%summed : !weights)
      message u_mul_e reduce max -> !features
  return %offsets, %columns, %values, %h : !ids, !ids, !weights, !features
}
