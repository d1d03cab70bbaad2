// RUN: edgewise-opt %s --graph-normalize --graph-fuse 2>%t | FileCheck %s
// RUN: FileCheck %s --check-prefix=REMARKS < %t
!g = !graph.graph<i32>
!row = tensor<4xf32>
!rows = tensor<?x4xf32>

// CHECK-LABEL: func @reducers_share_a_sweep(
// CHECK:         graph.kernel
// CHECK:           graph.sweep [addf, maximumf, minimumf]
// CHECK-NOT:     graph.{{kernel|sweep}}
func.func @reducers_share_a_sweep(%g: !g, %x: !rows) -> (!rows, !rows, !rows) {
  %h:3 = graph.update_all %g : !g src(%x : !rows) message copy_u reduce [mean, max, min] -> !rows, !rows, !rows
  return %h#0, %h#1, %h#2 : !rows, !rows, !rows
}

// REMARKS-DAG: stored a node value of width 4, because it is gathered by source
// CHECK-LABEL: func @a_gather_by_source_ends_a_kernel(
// CHECK:         %[[H:.*]] = graph.kernel
// CHECK:         graph.kernel
// CHECK:           graph.load %[[H]][src]
func.func @a_gather_by_source_ends_a_kernel(%g: !g, %x: !rows) -> !rows {
  %h = graph.update_all %g : !g src(%x : !rows) message copy_u reduce sum -> !rows
  %y = graph.update_all %g : !g src(%h : !rows) message copy_u reduce sum -> !rows
  return %y : !rows
}

// CHECK-LABEL: func @edge_ops_fuse_into_their_user(
// CHECK:         graph.kernel
// CHECK-COUNT-3:   graph.sweep
// CHECK-NOT:     graph.{{kernel|sweep}}
func.func @edge_ops_fuse_into_their_user(%g: !g, %x: !rows) -> !rows {
  %s = graph.apply_edges %g : !g src(%x : !rows) dst(%x : !rows) message u_dot_v -> tensor<?x1xf32>
  %a = graph.edge_softmax %g, %s : !g, tensor<?x1xf32>
  %h = graph.update_all %g : !g src(%x : !rows) edge(%a : tensor<?x1xf32>) message u_mul_e reduce sum -> !rows
  return %h : !rows
}

// REMARKS-DAG: left a matrix product on nodes to the BLAS
// REMARKS-DAG: because the BLAS reads it
// CHECK-LABEL: func @a_product_on_nodes_stays_outside(
// CHECK:         %[[H:.*]] = graph.kernel
// CHECK:         } -> tensor<?x4xf32>
// CHECK:         linalg.generic {{.*}} ins(%[[H]],
// CHECK-NOT:     graph.kernel
func.func @a_product_on_nodes_stays_outside(%g: !g, %x: !rows, %w: tensor<4x4xf32>) -> !rows {
  %zero = arith.constant dense<0.0> : !row
  %h = graph.update_all %g : !g src(%x : !rows) message copy_u reduce sum apply(%sum: !row) {
    %y = linalg.vecmat ins(%sum, %w : !row, tensor<4x4xf32>) outs(%zero : !row) -> !row
    graph.yield %y : !row
  } -> !rows
  return %h : !rows
}

// The sum of %x could run first, but waits for the kernel that needs %y.
// CHECK-LABEL: func @a_reduction_waits_to_share_a_kernel(
// CHECK:         graph.kernel rows(
// CHECK:         graph.sweep [addf, addf]
// CHECK-NOT:     graph.kernel
func.func @a_reduction_waits_to_share_a_kernel(%g: !g, %x: !rows) -> (!rows, !rows) {
  %y = math.exp %x : !rows
  %a = graph.update_all %g : !g src(%x : !rows) message copy_u reduce sum -> !rows
  %b = graph.update_all %g : !g src(%y : !rows) message copy_u reduce sum -> !rows
  return %a, %b : !rows, !rows
}
