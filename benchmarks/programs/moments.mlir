// The mean, maximum, minimum and standard deviation of each node's in-neighbours.
!row = tensor<${width}xf32>
!rows = tensor<?x${width}xf32>

func.func @moments(%g: !graph.graph<i32>, %x: !rows) -> (!rows, !rows, !rows, !rows) {
  %h:4 = graph.update_all %g : !graph.graph<i32> src(%x : !rows)
      message copy_u
      reduce(%mailbox: !rows) {
        %squares = arith.mulf %mailbox, %mailbox : !rows
        %mean = graph.aggregate mean %mailbox : !rows -> !row
        %max = graph.aggregate max %mailbox : !rows -> !row
        %min = graph.aggregate min %mailbox : !rows -> !row
        %mean_square = graph.aggregate mean %squares : !rows -> !row
        graph.yield %mean, %max, %min, %mean_square : !row, !row, !row, !row
      }
      apply(%mean: !row, %max: !row, %min: !row, %mean_square: !row) {
        %zero = arith.constant dense<0.0> : !row
        %epsilon = arith.constant dense<1.0e-5> : !row
        %squared_mean = arith.mulf %mean, %mean : !row
        %difference = arith.subf %mean_square, %squared_mean : !row
        %variance = arith.maximumf %difference, %zero : !row
        %padded = arith.addf %variance, %epsilon : !row
        %deviation = math.sqrt %padded : !row
        graph.yield %mean, %max, %min, %deviation : !row, !row, !row, !row
      } -> !rows, !rows, !rows, !rows
  return %h#0, %h#1, %h#2, %h#3 : !rows, !rows, !rows, !rows
}
