// Samples two hops around some nodes, gathers their features, and runs the GraphSAGE of sage.py.
// The input and output widths are Cora's. Weights are laid out as in torch.nn.Linear.
!g = !graph.graph<i32>
!ids = tensor<?xi32>
!features = tensor<?x1433xf32>
!hidden = tensor<?x32xf32>
!hidden_row = tensor<32xf32>
!classes = tensor<?x7xf32>
!class_row = tensor<7xf32>
!weight1 = tensor<32x1433xf32>
!weight2 = tensor<7x32xf32>

#linear = [affine_map<(n, o, i) -> (n, i)>, affine_map<(n, o, i) -> (o, i)>,
           affine_map<(n, o, i) -> (n, o)>]

func.func @classify(%g: !g, %seed: tensor<i64>, %nodes: !ids, %features: !features,
    %neighbors1: !weight1, %self1: !weight1, %bias1: !hidden_row,
    %neighbors2: !weight2, %self2: !weight2, %bias2: !class_row) -> !classes {
  %near = graph.sample %g : !g nodes(%nodes : !ids) seed(%seed) stream 0 fanout 10
  %middle = graph.nodes %near[origin] : !g -> !ids
  %far = graph.sample %g : !g nodes(%middle : !ids) seed(%seed) stream 1 fanout 10
  %inputs = graph.nodes %far[origin] : !g -> !ids
  %zero = arith.constant 0.0 : f32

  %x = graph.lookup %features, %inputs : !features, !ids
  %own_x = graph.lookup %features, %middle : !features, !ids
  %mean1 = graph.update_all %far : !g src(%x : !features) message copy_u reduce mean -> !features
  %num_middle = graph.count %far[dst] : !g
  %empty1 = tensor.empty(%num_middle) : !hidden
  %biases1 = linalg.broadcast ins(%bias1 : !hidden_row) outs(%empty1 : !hidden) dimensions = [0]
  %own1 = linalg.contract indexing_maps = #linear
      ins(%own_x, %self1 : !features, !weight1) outs(%biases1 : !hidden) -> !hidden
  %sum1 = linalg.contract indexing_maps = #linear
      ins(%mean1, %neighbors1 : !features, !weight1) outs(%own1 : !hidden) -> !hidden
  %floor = tensor.splat %zero[%num_middle] : !hidden
  %h = arith.maximumf %sum1, %floor : !hidden

  // A block's destinations are its first sources.
  %first = graph.nodes %near[dst] : !g -> !ids
  %own_h = graph.lookup %h, %first : !hidden, !ids
  %mean2 = graph.update_all %near : !g src(%h : !hidden) message copy_u reduce mean -> !hidden
  %num_nodes = graph.count %near[dst] : !g
  %empty2 = tensor.empty(%num_nodes) : !classes
  %biases2 = linalg.broadcast ins(%bias2 : !class_row) outs(%empty2 : !classes) dimensions = [0]
  %own2 = linalg.contract indexing_maps = #linear
      ins(%own_h, %self2 : !hidden, !weight2) outs(%biases2 : !classes) -> !classes
  %logits = linalg.contract indexing_maps = #linear
      ins(%mean2, %neighbors2 : !hidden, !weight2) outs(%own2 : !classes) -> !classes
  return %logits : !classes
}
