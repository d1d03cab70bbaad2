// GATv2's aggregation: xl[u], weighted by the softmax of att . leaky_relu(xl[u] + xr[v]).
!row = tensor<${heads}x${depth}xf32>
!rows = tensor<?x${heads}x${depth}xf32>
!score = tensor<${heads}xf32>
!scores = tensor<?x${heads}xf32>

func.func @gatv2(%g: !graph.graph<i32>, %xl: !rows, %xr: !rows, %att: !row) -> !rows {
  %h = graph.update_all %g : !graph.graph<i32> src(%xl : !rows) dst(%xr : !rows)
      message(%xl_u: !row, %xr_v: !row) {
        %zero = arith.constant dense<0.0> : !row
        %slope = arith.constant dense<0.2> : !row
        %sum = arith.addf %xl_u, %xr_v : !row
        %positive = arith.cmpf ogt, %sum, %zero : !row
        %leak = arith.mulf %sum, %slope : !row
        %hidden = arith.select %positive, %sum, %leak : tensor<${heads}x${depth}xi1>, !row
        %dot = graph.binary dot %hidden, %att : !row, !row -> tensor<${heads}x1xf32>
        %logit = tensor.collapse_shape %dot [[0, 1]] : tensor<${heads}x1xf32> into !score
        graph.yield %logit, %xl_u : !score, !row
      }
      reduce(%logits: !scores, %values: !rows) {
        %c0 = arith.constant 0 : index
        %degree = tensor.dim %logits, %c0 : !scores
        %per_head = tensor.empty(%degree) : !scores
        %alpha = linalg.softmax dimension(0) ins(%logits : !scores) outs(%per_head : !scores)
            -> !scores
        %per_value = tensor.empty(%degree) : !rows
        %spread = linalg.broadcast ins(%alpha : !scores) outs(%per_value : !rows) dimensions = [2]
        %weighted = arith.mulf %spread, %values : !rows
        %sum = graph.aggregate sum %weighted : !rows -> !row
        graph.yield %sum : !row
      } -> !rows
  return %h : !rows
}
