// RUN: edgewise-opt %s | edgewise-opt | FileCheck %s
// RUN: edgewise-opt %s --mlir-print-op-generic | edgewise-opt | FileCheck %s
!g = !graph.graph<i32>
!rows = tensor<?x4xf32>

// CHECK-LABEL: func @a_builtin_is_a_short_region(
// CHECK:         message(%[[U:.*]]: tensor<4xf32>, %[[E:.*]]: tensor<f32>) {
// CHECK-NEXT:      %[[M:.*]] = graph.binary mul %[[U]], %[[E]]
// CHECK-NEXT:      graph.yield %[[M]]
// CHECK-NEXT:    } reduce(%[[BOX:.*]]: tensor<?x4xf32>) {
// CHECK-NEXT:      graph.aggregate mean %[[BOX]]
// CHECK-NEXT:      graph.aggregate max %[[BOX]]
func.func @a_builtin_is_a_short_region(%g: !g, %x: !rows, %w: tensor<?xf32>) -> (!rows, !rows) {
  %h:2 = graph.update_all %g : !g src(%x : !rows) edge(%w : tensor<?xf32>)
      message u_mul_e reduce [mean, max] -> !rows, !rows
  return %h#0, %h#1 : !rows, !rows
}

// CHECK-LABEL: func @partial_updates(
// CHECK:         graph.pull {{.*}} nodes({{.*}}) into({{.*}}) src(
// CHECK:         } apply(%{{.*}}: tensor<4xf32>) {
// CHECK:         graph.push {{.*}} nodes(
// CHECK:         graph.send_and_recv {{.*}} edges(%{{.*}}, %{{.*}} : tensor<?xi32>, tensor<?xi32>)
// CHECK:         graph.apply_edges
// CHECK:           graph.binary dot {{.*}} -> tensor<1xf32>
func.func @partial_updates(%g: !g, %x: !rows, %ids: tensor<?xi32>) -> tensor<?x1xf32> {
  %a = graph.pull %g : !g nodes(%ids : tensor<?xi32>) into(%x : !rows) src(%x : !rows)
      message copy_u reduce sum
      apply(%sum: tensor<4xf32>) { graph.yield %sum : tensor<4xf32> } -> !rows
  %b = graph.push %g : !g nodes(%ids : tensor<?xi32>) src(%a : !rows)
      message copy_u reduce min -> !rows
  %c = graph.send_and_recv %g : !g edges(%ids, %ids : tensor<?xi32>, tensor<?xi32>) src(%b : !rows)
      message copy_u reduce prod -> !rows
  %d = graph.apply_edges %g : !g src(%c : !rows) dst(%x : !rows) message u_dot_v -> tensor<?x1xf32>
  return %d : tensor<?x1xf32>
}
