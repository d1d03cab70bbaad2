// A two-layer GAT (Velickovic et al., 2018): several heads and an ELU, then a single head.
// The input and output widths are Cora's.
!scalars = tensor<?xf32>
!features = tensor<?x1433xf32>
!hidden = tensor<?x64xf32>
!headed = tensor<?x8x8xf32>
!headed_row = tensor<8x8xf32>
!scores = tensor<?x8xf32>
!score = tensor<8xf32>
!classes = tensor<?x7xf32>
!class_row = tensor<7xf32>
!weight1 = tensor<1433x64xf32>
!weight2 = tensor<64x7xf32>

#per_head_dot = [affine_map<(n, h, d) -> (n, h, d)>, affine_map<(n, h, d) -> (h, d)>,
                 affine_map<(n, h, d) -> (n, h)>]

func.func private @hidden_layer(%g: !graph.graph<i32>, %x: !features, %w: !weight1,
    %a_src: !headed_row, %a_dst: !headed_row, %bias: !headed_row) -> !hidden {
  %zero = arith.constant 0.0 : f32
  %nodes = graph.count %g[dst] : !graph.graph<i32>
  %zero_rows = tensor.splat %zero[%nodes] : !hidden
  %flat = linalg.matmul ins(%x, %w : !features, !weight1) outs(%zero_rows : !hidden) -> !hidden
  %z = tensor.expand_shape %flat [[0], [1, 2]] output_shape [%nodes, 8, 8]
      : !hidden into !headed
  %zero_scores = tensor.splat %zero[%nodes] : !scores
  %el = linalg.contract indexing_maps = #per_head_dot
      ins(%z, %a_src : !headed, !headed_row) outs(%zero_scores : !scores) -> !scores
  %er = linalg.contract indexing_maps = #per_head_dot
      ins(%z, %a_dst : !headed, !headed_row) outs(%zero_scores : !scores) -> !scores

  %h = graph.update_all %g : !graph.graph<i32> src(%z, %el : !headed, !scores) dst(%er : !scores)
      message(%z_u: !headed_row, %el_u: !score, %er_v: !score) {
        %slope = arith.constant dense<0.2> : !score
        %sum = arith.addf %el_u, %er_v : !score
        %leak = arith.mulf %sum, %slope : !score
        %logit = arith.maximumf %sum, %leak : !score
        graph.yield %logit, %z_u : !score, !headed_row
      }
      reduce(%logits: !scores, %values: !headed) {
        %c0 = arith.constant 0 : index
        %degree = tensor.dim %logits, %c0 : !scores
        %per_head = tensor.empty(%degree) : !scores
        %alpha = linalg.softmax dimension(0) ins(%logits : !scores) outs(%per_head : !scores)
            -> !scores
        %per_value = tensor.empty(%degree) : !headed
        %spread = linalg.broadcast ins(%alpha : !scores) outs(%per_value : !headed) dimensions = [2]
        %weighted = arith.mulf %spread, %values : !headed
        %sum = graph.aggregate sum %weighted : !headed -> !headed_row
        graph.yield %sum : !headed_row
      }
      apply(%sum: !headed_row) {
        %floor = arith.constant dense<0.0> : !headed_row
        %biased = arith.addf %sum, %bias : !headed_row
        %positive = arith.cmpf ogt, %biased, %floor : !headed_row
        %saturated = math.expm1 %biased : !headed_row
        %elu = arith.select %positive, %biased, %saturated
            : tensor<8x8xi1>, !headed_row
        graph.yield %elu : !headed_row
      } -> !headed
  %joined = tensor.collapse_shape %h [[0], [1, 2]] : !headed into !hidden
  return %joined : !hidden
}

func.func private @output_layer(%g: !graph.graph<i32>, %x: !hidden, %w: !weight2,
    %a_src: !class_row, %a_dst: !class_row, %bias: !class_row) -> !classes {
  %zero = arith.constant 0.0 : f32
  %nodes = graph.count %g[dst] : !graph.graph<i32>
  %zero_rows = tensor.splat %zero[%nodes] : !classes
  %z = linalg.matmul ins(%x, %w : !hidden, !weight2) outs(%zero_rows : !classes) -> !classes
  %zeros = tensor.splat %zero[%nodes] : !scalars
  %el = linalg.matvec ins(%z, %a_src : !classes, !class_row) outs(%zeros : !scalars) -> !scalars
  %er = linalg.matvec ins(%z, %a_dst : !classes, !class_row) outs(%zeros : !scalars) -> !scalars

  %h = graph.update_all %g : !graph.graph<i32> src(%z, %el : !classes, !scalars) dst(%er : !scalars)
      message(%z_u: !class_row, %el_u: tensor<f32>, %er_v: tensor<f32>) {
        %slope = arith.constant dense<0.2> : tensor<f32>
        %sum = arith.addf %el_u, %er_v : tensor<f32>
        %leak = arith.mulf %sum, %slope : tensor<f32>
        %logit = arith.maximumf %sum, %leak : tensor<f32>
        graph.yield %logit, %z_u : tensor<f32>, !class_row
      }
      reduce(%logits: !scalars, %values: !classes) {
        %c0 = arith.constant 0 : index
        %degree = tensor.dim %logits, %c0 : !scalars
        %per_edge = tensor.empty(%degree) : !scalars
        %alpha = linalg.softmax dimension(0) ins(%logits : !scalars) outs(%per_edge : !scalars)
            -> !scalars
        %start = arith.constant dense<0.0> : !class_row
        %sum = linalg.vecmat ins(%alpha, %values : !scalars, !classes) outs(%start : !class_row)
            -> !class_row
        graph.yield %sum : !class_row
      }
      apply(%sum: !class_row) {
        %biased = arith.addf %sum, %bias : !class_row
        graph.yield %biased : !class_row
      } -> !classes
  return %h : !classes
}

func.func @gat(%input: !graph.graph<i32>, %x: !features,
    %w1: !weight1, %a_src1: !headed_row, %a_dst1: !headed_row, %b1: !headed_row,
    %w2: !weight2, %a_src2: !class_row, %a_dst2: !class_row, %b2: !class_row) -> !classes {
  %g = graph.add_self_loops %input : !graph.graph<i32>
  %h = func.call @hidden_layer(%g, %x, %w1, %a_src1, %a_dst1, %b1)
      : (!graph.graph<i32>, !features, !weight1, !headed_row, !headed_row, !headed_row) -> !hidden
  %logits = func.call @output_layer(%g, %h, %w2, %a_src2, %a_dst2, %b2)
      : (!graph.graph<i32>, !hidden, !weight2, !class_row, !class_row, !class_row) -> !classes
  return %logits : !classes
}
