// RUN: edgewise-opt %s --graph-normalize --graph-reorder --verify-diagnostics | FileCheck %s
!g = !graph.graph<i32>
!narrow = tensor<4xf32>
!narrows = tensor<?x4xf32>
!wide = tensor<8xf32>
!wides = tensor<?x8xf32>

// CHECK-LABEL: func @a_narrowing_product_moves_to_the_sources(
// CHECK:         arith.mulf
// CHECK:         %[[U:.*]] = graph.gather {{.*}} tensor<?x4xf32>
// CHECK-NEXT:    graph.reduce addf %{{.*}}, %[[U]]
func.func @a_narrowing_product_moves_to_the_sources(%g: !g, %x: !wides, %w: tensor<8x4xf32>) -> !narrows {
  %zero = arith.constant dense<0.0> : !narrow
  %h = graph.update_all %g : !g src(%x : !wides) message(%u: !wide) {
    // expected-remark @below {{moved a product from the edges to the source nodes}}
    %m = linalg.vecmat ins(%u, %w : !wide, tensor<8x4xf32>) outs(%zero : !narrow) -> !narrow
    graph.yield %m : !narrow
  } reduce sum -> !narrows
  return %h : !narrows
}

// CHECK-LABEL: func @a_widening_product_and_its_bias_move_past_the_sum(
// CHECK:         %[[U:.*]] = graph.gather {{.*}} tensor<?x4xf32>
// CHECK:         graph.reduce addf %{{.*}}, %[[U]]
// CHECK:         graph.degrees
// CHECK:         arith.select
func.func @a_widening_product_and_its_bias_move_past_the_sum(
    %g: !g, %x: !narrows, %w: tensor<4x8xf32>, %bias: !wide) -> !wides {
  %h = graph.update_all %g : !g src(%x : !narrows) message(%u: !narrow) {
    %m = linalg.vecmat ins(%u, %w : !narrow, tensor<4x8xf32>) outs(%bias : !wide) -> !wide
    graph.yield %m : !wide
    // expected-remark @below {{moved a product past the sum, which now has width 4}}
  } reduce sum -> !wides
  return %h : !wides
}

// CHECK-LABEL: func @a_narrowing_product_moves_before_a_mean(
// CHECK:         graph.reduce addf {{.*}} tensor<?x4xf32>
// CHECK-NOT:     graph.reduce
func.func @a_narrowing_product_moves_before_a_mean(%g: !g, %x: !wides, %w: tensor<8x4xf32>) -> !narrows {
  %zero = arith.constant dense<0.0> : !narrow
  %h = graph.update_all %g : !g src(%x : !wides) message copy_u reduce mean apply(%mean: !wide) {
    // expected-remark @below {{moved a product before the sum, which now has width 4}}
    // expected-remark @below {{moved a product from the edges to the source nodes}}
    %y = linalg.vecmat ins(%mean, %w : !wide, tensor<8x4xf32>) outs(%zero : !narrow) -> !narrow
    graph.yield %y : !narrow
  } -> !narrows
  return %h : !narrows
}

// CHECK-LABEL: func @a_product_splits_over_a_concatenation_and_a_difference(
// CHECK-NOT:     tensor.concat
// CHECK:         %[[U:.*]] = graph.gather %{{.*}}[src]
// CHECK-NOT:     graph.gather
// CHECK:         graph.reduce maximumf first %{{.*}}, %[[U]]
func.func @a_product_splits_over_a_concatenation_and_a_difference(
    %g: !g, %x: !narrows, %w: tensor<8x4xf32>) -> !narrows {
  %zero = arith.constant dense<0.0> : !narrow
  %h = graph.update_all %g : !g src(%x : !narrows) dst(%x : !narrows) message(%u: !narrow, %v: !narrow) {
    %d = arith.subf %u, %v : !narrow
    %pair = tensor.concat dim(0) %v, %d : (!narrow, !narrow) -> !wide
    // expected-remark @below {{split a product with a concatenation into 2 products}}
    // expected-remark @below {{moved a product inside arith.subf}}
    // expected-remark @below {{merged two products of the same rows into one}}
    // expected-remark @below {{to the source nodes}}
    %m = linalg.vecmat ins(%pair, %w : !wide, tensor<8x4xf32>) outs(%zero : !narrow) -> !narrow
    graph.yield %m : !narrow
  // expected-remark @below {{moved arith.addf past the maximum}}
  } reduce max -> !narrows
  return %h : !narrows
}

// CHECK-LABEL: func @a_destination_scale_moves_past_the_sum(
// CHECK:         graph.reduce addf
// CHECK:         arith.divf
// CHECK:         arith.select
func.func @a_destination_scale_moves_past_the_sum(%g: !g, %x: !narrows, %s: tensor<?xf32>) -> !narrows {
  %h = graph.update_all %g : !g src(%x : !narrows) dst(%s : tensor<?xf32>)
      // expected-remark @below {{moved a factor that depends on the destination alone past the sum}}
      message u_div_v reduce sum -> !narrows
  return %h : !narrows
}

// CHECK-LABEL: func @nothing_moves_past_a_maximum(
// CHECK:         arith.mulf
// CHECK:         graph.reduce maximumf
func.func @nothing_moves_past_a_maximum(%g: !g, %x: !narrows, %s: tensor<?xf32>) -> !narrows {
  %h = graph.update_all %g : !g src(%x : !narrows) dst(%s : tensor<?xf32>)
      message u_mul_v reduce max -> !narrows
  return %h : !narrows
}

// CHECK-LABEL: func @only_expensive_work_moves_to_the_sources(
// CHECK:         graph.gather
// CHECK:         math.tanh
// CHECK:         graph.gather
// CHECK:         arith.mulf
func.func @only_expensive_work_moves_to_the_sources(%g: !g, %x: !narrows) -> (!narrows, !narrows) {
  %h:2 = graph.update_all %g : !g src(%x : !narrows) message(%u: !narrow) {
    // expected-remark @below {{moved math.tanh from the edges to the source nodes}}
    %expensive = math.tanh %u : !narrow
    %cheap = arith.mulf %u, %u : !narrow
    graph.yield %expensive, %cheap : !narrow, !narrow
  } reduce [sum, sum] -> !narrows, !narrows
  return %h#0, %h#1 : !narrows, !narrows
}
