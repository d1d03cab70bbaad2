// GAT's aggregation: x[u], weighted by the softmax of leaky_relu(el[u] + er[v]).
!row = tensor<${heads}x${depth}xf32>
!rows = tensor<?x${heads}x${depth}xf32>
!score = tensor<${heads}xf32>
!scores = tensor<?x${heads}xf32>

func.func @gat(%g: !graph.graph<i32>, %x: !rows, %el: !scores, %er: !scores) -> !rows {
  %h = graph.update_all %g : !graph.graph<i32> src(%x, %el : !rows, !scores) dst(%er : !scores)
      message(%x_u: !row, %el_u: !score, %er_v: !score) {
        %zero = arith.constant dense<0.0> : !score
        %slope = arith.constant dense<0.2> : !score
        %sum = arith.addf %el_u, %er_v : !score
        %positive = arith.cmpf ogt, %sum, %zero : !score
        %leak = arith.mulf %sum, %slope : !score
        %logit = arith.select %positive, %sum, %leak : tensor<${heads}xi1>, !score
        graph.yield %logit, %x_u : !score, !row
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
