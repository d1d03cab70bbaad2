// RUN: edgewise-opt %s --graph-normalize --convert-graph-to-linalg | FileCheck %s --check-prefix=LINALG
// RUN: edgewise-opt %s --graph-normalize --convert-graph-to-loops | FileCheck %s --check-prefix=LOOPS \
// RUN:   --implicit-check-not=vector
// RUN: edgewise-opt %s --graph-compile=lowering=sparsifier | FileCheck %s --check-prefix=LLVM \
// RUN:   --implicit-check-not=malloc --implicit-check-not=memrefCopy --implicit-check-not=memcpy
!g = !graph.graph<i32>
!rows = tensor<?x4xf32>

// A maximum is left alone: the sparsifier would treat a missing entry as a zero.
// LINALG:      #[[CSR:.*]] = #sparse_tensor.encoding<{ map = (d0, d1) -> (d0 : dense, d1 : compressed
// LINALG-NOT:  graph.reduce addf
// LINALG:      graph.adjacency
// LINALG:      graph.reduce maximumf
// LINALG:      linalg.generic {{.*}} ins({{.*}} : tensor<?x?xf32, #[[CSR]]>, tensor<?x4xf32>)

// LOOPS:       %[[EDGES:.*]] = graph.count %{{.*}}[edge]
// LOOPS:       graph.launch {{.*}} rows(%[[EDGES]]) #graph.schedule<traversal = once> -> tensor<?x4xf32>
// LOOPS-NOT:   graph.{{gather|reduce}}

// LLVM:        llvm.mlir.global external constant @ew_compiled_module
func.func @sum_and_max(%g: !g, %x: !rows, %w: tensor<?xf32>) -> (!rows, !rows) {
  %h:2 = graph.update_all %g : !g src(%x : !rows) edge(%w : tensor<?xf32>)
      message u_mul_e reduce [sum, max] -> !rows, !rows
  return %h#0, %h#1 : !rows, !rows
}
