// RUN: edgewise-opt %s --graph-normalize --graph-reorder --graph-fuse=remarks=0 \
// RUN:   --convert-graph-to-sparse=cpu=x86-64-v3 | FileCheck %s
!row = tensor<16xf32>
!rows = tensor<?x16xf32>

// A product that must stay on edges has a register tile of six edges by two vectors.
// CHECK: scf.for {{.*}} step %c6
// CHECK:   %{{.*}}:12 = scf.for {{.*}} to %c16 step %c1
// CHECK-COUNT-12: math.fma {{.*}} : vector<8xf32>
func.func @edge_mlp(%g: !graph.graph<i32>, %e: !rows, %w: tensor<16x16xf32>) -> !rows {
  %zero = arith.constant dense<0.0> : !row
  %h = graph.update_all %g : !graph.graph<i32> edge(%e : !rows) message(%f: !row) {
    %m = linalg.matvec ins(%w, %f : tensor<16x16xf32>, !row) outs(%zero : !row) -> !row
    graph.yield %m : !row
  } reduce max -> !rows
  return %h : !rows
}
