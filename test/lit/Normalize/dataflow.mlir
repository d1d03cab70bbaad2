// RUN: edgewise-opt %s --graph-normalize | FileCheck %s
!g = !graph.graph<i32>
!row = tensor<4xf32>
!rows = tensor<?x4xf32>

// A sum is 0 for an empty mailbox as it is.
// CHECK-LABEL: func @sum(
// CHECK-SAME:    %[[G:.*]]: !graph.graph<i32>, %[[X:.*]]: tensor<?x4xf32>)
// CHECK:         graph.require_equal {{.*}} "argument 1 needs one row per source node"
// CHECK:         %[[U:.*]] = graph.gather %[[G]][src], %[[X]]
// CHECK-NEXT:    %[[H:.*]] = graph.reduce addf %[[G]], %[[U]]
// CHECK-NEXT:    return %[[H]]
func.func @sum(%g: !g, %x: !rows) -> !rows {
  %h = graph.update_all %g : !g src(%x : !rows) message copy_u reduce sum -> !rows
  return %h : !rows
}

// CHECK-LABEL: func @max_is_zeroed_by_degree(
// CHECK:         graph.reduce maximumf
// CHECK:         graph.degrees
// CHECK:         arith.select
func.func @max_is_zeroed_by_degree(%g: !g, %x: !rows) -> !rows {
  %h = graph.update_all %g : !g src(%x : !rows) message copy_u reduce max -> !rows
  return %h : !rows
}

// CHECK-LABEL: func @a_builtin_and_its_twin_are_one_value(
// CHECK:         %[[H:.*]] = graph.reduce addf
// CHECK-NEXT:    return %[[H]], %[[H]]
func.func @a_builtin_and_its_twin_are_one_value(%g: !g, %x: !rows, %w: tensor<?xf32>) -> (!rows, !rows) {
  %builtin = graph.update_all %g : !g src(%x : !rows) edge(%w : tensor<?xf32>)
      message u_mul_e reduce sum -> !rows
  %zero = arith.constant dense<0.0> : !row
  %twin = graph.update_all %g : !g src(%x : !rows) edge(%w : tensor<?xf32>)
      message(%u: !row, %e: tensor<f32>) {
        %spread = linalg.broadcast ins(%e : tensor<f32>) outs(%zero : !row) dimensions = [0]
        %m = arith.mulf %u, %spread : !row
        graph.yield %m : !row
      }
      reduce(%box: !rows) {
        %r = linalg.reduce { arith.addf } ins(%box : !rows) outs(%zero : !row) dimensions = [0]
        graph.yield %r : !row
      } -> !rows
  return %builtin, %twin : !rows, !rows
}

// CHECK-LABEL: func @half_is_gathered_narrow_and_summed_wide(
// CHECK:         graph.gather {{.*}} tensor<?xf16>
// CHECK:         arith.extf
// CHECK:         graph.reduce addf {{.*}} tensor<?xf32>
// CHECK:         arith.truncf
func.func @half_is_gathered_narrow_and_summed_wide(%g: !g, %x: tensor<?xf16>) -> tensor<?xf16> {
  %h = graph.update_all %g : !g src(%x : tensor<?xf16>) message copy_u reduce sum -> tensor<?xf16>
  return %h : tensor<?xf16>
}

// CHECK-LABEL: func @a_selection_reads_edge_data_by_origin(
// CHECK:         %[[S:.*]] = graph.select_edges edge_ids
// CHECK:         graph.gather %[[S]][origin]
func.func @a_selection_reads_edge_data_by_origin(%g: !g, %ids: tensor<?xi32>, %w: !rows) -> !rows {
  %h = graph.send_and_recv %g : !g edges(%ids : tensor<?xi32>) edge(%w : !rows)
      message copy_e reduce sum -> !rows
  return %h : !rows
}
