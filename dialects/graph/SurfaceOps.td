// The surface form: the ops that people write.

defvar Graph_Operands = [{
  (`src` `(` $src^ `:` type($src) `)`)? (`dst` `(` $dst^ `:` type($dst) `)`)?
  (`edge` `(` $edge^ `:` type($edge) `)`)?
  `message` `` custom<Message>($message, ref(type($src)), ref(type($dst)), ref(type($edge)))
}];

class Graph_MessagePassingOp<string mnemonic, dag selection, string selectionFormat>
    : Graph_Op<mnemonic, [AttrSizedOperandSegments, Graph_MessagePassingOpInterface,
                          RecursiveMemoryEffects]> {
  let arguments = !con((ins Graph_GraphType:$graph), selection,
                       (ins Variadic<Graph_Rows>:$src, Variadic<Graph_Rows>:$dst,
                            Variadic<Graph_Rows>:$edge));
  let results = (outs Variadic<Graph_Rows>:$outputs);
  let regions = (region SizedRegion<1>:$message, SizedRegion<1>:$reduce, MaxSizedRegion<1>:$apply);
  let assemblyFormat = !strconcat("$graph `:` qualified(type($graph))", selectionFormat,
                                  Graph_Operands, [{
    `reduce` `` custom<Reduce>($reduce, ref($message)) (`apply` `` custom<Function>($apply)^)?
    attr-dict `->` type($outputs)
  }]);
  let hasRegionVerifier = 1;
}

class Graph_PartialOp<string mnemonic, string keyword, string selection>
    : Graph_MessagePassingOp<mnemonic, (ins Variadic<Graph_Ids>:$ids, Variadic<Graph_Rows>:$into),
          " `" # keyword # "` `(` $ids `:` type($ids) `)` (`into` `(` $into^ `:` type($into) `)`)?"> {
  let extraClassDeclaration = "std::optional<Selection> getSelection() { return " # selection # "; }";
}

def Graph_UpdateAllOp : Graph_MessagePassingOp<"update_all", (ins), ""> {
  let summary = "Send a message along every edge, and reduce them at each destination";
  let description = [{
    `message` runs for each edge, on its row of every `src`, `dst` and `edge` operand. `reduce` runs
    for each destination, on one mailbox per message: the messages of its in-edges, in ascending edge
    id. A destination without in-edges gets 0 instead. The optional `apply` then runs for every
    destination. `reduce` and `apply` may also take the node's row of every `dst` operand.

    A builtin's name, or a list of them, stands for a short `message` or `reduce` region.

    ```mlir
    %h = graph.update_all %g : !graph.graph<i32> src(%x : tensor<?x4xf32>) edge(%w : tensor<?xf32>)
        message u_mul_e reduce sum -> tensor<?x4xf32>
    ```
  }];
  let extraClassDeclaration = [{
    std::optional<Selection> getSelection() { return std::nullopt; }
    ::mlir::ValueRange getIds() { return {}; }
    ::mlir::ValueRange getInto() { return {}; }
  }];
}

def Graph_PullOp : Graph_PartialOp<"pull", "nodes", "Selection::InEdges"> {
  let summary = "Update the given destinations from their in-edges";
  let description = [{
    As `graph.update_all`, for the rows of `nodes`, taken as a set. The other rows are those of
    `into`, or 0 without it.

    ```mlir
    %h = graph.pull %g : !graph.graph<i32> nodes(%v : tensor<?xi32>) into(%x : tensor<?x4xf32>)
        src(%x : tensor<?x4xf32>) message copy_u reduce max -> tensor<?x4xf32>
    ```
  }];
}

def Graph_PushOp : Graph_PartialOp<"push", "nodes", "Selection::OutEdges"> {
  let summary = "Send along the out-edges of the given sources";
  let description = [{
    As `graph.send_and_recv` on the out-edges of `nodes`, taken as a set.

    ```mlir
    %h = graph.push %g : !graph.graph<i32> nodes(%u : tensor<?xi32>)
        src(%x : tensor<?x4xf32>) message copy_u reduce sum -> tensor<?x4xf32>
    ```
  }];
}

