// Dot-product attention: value[u], weighted by the softmax of query[v] . key[u] / sqrt(depth).
!row = tensor<${heads}x${depth}xf32>
!rows = tensor<?x${heads}x${depth}xf32>
!score = tensor<${heads}xf32>
!scores = tensor<?x${heads}xf32>

func.func @dot_attention(%g: !graph.graph<i32>, %query: !rows, %key: !rows, %value: !rows) -> !rows {
  %h = graph.update_all %g : !graph.graph<i32> src(%key, %value : !rows, !rows) dst(%query : !rows)
      message(%key_u: !row, %value_u: !row, %query_v: !row) {
        %scale = arith.constant dense<${scale}> : !score
        %dot = graph.binary dot %query_v, %key_u : !row, !row -> tensor<${heads}x1xf32>
        %flat = tensor.collapse_shape %dot [[0, 1]] : tensor<${heads}x1xf32> into !score
        %logit = arith.mulf %flat, %scale : !score
        graph.yield %logit, %value_u : !score, !row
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
