// Graph attention with two heads of four features: each node takes the sum of its in-neighbours'
// rows, weighted by the softmax of leaky_relu(el[u] + er[v]).
!row = tensor<2x4xf32>
!rows = tensor<?x2x4xf32>
!score = tensor<2xf32>
!scores = tensor<?x2xf32>

func.func @gat(%g: !graph.graph<i32>, %x: !rows, %el: !scores, %er: !scores) -> !rows {
  %h = graph.update_all %g : !graph.graph<i32> src(%x, %el : !rows, !scores) dst(%er : !scores)
      message(%x_u: !row, %el_u: !score, %er_v: !score) {
        %slope = arith.constant dense<0.2> : !score
        %sum = arith.addf %el_u, %er_v : !score
        %leak = arith.mulf %sum, %slope : !score
        %logit = arith.maximumf %sum, %leak : !score
        graph.yield %logit, %x_u : !score, !row
      }
      reduce(%logits: !scores, %values: !rows) {
        %alpha = linalg.softmax dimension(0) ins(%logits : !scores) outs(%logits : !scores) -> !scores
        %c0 = arith.constant 0 : index
        %degree = tensor.dim %logits, %c0 : !scores
        %weights = tensor.expand_shape %alpha [[0], [1, 2]] output_shape [%degree, 2, 1]
            : !scores into tensor<?x2x1xf32>
        %weighted = graph.binary mul %weights, %values : tensor<?x2x1xf32>, !rows -> !rows
        %sum = graph.aggregate sum %weighted : !rows -> !row
        graph.yield %sum : !row
      } -> !rows
  return %h : !rows
}
