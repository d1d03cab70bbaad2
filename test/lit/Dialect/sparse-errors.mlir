// RUN: edgewise-opt %s --split-input-file --verify-diagnostics

func.func @dense_operand(%x: tensor<4xf32>) {
  // expected-error @below {{needs a tensor with a '#sparse_tensor.encoding'}}
  %b = graph.coalesce %x : tensor<4xf32>
  return
}

// -----

#e = #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : dense)}>
func.func @all_dense(%a: tensor<4x4xf32, #e>) {
  // expected-error @below {{leave the encoding out}}
  %b = graph.coalesce %a : tensor<4x4xf32, #e>
  return
}

// -----

#e = #sparse_tensor.encoding<{map = (i, j) -> (i : compressed, j : compressed)}>
func.func @doubly_compressed(%a: tensor<4x4xf32, #e>) {
  // expected-error @below {{not those of COO, CSR, CSC}}
  %b = graph.coalesce %a : tensor<4x4xf32, #e>
  return
}

// -----

#e = #sparse_tensor.encoding<{map = (i, j) -> (i floordiv 2 : dense, j : compressed, i mod 2 : dense)}>
func.func @blocks(%a: tensor<4x4xf32, #e>) {
  // expected-error @below {{not those of COO, CSR, CSC}}
  %b = graph.coalesce %a : tensor<4x4xf32, #e>
  return
}

// -----

#e = #sparse_tensor.encoding<{map = (i, j) -> (j : compressed(nonunique), i : singleton)}>
func.func @coo_by_column(%a: tensor<4x4xf32, #e>) {
  // expected-error @below {{not those of COO, CSR, CSC}}
  %b = graph.coalesce %a : tensor<4x4xf32, #e>
  return
}

// -----

#e = #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : compressed), posWidth = 16, crdWidth = 16}>
func.func @narrow_indices(%a: tensor<4x4xf32, #e>) {
  // expected-error @below {{'crdWidth' must be 32 or 64}}
  %b = graph.coalesce %a : tensor<4x4xf32, #e>
  return
}

// -----

#e = #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : compressed), crdWidth = 32}>
func.func @mixed_widths(%a: tensor<4x4xf32, #e>) {
  // expected-error @below {{in CSR and CSC 'posWidth' the same}}
  %b = graph.coalesce %a : tensor<4x4xf32, #e>
  return
}

// -----

#e = #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : compressed), explicitVal = 1.0 : f32}>
func.func @pattern_only(%a: tensor<4x4xf32, #e>) {
  // expected-error @below {{'explicitVal'}}
  %b = graph.coalesce %a : tensor<4x4xf32, #e>
  return
}

// -----

#e = #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : compressed)}>
func.func @complex_values(%a: tensor<4x4xcomplex<f32>, #e>) {
  // expected-error @below {{a sparse tensor holds f16}}
  %b = graph.coalesce %a : tensor<4x4xcomplex<f32>, #e>
  return
}

// -----

#e = #sparse_tensor.encoding<{map = (i, j) -> (i : compressed, j : dense)}>
func.func @dynamic_width(%a: tensor<4x?xf32, #e>) {
  // expected-error @below {{must be static}}
  %b = graph.coalesce %a : tensor<4x?xf32, #e>
  return
}

// -----

#csr = #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : compressed)}>
func.func @missing_array(%i: tensor<?xi64>, %v: tensor<?xf32>, %n: index) {
  // expected-error @below {{needs the arrays ('tensor<?xi64>', 'tensor<?xi64>', 'tensor<?xf32>')}}
  %a = graph.assemble %i, %v sizes(%n, %n) : tensor<?xi64>, tensor<?xf32> -> tensor<?x?xf32, #csr>
  return
}

// -----

#csr = #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : compressed)}>
func.func @float_indices(%v: tensor<?xf32>, %n: index) {
  // expected-error @below {{got ('tensor<?xf32>', 'tensor<?xf32>', 'tensor<?xf32>')}}
  %a = graph.assemble %v, %v, %v sizes(%n, %n) : tensor<?xf32>, tensor<?xf32>, tensor<?xf32> -> tensor<?x?xf32, #csr>
  return
}

// -----

#csr = #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : compressed)}>
func.func @missing_size(%i: tensor<?xi64>, %v: tensor<?xf32>, %n: index) {
  // expected-error @below {{result's 2 dynamic axes, got 1}}
  %a = graph.assemble %i, %i, %v sizes(%n) : tensor<?xi64>, tensor<?xi64>, tensor<?xf32> -> tensor<?x?xf32, #csr>
  return
}

// -----

#csr = #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : compressed)}>
func.func @too_few_results(%a: tensor<?x?xf32, #csr>) {
  // expected-error @below {{but is declared to give}}
  %v = graph.disassemble %a : tensor<?x?xf32, #csr> -> tensor<?xf32>
  return
}

// -----

#csr = #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : compressed)}>
func.func @other_id_type(%a: tensor<?x?xf32, #csr>) {
  // expected-error @below {{needs a graph with 'i64' ids}}
  %g, %w = graph.from_sparse %a : tensor<?x?xf32, #csr> -> !graph.graph<i32>, tensor<?xf32>
  return
}

// -----

#rows = #sparse_tensor.encoding<{map = (i, j) -> (i : compressed, j : dense)}>
func.func @one_sparse_axis(%g: !graph.graph<i64>, %w: tensor<?xf32>) {
  // expected-error @below {{2 sparse axes, got one with 1}}
  %a = graph.to_sparse %g, %w : !graph.graph<i64>, tensor<?xf32> -> tensor<?x4xf32, #rows>
  return
}

// -----

func.func @no_offsets(%i: tensor<?xi64>, %n: index) {
  // expected-error @below {{cannot have 1 arrays of offsets and indices for 'csr'}}
  graph.check_arrays csr(%i : tensor<?xi64>) sizes(%n, %n)
  return
}

// -----

func.func @wrong_axes(%v: tensor<?xf32>, %n: index) {
  // expected-error @below {{permutation of its 1 sizes}}
  %w = graph.convert_arrays dense values(%v : tensor<?xf32>) sizes(%n) axes [1] to dense -> tensor<?xf32>
  return
}

// -----

func.func @duplicates_of_floats(%i: tensor<?xi64>, %v: tensor<?xf32>, %n: index) {
  // expected-error @below {{only the duplicates of integers}}
  %j, %w = graph.convert_arrays coo(%i : tensor<?xi64>) values(%v : tensor<?xf32>) sizes(%n) axes [0]
      to coo keep_duplicates -> tensor<?xi64>, tensor<?xf32>
  return
}
