// RUN: edgewise-opt %s --graph-normalize --graph-fuse=remarks=0 -o %t
// RUN: edgewise-opt %t --convert-graph-to-sparse=cpu=x86-64-v3 | FileCheck %s --check-prefixes=CHECK,AVX2
// RUN: edgewise-opt %t --convert-graph-to-sparse=cpu=x86-64-v4 | FileCheck %s --check-prefixes=CHECK,AVX512
// RUN: edgewise-compile %s --cpu=x86-64-v4 --emit=assembly -o - | FileCheck %s --check-prefix=ASM \
// RUN:   --implicit-check-not=malloc --implicit-check-not=expf
!g = !graph.graph<i32>

// CHECK-LABEL: func @odd_width(
// CHECK:         graph.launch {{.*}} #graph.schedule<traversal = csc, sweeps = 1,
func.func @odd_width(%g: !g, %x: tensor<?x19xf32>, %w: tensor<?xf32>) -> tensor<?x19xf32> {
  %h = graph.update_all %g : !g src(%x : tensor<?x19xf32>) edge(%w : tensor<?xf32>)
      message u_mul_e reduce sum -> tensor<?x19xf32>
  return %h : tensor<?x19xf32>
}

// CHECK-LABEL: func @wide_rows(
func.func @wide_rows(%g: !g, %x: tensor<?x1024xf32>) -> tensor<?x1024xf32> {
  %h = graph.update_all %g : !g src(%x : tensor<?x1024xf32>) message copy_u reduce sum -> tensor<?x1024xf32>
  return %h : tensor<?x1024xf32>
}

// Edge results alone need no compressed format.
// CHECK-LABEL: func @edge_values(
// CHECK-NOT:     graph.adjacency
// CHECK:         #graph.schedule<traversal = edges,
func.func @edge_values(%g: !g, %x: tensor<?xf32>) -> tensor<?xf32> {
  %s = graph.apply_edges %g : !g src(%x : tensor<?xf32>) dst(%x : tensor<?xf32>) message u_sub_v -> tensor<?xf32>
  %p = math.exp %s : tensor<?xf32>
  return %p : tensor<?xf32>
}

// Accumulators stay in registers, the tail is masked, and gathered rows are prefetched.
// CHECK-LABEL: func private @kernel(
// CHECK:         sparse_tensor.positions
// CHECK:         sparse_tensor.coordinates
// AVX2:          scf.for {{.*}} -> (vector<8xf32>, vector<8xf32>, vector<3xf32>)
// AVX512:        scf.for {{.*}} -> (vector<16xf32>, vector<3xf32>)
// CHECK:           math.fma
// CHECK:           vector.maskedload
// CHECK:           memref.prefetch
// AVX512:        vector.maskedstore

// A wide row is a loop over tiles.
// CHECK-LABEL: func private @kernel_0(
// AVX2:          scf.for {{.*}} to %c1024 step %c64
// AVX512:        scf.for {{.*}} to %c1024 step %c256

// One number for each edge still fills vectors: four at once, for a long chain of ops.
// CHECK-LABEL: func private @kernel_1(
// AVX2:          math.exp {{.*}} : vector<32xf32>
// AVX512:        math.exp {{.*}} : vector<64xf32>

// ASM: vfmadd{{.*}}%zmm
