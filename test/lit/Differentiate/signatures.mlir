// RUN: edgewise-opt %s --graph-normalize --graph-differentiate=remarks=false | FileCheck %s
// RUN: edgewise-opt %s --graph-normalize --graph-differentiate="split=false arguments=1" | FileCheck %s --check-prefix=ONE
!g = !graph.graph<i32>
!rows = tensor<?x4xf32>

// A sum's gradient needs neither its input nor its result.
// CHECK-LABEL: func @sum_forward({{.*}}) -> tensor<?x4xf32> {
// CHECK:       func @sum_backward(%[[G:.*]]: !graph.graph<i32>, %{{.*}}: none, %{{.*}}: none, %[[D:.*]]: tensor<?x4xf32>)
// CHECK:         %[[R:.*]] = graph.reverse %[[G]]
// CHECK:         graph.require_equal
// CHECK:         graph.reduce addf %[[R]]
func.func @sum(%g: !g, %x: !rows) -> !rows {
  %h = graph.update_all %g : !g src(%x : !rows) message copy_u reduce sum -> !rows
  return %h : !rows
}

// CHECK-LABEL: func @max_forward({{.*}}) -> (tensor<?x4xf32>, tensor<?x4xi32>) {
// CHECK:         graph.reduce maximumf first
// CHECK:         graph.reduce minu
// CHECK:       func @max_backward(
// CHECK-NOT:     graph.reduce {{maximumf|minu}}
// CHECK:         return
func.func @max(%g: !g, %x: !rows) -> !rows {
  %h = graph.update_all %g : !g src(%x : !rows) message copy_u reduce max -> !rows
  return %h : !rows
}

// CHECK-LABEL: func @weighted_backward({{.*}}) -> (tensor<?x4xf32>, tensor<?xf32>) {
// ONE-LABEL:   func @weighted_gradient(%{{.*}}: !graph.graph<i32>, %{{.*}}: none, %{{.*}}: tensor<?xf32>, %{{.*}}: tensor<?x4xf32>) -> tensor<?x4xf32> {
// ONE-NOT:       "reduction"
func.func @weighted(%g: !g, %x: !rows, %w: tensor<?xf32>) -> !rows {
  %h = graph.update_all %g : !g src(%x : !rows) edge(%w : tensor<?xf32>) message u_mul_e reduce sum -> !rows
  return %h : !rows
}
