// RUN: edgewise-opt %s | edgewise-opt --graph-normalize | FileCheck %s
// RUN: edgewise-opt %s --graph-normalize | edgewise-opt --graph-normalize | FileCheck %s
// RUN: edgewise-opt %s --graph-normalize --graph-differentiate=split=false \
// RUN:     | edgewise-opt --graph-normalize | FileCheck %s --check-prefix=GRADIENT

#coo = #sparse_tensor.encoding<{map = (i, j) -> (i : compressed(nonunique), j : singleton), crdWidth = 32}>
#csr = #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : compressed), posWidth = 32, crdWidth = 32}>
!ids = tensor<?xi32>
!values = tensor<?xf32>

// CHECK-LABEL: func.func @unused_conversion(
// CHECK-SAME:    %[[ROWS:[^:]*]]: tensor<?xi32>, %[[COLUMNS:[^:]*]]: tensor<?xi32>, %[[W:[^:]*]]: tensor<?xf32>
// CHECK:         graph.check_arrays coo(%[[ROWS]], %[[COLUMNS]] :
// CHECK-NOT:     graph.convert_arrays
// CHECK:         return %[[W]]
func.func @unused_conversion(%rows: !ids, %columns: !ids, %w: !values, %n: index) -> !values {
  %a = graph.assemble %rows, %columns, %w sizes(%n) : !ids, !ids, !values -> tensor<?x9xf32, #coo>
  %unused = sparse_tensor.convert %a : tensor<?x9xf32, #coo> to tensor<?x9xf32, #csr>
  %same = sparse_tensor.convert %a : tensor<?x9xf32, #coo> to tensor<?x?xf32, #coo>
  %i, %j, %v = graph.disassemble %same : tensor<?x?xf32, #coo> -> !ids, !ids, !values
  return %v : !values
}

// CHECK-LABEL: func.func @coalesce_once(
// CHECK:         %[[PATTERN:.*]]:2, %[[SUMS:.*]] = graph.convert_arrays coo({{.*}} axes [0, 1] to coo ->
// CHECK-NOT:     graph.convert_arrays
// CHECK:         return %[[SUMS]], %[[SUMS]]
// GRADIENT-LABEL: func.func @coalesce_once_gradient(
// GRADIENT-SAME:    %[[ROWS:[^:]*]]: tensor<?xi32>, %[[COLUMNS:[^:]*]]: tensor<?xi32>
// GRADIENT:         %[[PATTERN:.*]]:2, %{{.*}} = graph.convert_arrays coo(%[[ROWS]], %[[COLUMNS]] :
// GRADIENT:         %[[DW:.*]] = graph.convert_arrays coo(%[[PATTERN]]#0, %[[PATTERN]]#1 :
// GRADIENT-SAME:      to coo at(%[[ROWS]], %[[COLUMNS]] :
// GRADIENT:         return %[[DW]]
func.func @coalesce_once(%rows: !ids, %columns: !ids, %w: !values) -> (!values, !values) {
  %a = graph.assemble %rows, %columns, %w : !ids, !ids, !values -> tensor<7x9xf32, #coo>
  %b = graph.coalesce %a : tensor<7x9xf32, #coo>
  %c = graph.coalesce %a : tensor<7x9xf32, #coo>
  %i, %j, %u = graph.disassemble %b : tensor<7x9xf32, #coo> -> !ids, !ids, !values
  %k, %l, %v = graph.disassemble %c : tensor<7x9xf32, #coo> -> !ids, !ids, !values
  return %u, %v : !values, !values
}

// The gradient of a dense result needs no conversion but its own.
// GRADIENT-LABEL: func.func @to_dense_gradient(
// GRADIENT-NOT:     to dense
// GRADIENT:         graph.convert_arrays dense values({{.*}} to csr at(
func.func @to_dense(%offsets: !ids, %columns: !ids, %w: !values, %n: index) -> tensor<?x9xf32> {
  %a = graph.assemble %offsets, %columns, %w sizes(%n) : !ids, !ids, !values -> tensor<?x9xf32, #csr>
  %dense = sparse_tensor.convert %a : tensor<?x9xf32, #csr> to tensor<?x9xf32>
  return %dense : tensor<?x9xf32>
}

// CHECK-LABEL: func.func @product(
// CHECK-SAME:    %[[ROWS:[^:]*]]: tensor<?xi32>, %[[COLUMNS:[^:]*]]: tensor<?xi32>
// CHECK-NOT:     graph.convert_arrays
// CHECK:         %[[G:.*]] = graph.from_coo %[[COLUMNS]], %[[ROWS]],
// CHECK:         graph.reduce addf %[[G]]
func.func @product(%rows: !ids, %columns: !ids, %w: !values, %x: tensor<?x4xf32>, %n: index)
    -> tensor<?x4xf32> {
  %a = graph.assemble %rows, %columns, %w sizes(%n, %n) : !ids, !ids, !values -> tensor<?x?xf32, #coo>
  %y = linalg.matmul ins(%a, %x : tensor<?x?xf32, #coo>, tensor<?x4xf32>)
      outs(%x : tensor<?x4xf32>) -> tensor<?x4xf32>
  return %y : tensor<?x4xf32>
}

// CHECK-LABEL: func.func @round_trip(
// CHECK:         graph.convert_arrays coo({{.*}} to csr ->
// CHECK:         %[[SORTED:[^:]*]]:2, %{{.*}} = graph.convert_arrays csr({{.*}} to coo keep_duplicates
// CHECK:         graph.from_coo %[[SORTED]]#0,
func.func @round_trip(%g: !graph.graph<i32>, %w: !values) -> (tensor<?xi64>, !values) {
  %a = graph.to_sparse %g, %w : !graph.graph<i32>, !values -> tensor<?x?xf32, #csr>
  %simple, %sums = graph.from_sparse %a : tensor<?x?xf32, #csr> -> !graph.graph<i32>, !values
  %degrees = graph.degrees %simple : !graph.graph<i32>
  return %degrees, %sums : tensor<?xi64>, !values
}
