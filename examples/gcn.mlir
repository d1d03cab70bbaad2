// A two-layer GCN (Kipf and Welling, 2017). The input and output widths are Cora's.
!scalars = tensor<?xf32>
!features = tensor<?x1433xf32>
!hidden = tensor<?x64xf32>
!hidden_row = tensor<64xf32>
!classes = tensor<?x7xf32>
!class_row = tensor<7xf32>
!weight1 = tensor<1433x64xf32>
!weight2 = tensor<64x7xf32>

func.func @gcn(%input: !graph.graph<i32>, %x: !features,
               %w1: !weight1, %b1: !hidden_row, %w2: !weight2, %b2: !class_row) -> !classes {
  %zero = arith.constant 0.0 : f32
  %g = graph.add_self_loops %input : !graph.graph<i32>
  %nodes = graph.count %g[dst] : !graph.graph<i32>
  %counts = graph.degrees %g : !graph.graph<i32>
  %degrees = arith.sitofp %counts : tensor<?xi64> to !scalars
  %norm = math.rsqrt %degrees : !scalars

  %zeros1 = tensor.splat %zero[%nodes] : !hidden
  %z1 = linalg.matmul ins(%x, %w1 : !features, !weight1) outs(%zeros1 : !hidden) -> !hidden
  %h = graph.update_all %g : !graph.graph<i32>
      src(%z1, %norm : !hidden, !scalars) dst(%norm : !scalars)
      message(%z_u: !hidden_row, %norm_u: tensor<f32>, %norm_v: tensor<f32>) {
        %weight = arith.mulf %norm_u, %norm_v : tensor<f32>
        %m = graph.binary mul %z_u, %weight : !hidden_row, tensor<f32> -> !hidden_row
        graph.yield %m : !hidden_row
      }
      reduce sum
      apply(%sum: !hidden_row) {
        %floor = arith.constant dense<0.0> : !hidden_row
        %biased = arith.addf %sum, %b1 : !hidden_row
        %relu = arith.maximumf %biased, %floor : !hidden_row
        graph.yield %relu : !hidden_row
      } -> !hidden

  %zeros2 = tensor.splat %zero[%nodes] : !classes
  %z2 = linalg.matmul ins(%h, %w2 : !hidden, !weight2) outs(%zeros2 : !classes) -> !classes
  %logits = graph.update_all %g : !graph.graph<i32>
      src(%z2, %norm : !classes, !scalars) dst(%norm : !scalars)
      message(%z_u: !class_row, %norm_u: tensor<f32>, %norm_v: tensor<f32>) {
        %weight = arith.mulf %norm_u, %norm_v : tensor<f32>
        %m = graph.binary mul %z_u, %weight : !class_row, tensor<f32> -> !class_row
        graph.yield %m : !class_row
      }
      reduce sum
      apply(%sum: !class_row) {
        %biased = arith.addf %sum, %b2 : !class_row
        graph.yield %biased : !class_row
      } -> !classes
  return %logits : !classes
}