def Graph_SendAndRecvOp : Graph_PartialOp<"send_and_recv", "edges",
    "getIds().size() == 2 ? Selection::Pairs : Selection::EdgeIds"> {
  let summary = "Send along the given edges, and update their destinations";
  let description = [{
    As `graph.update_all` on these edges alone, for the rows that receive a message. The other rows
    are those of `into`, or 0 without it. One operand lists edge ids, and a repeated id sends twice.
    Two list sources and destinations: a pair means the lowest edge id that joins it, and one that
    is no edge fails the call.

    ```mlir
    %h = graph.send_and_recv %g : !graph.graph<i32> edges(%ids : tensor<?xi32>)
        src(%x : tensor<?x4xf32>) message copy_u reduce mean -> tensor<?x4xf32>
    ```
  }];
}

def Graph_ApplyEdgesOp
    : Graph_Op<"apply_edges", [AttrSizedOperandSegments, RecursiveMemoryEffects]> {
  let summary = "Compute values for every edge";
  let description = [{
    Runs `message` as `graph.update_all` does, and returns the messages by edge id.

    ```mlir
    %s = graph.apply_edges %g : !graph.graph<i32> src(%k : tensor<?x4xf32>)
        dst(%q : tensor<?x4xf32>) message u_dot_v -> tensor<?x1xf32>
    ```
  }];
  let arguments = (ins Graph_GraphType:$graph, Variadic<Graph_Rows>:$src,
                       Variadic<Graph_Rows>:$dst, Variadic<Graph_Rows>:$edge);
  let results = (outs Variadic<Graph_Rows>:$outputs);
  let regions = (region SizedRegion<1>:$message);
  let assemblyFormat = !strconcat("$graph `:` qualified(type($graph))", Graph_Operands,
                                  "attr-dict `->` type($outputs)");
  let hasRegionVerifier = 1;
}

def Graph_YieldOp : Graph_Op<"yield", [Pure, Terminator,
    ParentOneOf<["UpdateAllOp", "PullOp", "PushOp", "SendAndRecvOp", "ApplyEdgesOp", "KernelOp",
                 "SweepOp"]>]> {
  let summary = "End a region with its values";
  let description = [{
    The values are tensors; the op that owns the region says what becomes of them.

    ```mlir
    graph.yield %score, %value : tensor<f32>, tensor<4xf32>
    ```
  }];
  let arguments = (ins Variadic<AnyRankedTensor>:$values);
  let assemblyFormat = "$values attr-dict `:` type($values)";
}

def Graph_BinaryOp : Graph_Op<"binary", [Pure]> {
  let summary = "A builtin message operator, with broadcasting";
  let description = [{
    Adds, subtracts, multiplies or divides two tensors of one floating-point type, broadcasting by
    NumPy's rule. `dot` contracts the last axes, which must be equal, and leaves one of length 1.

    ```mlir
    %m = graph.binary mul %u, %e : tensor<8x4xf32>, tensor<8x1xf32> -> tensor<8x4xf32>
    ```
  }];
  let arguments = (ins Graph_BinaryKind:$kind, RankedTensorOf<[AnyFloat]>:$lhs,
                       RankedTensorOf<[AnyFloat]>:$rhs);
  let results = (outs AnyRankedTensor:$result);
  let assemblyFormat = "$kind $lhs `,` $rhs attr-dict `:` type($lhs) `,` type($rhs) `->` type($result)";
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    static ::mlir::FailureOr<::mlir::RankedTensorType>
    inferType(BinaryKind kind, ::mlir::RankedTensorType lhs, ::mlir::RankedTensorType rhs,
              ::llvm::function_ref<::mlir::InFlightDiagnostic()> emitError);
  }];
}

def Graph_AggregateOp : Graph_Op<"aggregate", [Pure]> {
  let summary = "A builtin reducer over a mailbox";
  let description = [{
    The sum, mean, maximum, minimum or product along a mailbox's first axis. Half precision
    accumulates in f32, and NaN propagates. Integers are signed, and have no mean. The gradient of a
    maximum or a minimum goes to one message: on a tie, the one with the lowest edge id.

    ```mlir
    %r = graph.aggregate max %mailbox : tensor<?x4xf32> -> tensor<4xf32>
    ```
  }];
  let arguments = (ins Graph_Reducer:$reducer, Graph_Rows:$mailbox);
  let results = (outs Graph_Row:$result);
  let assemblyFormat = "$reducer $mailbox attr-dict `:` type($mailbox) `->` type($result)";
  let hasVerifier = 1;
}

