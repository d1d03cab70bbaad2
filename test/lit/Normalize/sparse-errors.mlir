// RUN: edgewise-opt %s --graph-normalize --split-input-file --verify-diagnostics

#csr = #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : compressed)}>
// expected-error @below {{sparse tensor as argument 0, since it is public: pass the arrays, and use 'graph.assemble'}}
func.func @sparse_argument(%a: tensor<4x4xf32, #csr>) {
  return
}

// -----

#csr = #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : compressed)}>
// expected-error @below {{use 'graph.disassemble'}}
func.func @sparse_result() -> tensor<4x4xf32, #csr> {
  %a = tensor.empty() : tensor<4x4xf32, #csr>
  return %a : tensor<4x4xf32, #csr>
}

// -----

#e = #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : loose_compressed)}>
func.func @other_encoding(%x: tensor<4x4xf32>) {
  // expected-error @below {{not those of COO, CSR, CSC}}
  %a = sparse_tensor.convert %x : tensor<4x4xf32> to tensor<4x4xf32, #e>
  return
}

// -----

#csr = #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : compressed)}>
func.func @elementwise() {
  %a = tensor.empty() : tensor<4x4xf32, #csr>
  // expected-error @below {{work on the arrays of 'graph.disassemble'}}
  %b = math.exp %a : tensor<4x4xf32, #csr>
  return
}

// -----

#csr = #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : compressed)}>
func.func @constant() {
  // expected-error @below {{is not compiled for sparse tensors}}
  %a = arith.constant dense<1.0> : tensor<4x4xf32, #csr>
  return
}

// -----

#csr = #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : compressed)}>
func.func @other_values(%x: tensor<4x4xf32>) {
  // expected-error @below {{cannot change the values from 'f32' to 'f64'}}
  %a = sparse_tensor.convert %x : tensor<4x4xf32> to tensor<4x4xf64, #csr>
  return
}

// -----

#csr = #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : compressed)}>
func.func @dense_with_dynamic_columns() {
  %a = tensor.empty() : tensor<4x4xf32, #csr>
  // expected-error @below {{only its first axis dynamic}}
  %x = sparse_tensor.convert %a : tensor<4x4xf32, #csr> to tensor<4x?xf32>
  return
}

// -----

#csr = #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : compressed)}>
func.func @cast_to_dense() {
  %a = tensor.empty() : tensor<4x4xf32, #csr>
  // expected-error @below {{use 'sparse_tensor.convert'}}
  %x = tensor.cast %a : tensor<4x4xf32, #csr> to tensor<4x4xf32>
  %y = math.exp %x : tensor<4x4xf32>
  return
}

// -----

#csr = #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : compressed)}>
func.func @sparse_right_operand(%x: tensor<4x4xf32>) {
  %a = tensor.empty() : tensor<4x4xf32, #csr>
  // expected-error @below {{a sparse left operand only}}
  %y = linalg.matmul ins(%x, %a : tensor<4x4xf32>, tensor<4x4xf32, #csr>) outs(%x : tensor<4x4xf32>) -> tensor<4x4xf32>
  return
}

// -----

#rows = #sparse_tensor.encoding<{map = (i, j) -> (i : compressed, j : dense)}>
func.func @row_sparse_product(%x: tensor<4x4xf32>) {
  %a = tensor.empty() : tensor<4x4xf32, #rows>
  // expected-error @below {{needs a matrix with 2 sparse axes}}
  %y = linalg.matmul ins(%a, %x : tensor<4x4xf32, #rows>, tensor<4x4xf32>) outs(%x : tensor<4x4xf32>) -> tensor<4x4xf32>
  return
}

// -----

#csr = #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : compressed)}>
func.func @transposed_product(%x: tensor<4x4xf32>) {
  %a = tensor.empty() : tensor<4x4xf32, #csr>
  // expected-error @below {{default 'indexing_maps'}}
  %y = linalg.matmul
      indexing_maps = [affine_map<(m, n, k) -> (k, m)>, affine_map<(m, n, k) -> (k, n)>, affine_map<(m, n, k) -> (m, n)>]
      ins(%a, %x : tensor<4x4xf32, #csr>, tensor<4x4xf32>) outs(%x : tensor<4x4xf32>) -> tensor<4x4xf32>
  return
}

// -----

#csr = #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : compressed)}>
func.func @mixed_product(%x: tensor<4xf64>) {
  %a = tensor.empty() : tensor<4x4xf32, #csr>
  // expected-error @below {{needs one element type}}
  %y = linalg.matvec ins(%a, %x : tensor<4x4xf32, #csr>, tensor<4xf64>) outs(%x : tensor<4xf64>) -> tensor<4xf64>
  return
}

// -----

#rows = #sparse_tensor.encoding<{map = (i, j) -> (i : compressed, j : dense), posWidth = 64, crdWidth = 64}>
func.func @upstreams_row_sparse(%p: tensor<2xi64>, %i: tensor<?xi64>, %v: tensor<?xf32>) {
  // expected-error @below {{use 'graph.assemble'}}
  %a = sparse_tensor.assemble (%p, %i), %v : (tensor<2xi64>, tensor<?xi64>), tensor<?xf32> to tensor<4x4xf32, #rows>
  return
}

// -----

#csr = #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : compressed)}>
func.func @in_a_region(%g: !graph.graph<i64>, %x: tensor<?x4x4xf32>) {
  %h = graph.apply_edges %g : !graph.graph<i64> src(%x : tensor<?x4x4xf32>) message(%u: tensor<4x4xf32>) {
    // expected-error @below {{uses a sparse tensor inside a region}}
    %a = sparse_tensor.convert %u : tensor<4x4xf32> to tensor<4x4xf32, #csr>
    graph.yield %u : tensor<4x4xf32>
  } -> tensor<?x4x4xf32>
  return
}
