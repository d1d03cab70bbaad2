// RUN: edgewise-opt %s --graph-normalize --split-input-file --verify-diagnostics

// expected-error @below {{cannot have 'tensor<4x?xf32>' as argument 0}}
func.func @dynamic_width(%x: tensor<4x?xf32>) {
  return
}

// -----

func.func @two_dynamic_axes(%n: index) {
  // expected-error @below {{a tensor may have one dynamic axis at most}}
  %t = tensor.empty(%n, %n) : tensor<?x?xf32>
  return
}

// -----

func.func @huge_row() {
  // expected-error @below {{may have 2147483648 elements at most}}
  %t = tensor.empty() : tensor<4294967296x4294967296xf32>
  return
}

// -----

func.func @whole_graph_tensor_in_a_region(%g: !graph.graph<i32>, %x: tensor<?x4xf32>) {
  %h = graph.apply_edges %g : !graph.graph<i32> src(%x : tensor<?x4xf32>) message(%u: tensor<4xf32>) {
    // expected-error @below {{pass it in src(...), dst(...) or edge(...) instead}}
    %all = math.exp %x : tensor<?x4xf32>
    graph.yield %u : tensor<4xf32>
  } -> tensor<?x4xf32>
  return
}

// -----

func.func @reduction_over_all_nodes(%x: tensor<?x4xf32>, %zero: tensor<4xf32>) {
  // expected-error @below {{only a mailbox in a reduce region allows}}
  %sum = linalg.reduce { arith.addf } ins(%x : tensor<?x4xf32>) outs(%zero : tensor<4xf32>) dimensions = [0]
  return
}

// -----

func.func @order_dependent_fold(%g: !graph.graph<i32>, %x: tensor<?x4xf32>, %init: tensor<4xf32>) {
  %h = graph.update_all %g : !graph.graph<i32> src(%x : tensor<?x4xf32>) message copy_u
      reduce(%box: tensor<?x4xf32>) {
    // expected-error @below {{needs to combine the accumulator of result 0 through one add, mul}}
    %r = linalg.reduce ins(%box : tensor<?x4xf32>) outs(%init : tensor<4xf32>) dimensions = [0]
        (%m: f32, %state: f32) {
      %t = math.tanh %state : f32
      %next = arith.addf %t, %m : f32
      linalg.yield %next : f32
    }
    graph.yield %r : tensor<4xf32>
  } -> tensor<?x4xf32>
  return
}

// -----

func.func @reshape_across_rows(%x: tensor<?x4xf32>) {
  // expected-error @below {{needs to leave the dynamic axis alone}}
  %flat = tensor.collapse_shape %x [[0, 1]] : tensor<?x4xf32> into tensor<?xf32>
  return
}

// -----

func.func @control_flow(%c: i1) {
  // expected-error @below {{is not compiled}}
  scf.if %c {
  }
  return
}

// -----

func.func @recursion() {
  // expected-error @below {{recurses}}
  func.call @recursion() : () -> ()
  return
}

// -----

func.func @index_out_of_range(%w: tensor<4xf32>) {
  %c4 = arith.constant 4 : index
  // expected-error @below {{reads index 4 of an axis of 4}}
  %e = tensor.extract %w[%c4] : tensor<4xf32>
  return
}

// -----

func.func private @never() {
  llvm.unreachable
}
func.func @callee_without_return() {
  // expected-error @below {{needs 'never' to be one block that returns}}
  call @never() : () -> ()
  return
}

// -----

func.func @graph_as_a_number(%c: i1, %g: !graph.graph<i32>) {
  // expected-error @below {{cannot take or give a graph}}
  %either = arith.select %c, %g, %g : !graph.graph<i32>
  return
}

// -----

// The last index would wrap around to 4, which is in range.
func.func @slice_past_64_bits(%x: tensor<8xf32>) -> tensor<5xf32> {
  %stride = arith.constant 4611686018427387905 : index
  // expected-error @below {{reaches past 64-bit indices, with a stride of 4611686018427387905}}
  %y = tensor.extract_slice %x[0] [5] [%stride] : tensor<8xf32> to tensor<5xf32>
  return %y : tensor<5xf32>
}

// -----

func.func @padding_past_64_bits(%x: tensor<8xf32>, %fill: f32) -> tensor<6xf32> {
  %most = arith.constant 9223372036854775807 : index
  // expected-error @below {{needs constant padding of at least 0, on static axes}}
  %y = tensor.pad %x low[%most] high[%most] {
  ^bb0(%i: index):
    tensor.yield %fill : f32
  } : tensor<8xf32> to tensor<6xf32>
  return %y : tensor<6xf32>
}

// -----

func.func @result_too_wide(%x: tensor<?x8xf32>, %w: tensor<8x4xf32>) -> tensor<?x8xf32> {
  // expected-error @below {{needs axis 1 of operand 2 to have length 4, got 'tensor<?x8xf32>'}}
  %y = linalg.matmul ins(%x, %w : tensor<?x8xf32>, tensor<8x4xf32>) outs(%x : tensor<?x8xf32>) -> tensor<?x8xf32>
  return %y : tensor<?x8xf32>
}

// -----

func.func @matrix_too_tall(%x: tensor<?x8xf32>, %w: tensor<16x8xf32>) -> tensor<?x8xf32> {
  // expected-error @below {{needs axis 0 of operand 1 to have length 8, got 'tensor<16x8xf32>'}}
  %y = linalg.matmul ins(%x, %w : tensor<?x8xf32>, tensor<16x8xf32>) outs(%x : tensor<?x8xf32>) -> tensor<?x8xf32>
  return %y : tensor<?x8xf32>
}