def Graph_DetachOp : Graph_Op<"detach", [Pure, Elementwise, SameOperandsAndResultType]> {
  let summary = "The same value, without a gradient";
  let description = [{
    Differentiation treats the result as a constant. It takes scalars and tensors alike.

    ```mlir
    %c = graph.detach %x : tensor<4xf32>
    ```
  }];
  let arguments = (ins FloatLike:$input);
  let results = (outs FloatLike:$result);
  let assemblyFormat = "$input attr-dict `:` type($input)";
}

def Graph_RandomOp : Graph_Op<"random", [Pure]> {
  let summary = "Uniform random numbers that can be computed again";
  let description = [{
    Each element is a multiple of 2^-24 in [0, 1), and a function of `seed`, `stream`, `id` and its
    place in the row alone. `id` is one edge's or node's id, or has a row for each of the result's.

    ```mlir
    %u = graph.random %seed, %edge stream 0 : tensor<i64> -> tensor<8xf32>
    ```
  }];
  let arguments = (ins Graph_Count:$seed, AnyTypeOf<[Graph_Count, Graph_Counts]>:$id,
                       I64Attr:$stream);
  let results = (outs RankedTensorOf<[F32, F64]>:$result);
  let assemblyFormat = "$seed `,` $id `stream` $stream attr-dict `:` type($id) `->` type($result)";
  let hasVerifier = 1;
}

def Graph_EdgeSoftmaxOp : Graph_Op<"edge_softmax", [Pure, AllTypesMatch<["logits", "result"]>]> {
  let summary = "Softmax over each destination's in-edges";
  let description = [{
    Normalises each element of the edge rows separately, after subtracting its group's maximum. A
    logit of `-inf` gets weight 0, even where the whole group is `-inf`.

    ```mlir
    %a = graph.edge_softmax %g, %logits : !graph.graph<i32>, tensor<?x8xf32>
    ```
  }];
  let arguments = (ins Graph_GraphType:$graph, Graph_Rows:$logits);
  let results = (outs Graph_Rows:$result);
  let assemblyFormat = "$graph `,` $logits attr-dict `:` qualified(type($graph)) `,` type($logits)";
  let hasVerifier = 1;
}

def Graph_DegreesOp : Graph_Op<"degrees", [Pure]> {
  let summary = "The number of in-edges of each destination";
  let description = [{
    Out-degrees are the degrees of `graph.reverse`.

    ```mlir
    %d = graph.degrees %g : !graph.graph<i32>
    ```
  }];
  let arguments = (ins Graph_GraphType:$graph);
  let results = (outs Graph_Counts:$result);
  let assemblyFormat = "$graph attr-dict `:` qualified(type($graph))";
}

def Graph_EdgesOp : Graph_Op<"edges", [Pure]> {
  let summary = "One number for each edge";
  let description = [{
    Each edge's source (`src`), destination (`dst`), own id (`edge`), id in the graph that it was
    selected from (`origin`), or place in its destination's mailbox (`position`).

    ```mlir
    %u = graph.edges %g[src] : !graph.graph<i32>
    ```
  }];
  let arguments = (ins Graph_GraphType:$graph, Graph_Key:$key);
  let results = (outs Graph_Counts:$result);
  let assemblyFormat = "$graph `[` $key `]` attr-dict `:` qualified(type($graph))";
}

def Graph_CountOp : Graph_Op<"count", [Pure]> {
  let summary = "The number of sources, destinations or edges";
  let description = [{
    `origin` counts the edges of the graph that this one was selected from.

    ```mlir
    %n = graph.count %g[dst] : !graph.graph<i32>
    ```
  }];
  let arguments = (ins Graph_GraphType:$graph, Graph_Key:$key);
  let results = (outs Index:$result);
  let assemblyFormat = "$graph `[` $key `]` attr-dict `:` qualified(type($graph))";
  let hasVerifier = 1;
}

class Graph_DerivedGraphOp<string mnemonic> : Graph_Op<mnemonic, [Pure, SameOperandsAndResultType]> {
  let arguments = (ins Graph_GraphType:$graph);
  let results = (outs Graph_GraphType:$result);
  let assemblyFormat = "$graph attr-dict `:` qualified(type($graph))";
}

def Graph_ReverseOp : Graph_DerivedGraphOp<"reverse"> {
  let summary = "The graph with every edge turned round";
  let description = [{
    Edge ids stay, so edge data serves both graphs. The runtime keeps the result with its operand.

    ```mlir
    %r = graph.reverse %g : !graph.graph<i32>
    ```
  }];
}

