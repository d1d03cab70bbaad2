// The sum of sigmoid(a[u] + b[v]) * x[u].
!row = tensor<${width}xf32>
!rows = tensor<?x${width}xf32>

func.func @gated_sum(%g: !graph.graph<i32>, %a: !rows, %b: !rows, %x: !rows) -> !rows {
  %h = graph.update_all %g : !graph.graph<i32> src(%a, %x : !rows, !rows) dst(%b : !rows)
      message(%a_u: !row, %x_u: !row, %b_v: !row) {
        %one = arith.constant dense<1.0> : !row
        %sum = arith.addf %a_u, %b_v : !row
        %negated = arith.negf %sum : !row
        %exp = math.exp %negated : !row
        %denominator = arith.addf %one, %exp : !row
        %gate = arith.divf %one, %denominator : !row
        %gated = arith.mulf %gate, %x_u : !row
        graph.yield %gated : !row
      }
      reduce sum -> !rows
  return %h : !rows
}
