// RUN: edgewise-opt %s --graph-normalize --graph-reorder | FileCheck %s
// RUN: edgewise-opt %s --graph-normalize --graph-reorder | edgewise-opt --graph-normalize \
// RUN:     --graph-reorder | FileCheck %s

!g = !graph.graph<i32>
!types = tensor<?xi64>

// CHECK-LABEL: func.func @by_source(
// CHECK:         %[[TYPED:.*]] = graph.with_origins
// CHECK-DAG:     %[[PAIRS:.*]] = graph.distinct_pairs %[[TYPED]]
// CHECK-DAG:     %[[NUMBERED:.*]] = graph.number_pairs %[[TYPED]]
// CHECK-DAG:     graph.gather %[[PAIRS]][dst], %{{.*}} : !graph.graph<i32>, tensor<?x16x16xf32>
// CHECK:         %[[MESSAGES:.*]] = graph.gather %[[NUMBERED]][origin], %{{.*}} tensor<?x16xf32>
// CHECK:         graph.reduce addf %[[NUMBERED]], %[[MESSAGES]]
func.func @by_source(%g: !g, %t: !types, %x: tensor<?x16xf32>, %table: tensor<?x16x16xf32>)
    -> tensor<?x16xf32> {
  %w = graph.lookup %table, %t : tensor<?x16x16xf32>, !types
  %h = graph.update_all %g : !g src(%x : tensor<?x16xf32>) edge(%w : tensor<?x16x16xf32>)
      message(%u: tensor<16xf32>, %e: tensor<16x16xf32>) {
        %zero = arith.constant dense<0.0> : tensor<16xf32>
        %m = linalg.vecmat ins(%u, %e : tensor<16xf32>, tensor<16x16xf32>)
            outs(%zero : tensor<16xf32>) -> tensor<16xf32>
        graph.yield %m : tensor<16xf32>
      } reduce sum -> tensor<?x16xf32>
  return %h : tensor<?x16xf32>
}

// A small matrix is cheaper to fetch than its product is to store.
// CHECK-LABEL: func.func @small(
// CHECK:         %[[TYPED:.*]] = graph.with_origins
// CHECK-NOT:     pairs
// CHECK:         graph.gather %[[TYPED]][origin], %{{.*}} tensor<?x4x4xf32>
// CHECK:         graph.reduce addf %[[TYPED]]
func.func @small(%g: !g, %t: !types, %x: tensor<?x4xf32>, %table: tensor<?x4x4xf32>)
    -> tensor<?x4xf32> {
  %w = graph.lookup %table, %t : tensor<?x4x4xf32>, !types
  %h = graph.update_all %g : !g src(%x : tensor<?x4xf32>) edge(%w : tensor<?x4x4xf32>)
      message(%u: tensor<4xf32>, %e: tensor<4x4xf32>) {
        %zero = arith.constant dense<0.0> : tensor<4xf32>
        %m = linalg.vecmat ins(%u, %e : tensor<4xf32>, tensor<4x4xf32>)
            outs(%zero : tensor<4xf32>) -> tensor<4xf32>
        graph.yield %m : tensor<4xf32>
      } reduce sum -> tensor<?x4xf32>
  return %h : tensor<?x4xf32>
}