def Graph_AddSelfLoopsOp : Graph_DerivedGraphOp<"add_self_loops"> {
  let summary = "The graph with one more edge from each node to itself";
  let description = [{
    The new edges follow the others, in node order. The call fails unless there are as many sources
    as destinations. The runtime keeps the result with its operand.

    ```mlir
    %l = graph.add_self_loops %g : !graph.graph<i32>
    ```
  }];
}

def Graph_FromCooOp : Graph_Op<"from_coo", [Pure, AllTypesMatch<["src", "dst"]>]> {
  let summary = "A graph from an edge list";
  let description = [{
    Edge `i` goes from `src[i]` to `dst[i]`. An id out of range fails the call.

    ```mlir
    %g = graph.from_coo %src, %dst, %n, %n : tensor<?xi32> -> !graph.graph<i32>
    ```
  }];
  let arguments = (ins Graph_Ids:$src, Graph_Ids:$dst, Index:$numSrc, Index:$numDst);
  let results = (outs Graph_GraphType:$result);
  let assemblyFormat = [{
    $src `,` $dst `,` $numSrc `,` $numDst attr-dict `:` type($src) `->` qualified(type($result))
  }];
  let hasVerifier = 1;
}

def Graph_LookupOp : Graph_Op<"lookup", [Pure, AllTypesMatch<["table", "result"]>]> {
  let summary = "Rows of a table, by id";
  let description = [{
    `result[i] = table[ids[i]]`. An id out of range fails the call. As an `edge` operand, the rows are
    read from the table and never stored, and products with them run over the edges of one id after
    another. So a table may hold a matrix for each type of edge or node.

    ```mlir
    %w = graph.lookup %weights, %types : tensor<?x16x16xf32>, tensor<?xi64>
    ```
  }];
  let arguments = (ins Graph_Rows:$table, Graph_Ids:$ids);
  let results = (outs Graph_Rows:$result);
  let assemblyFormat = "$table `,` $ids attr-dict `:` type($table) `,` type($ids)";
}

def Graph_NodesOp : Graph_Op<"nodes", [Pure]> {
  let summary = "One id for each node";
  let description = [{
    The ids of the sources (`src`) or the destinations (`dst`), which count from 0, or each source's
    id in the graph that a block was sampled from (`origin`). They have the graph's id type.

    ```mlir
    %inputs = graph.nodes %block[origin] : !graph.graph<i32> -> tensor<?xi32>
    ```
  }];
  let arguments = (ins Graph_GraphType:$graph, Graph_Key:$key);
  let results = (outs Graph_Ids:$result);
  let assemblyFormat = "$graph `[` $key `]` attr-dict `:` qualified(type($graph)) `->` type($result)";
  let hasVerifier = 1;
}

def Graph_SampleOp : Graph_Op<"sample", [Pure, AllTypesMatch<["graph", "result"]>]> {
  let summary = "A block of randomly chosen in-edges";
  let description = [{
    Takes up to `fanout` in-edges of each of `nodes`, or all for -1, and with `replace` exactly that
    many. `weights` makes an edge's chance proportional to its own. The choice is a function of
    `seed` and `stream`. In the block, `nodes` are the destinations and also the first sources;
    `origin` gives a source's or an edge's id in `graph`. A node out of range or repeated, or a
    negative or NaN weight on one of their in-edges, fails the call. It runs only on the CPU.

    ```mlir
    %block = graph.sample %g : !graph.graph<i32> nodes(%v : tensor<?xi32>) seed(%seed) stream 0
        fanout 10 weights(%w : tensor<?xf32>)
    ```
  }];
  let arguments = (ins Graph_GraphType:$graph, Graph_Ids:$nodes, Graph_Count:$seed, I64Attr:$stream,
                       I64Attr:$fanout, UnitAttr:$replace,
                       Optional<1DTensorOf<[F32, F64, I1]>>:$weights);
  let results = (outs Graph_GraphType:$result);
  let assemblyFormat = [{
    $graph `:` qualified(type($graph)) `nodes` `(` $nodes `:` type($nodes) `)` `seed` `(` $seed `)`
    `stream` $stream `fanout` $fanout (`replace` $replace^)?
    (`weights` `(` $weights^ `:` type($weights) `)`)? attr-dict
  }];
  let hasVerifier = 1;
}
