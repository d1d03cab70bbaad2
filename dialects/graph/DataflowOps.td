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

def Graph_WithOriginsOp : Graph_Op<"with_origins", [Pure, AllTypesMatch<["graph", "result"]>]> {
  let summary = "The same edges, each with a row of a table as its origin";
  let description = [{
    A gather by `origin` then reads a table of `length` rows, such as the weights of each edge type.
    An id out of range fails the call. The runtime keeps the last few results with their operand.

    ```mlir
    %t = graph.with_origins %g, %types, %length : !graph.graph<i32>, tensor<?xi64>
    ```
  }];
  let arguments = (ins Graph_GraphType:$graph, Graph_Ids:$ids, Index:$length);
  let results = (outs Graph_GraphType:$result);
  let assemblyFormat = "$graph `,` $ids `,` $length attr-dict `:` qualified(type($graph)) `,` type($ids)";
}

def Graph_FromIdsOp : Graph_Op<"from_ids", [Pure]> {
  let summary = "A graph on a table's rows, with a loop for each id";
  let description = [{
    A gather by destination then looks the ids up in a table of `length` rows, and a reduction
    groups by id. An id out of range fails the call.

    ```mlir
    %t = graph.from_ids %types, %length : tensor<?xi64> -> !graph.graph<i64>
    ```
  }];
  let arguments = (ins Graph_Ids:$ids, Index:$length);
  let results = (outs Graph_GraphType:$result);
  let assemblyFormat = "$ids `,` $length attr-dict `:` type($ids) `->` qualified(type($result))";
  let hasVerifier = 1;
}

def Graph_ByOriginOp : Graph_DerivedGraphOp<"by_origin"> {
  let summary = "The graph with each edge's destination and origin swapped";
  let description = [{
    Edge ids stay. Its rows are the segments of edges that share an origin, so a reduction on it is
    the adjoint of a gather by origin. The runtime keeps the result with its operand.

    ```mlir
    %t = graph.by_origin %g : !graph.graph<i32>
    ```
  }];
}

def Graph_DistinctPairsOp : Graph_DerivedGraphOp<"distinct_pairs"> {
  let summary = "The graph with an edge from source to origin for each distinct such pair";
  let description = [{
    What depends on no more than an edge's source and origin is computed once on each of these
    edges, which are ordered by origin. The runtime keeps the result with its operand.

    ```mlir
    %p = graph.distinct_pairs %g : !graph.graph<i32>
    ```
  }];
}

def Graph_NumberPairsOp : Graph_DerivedGraphOp<"number_pairs"> {
  let summary = "The same edges, each with its edge in `graph.distinct_pairs` as its origin";
  let description = [{
    A gather by `origin` then reads what was computed for the pairs.

    ```mlir
    %n = graph.number_pairs %g : !graph.graph<i32>
    ```
  }];
}

def Graph_InMemoryOp : Graph_Op<"in_memory", [Pure, AllTypesMatch<["input", "result"]>]> {
  let summary = "The same rows, stored";
  let description = [{
    No work moves across it, and the result is no longer a value on some graph's edges. So the rows
    that a look-up gives are nodes like any others.

    ```mlir
    %y = graph.in_memory %x : tensor<?x4xf32>
    ```
  }];
  let arguments = (ins Graph_Rows:$input);
  let results = (outs Graph_Rows:$result);
  let assemblyFormat = "$input attr-dict `:` type($input)";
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
