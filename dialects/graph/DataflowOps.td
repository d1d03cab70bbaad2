// The dataflow form: whole-graph tensors. Everything dense in it is upstream's.

def Graph_GatherOp : Graph_Op<"gather", [Pure, AllTypesMatch<["input", "result"]>]> {
  let summary = "Give each edge a row of a tensor";
  let description = [{
    `result[e] = input[key(e)]`. With the key `edge` it changes no value, and marks the rows as this
    graph's edges, so that what is computed from them can stay out of memory.

    ```mlir
    %u = graph.gather %g[src], %x : !graph.graph<i32>, tensor<?x4xf32>
    ```
  }];
  let arguments = (ins Graph_GraphType:$graph, Graph_Key:$key, Graph_Rows:$input);
  let results = (outs Graph_Rows:$result);
  let assemblyFormat = [{
    $graph `[` $key `]` `,` $input attr-dict `:` qualified(type($graph)) `,` type($input)
  }];
  let hasVerifier = 1;
}

def Graph_ReduceOp : Graph_Op<"reduce", [Pure, AllTypesMatch<["input", "result"]>]> {
  let summary = "Combine the rows of each destination's in-edges";
  let description = [{
    The initial value is the combiner's identity, which is what a destination without in-edges
    gets. Combiners are associative, so a long row may be reduced in parts. Edges that tie for a
    maximum or a minimum share its gradient evenly; with `first`, the lowest edge id takes it all.

    ```mlir
    %h = graph.reduce addf %g, %m : !graph.graph<i32>, tensor<?x4xf32>
    ```
  }];
  let arguments = (ins AtomicRMWKindAttr:$combiner, Graph_GraphType:$graph, Graph_Rows:$input,
                       UnitAttr:$first);
  let results = (outs Graph_Rows:$result);
  let assemblyFormat = [{
    $combiner (`first` $first^)? $graph `,` $input attr-dict `:` qualified(type($graph)) `,` type($input)
  }];
  let hasVerifier = 1;
}

def Graph_TotalOp : Graph_Op<"total", [Pure]> {
  let summary = "Sum all rows";
  let description = [{
    The adjoint of giving every node or edge the same value, so it is where a weight's gradient ends.
    Rows are summed in an order that does not depend on the number of threads.

    ```mlir
    %s = graph.total %x : tensor<?x4xf32> -> tensor<4xf32>
    ```
  }];
  let arguments = (ins Graph_Rows:$input);
  let results = (outs Graph_Row:$result);
  let builders = [OpBuilder<(ins "::mlir::Value":$input),
                            [{ build($_builder, $_state, rowType(input.getType()), input); }]>];
  let assemblyFormat = "$input attr-dict `:` type($input) `->` type($result)";
  let hasVerifier = 1;
}

def Graph_SelectEdgesOp : Graph_Op<"select_edges", [Pure, AllTypesMatch<["graph", "result"]>]> {
  let summary = "The graph of some edges, on the same nodes";
  let description = [{
    Takes the `in_edges` or `out_edges` of a set of nodes, the listed `edge_ids`, or the lowest edge
    id of each of the `pairs`. The edges are numbered afresh in the order of their old ids, which
    become their `origin`. An id out of range, or a pair that is no edge, fails the call.

    ```mlir
    %s = graph.select_edges in_edges %g, %v : !graph.graph<i32>, tensor<?xi32>
    ```
  }];
  let arguments = (ins Graph_Selection:$selection, Graph_GraphType:$graph, Variadic<Graph_Ids>:$ids);
  let results = (outs Graph_GraphType:$result);
  let assemblyFormat = [{
    $selection $graph `,` $ids attr-dict `:` qualified(type($graph)) `,` type($ids)
  }];
  let hasVerifier = 1;
}

def Graph_RequireEqualOp : Graph_Op<"require_equal", [MemoryEffects<[MemWrite]>]> {
  let summary = "Fail the call unless two counts are equal";
  let description = [{
    The status quotes the rule and both counts. Passes after normalisation rely on these checks,
    and add none of their own.

    ```mlir
    graph.require_equal %rows, %sources, "argument 1 needs one row per source node"
    ```
  }];
  let arguments = (ins Index:$actual, Index:$expected, StrAttr:$rule);
  let assemblyFormat = "$actual `,` $expected `,` $rule attr-dict";
}
