// What upstream's `sparse_tensor` dialect lacks, and the dataflow form of both.

def Graph_AssembleOp : Graph_Op<"assemble", [Pure, AttrSizedOperandSegments]> {
  let summary = "A sparse tensor from its arrays";
  let description = [{
    The arrays are the offsets of CSR or CSC, then a vector for each index that an entry has, then
    the values, with a row for each entry. In CSR of rank 3 the matrices' offsets follow each other,
    and each starts at 0. `sizes` has the length of each dynamic axis.

    The entries stay as they are given: in any order, and those with equal indices add up. Wrong
    offsets, or an index out of range, fail the call.

    ```mlir
    %a = graph.assemble %rows, %columns, %values sizes(%n, %n)
        : tensor<?xi32>, tensor<?xi32>, tensor<?xf32> -> tensor<?x?xf32, #coo>
    ```
  }];
  let arguments = (ins Variadic<AnyRankedTensor>:$arrays, Variadic<Index>:$sizes);
  let results = (outs AnyRankedTensor:$result);
  let assemblyFormat = [{
    $arrays (`sizes` `(` $sizes^ `)`)? attr-dict `:` type($arrays) `->` type($result)
  }];
  let hasVerifier = 1;
}

def Graph_DisassembleOp : Graph_Op<"disassemble", [Pure]> {
  let summary = "The arrays of a sparse tensor";
  let description = [{
    The inverse of `graph.assemble`. Every array has a dynamic length.

    ```mlir
    %offsets, %columns, %values = graph.disassemble %a
        : tensor<?x?xf32, #csr> -> tensor<?xi32>, tensor<?xi32>, tensor<?xf32>
    ```
  }];
  let arguments = (ins AnyRankedTensor:$input);
  let results = (outs Variadic<AnyRankedTensor>:$arrays);
  let assemblyFormat = "$input attr-dict `:` type($input) `->` type($arrays)";
  let hasVerifier = 1;
}

def Graph_CoalesceOp : Graph_Op<"coalesce", [Pure, AllTypesMatch<["input", "result"]>]> {
  let summary = "Sort a sparse tensor's entries, and sum those with equal indices";
  let description = [{
    Entries ascend by column first in CSC, and otherwise by the first axis first. Equal ones are
    summed in their order, booleans by `or` and half precision in f32. A sum of 0 stays an entry.

    ```mlir
    %b = graph.coalesce %a : tensor<?x?xf32, #coo>
    ```
  }];
  let arguments = (ins AnyRankedTensor:$input);
  let results = (outs AnyRankedTensor:$result);
  let assemblyFormat = "$input attr-dict `:` type($input)";
  let hasVerifier = 1;
}

def Graph_FromSparseOp : Graph_Op<"from_sparse", [Pure]> {
  let summary = "A graph and its edge values, from a sparse matrix";
  let description = [{
    Rows are sources, and columns destinations. Entry `i`, in the order of `graph.disassemble`, is
    edge `i`, so duplicates are parallel edges. The matrix is CSR, CSC, or COO with two sparse axes,
    whose dense axes are those of each edge's value.

    ```mlir
    %g, %w = graph.from_sparse %a : tensor<?x?xf32, #csr> -> !graph.graph<i32>, tensor<?xf32>
    ```
  }];
  let arguments = (ins AnyRankedTensor:$matrix);
  let results = (outs Graph_GraphType:$graph, Graph_Rows:$values);
  let assemblyFormat = [{
    $matrix attr-dict `:` type($matrix) `->` qualified(type($graph)) `,` type($values)
  }];
  let hasVerifier = 1;
}

def Graph_ToSparseOp : Graph_Op<"to_sparse", [Pure]> {
  let summary = "A sparse matrix, from a graph and its edge values";
  let description = [{
    Rows are sources, and columns destinations. In COO, entry `i` is edge `i`. CSR and CSC are
    converted from that, so they sum parallel edges. The call fails if a static size is not the
    graph's.

    ```mlir
    %a = graph.to_sparse %g, %w : !graph.graph<i32>, tensor<?xf32> -> tensor<?x?xf32, #coo>
    ```
  }];
  let arguments = (ins Graph_GraphType:$graph, Graph_Rows:$values);
  let results = (outs AnyRankedTensor:$matrix);
  let assemblyFormat = [{
    $graph `,` $values attr-dict `:` qualified(type($graph)) `,` type($values) `->` type($matrix)
  }];
  let hasVerifier = 1;
}

// In dataflow form a sparse tensor is its pattern (the offsets and indices), values and sizes.

def Graph_CheckArraysOp
    : Graph_Op<"check_arrays", [AttrSizedOperandSegments, MemoryEffects<[MemWrite]>]> {
  let summary = "Fail the call unless offsets and indices fit a shape";
  let description = [{
    It is what remains of `graph.assemble`, and reads no values. `sizes` has every axis.

    ```mlir
    graph.check_arrays coo(%rows, %columns : tensor<?xi32>, tensor<?xi32>) sizes(%n, %n)
    ```
  }];
  let arguments = (ins Graph_SparseLayout:$layout, Variadic<Graph_Ids>:$pattern,
                       Variadic<Index>:$sizes);
  let assemblyFormat = [{
    $layout `` `(` $pattern `:` type($pattern) `)` `sizes` `(` $sizes `)` attr-dict
  }];
  let hasVerifier = 1;
}

def Graph_ConvertArraysOp : Graph_Op<"convert_arrays", [Pure, AttrSizedOperandSegments]> {
  let summary = "Have the runtime convert a tensor from one layout to another";
  let description = [{
    `sizes` has every axis of the input, and `axes` the input's axis for each of the result's. The
    results are a sorted pattern and its values. With `at` the pattern is given, and the one result
    is the input's element at each of its entries. That is the adjoint of both kinds.

    `keep_duplicates` leaves equal entries apart. It has no such adjoint, so it needs integer values.

    ```mlir
    %offsets, %sorted, %sums = graph.convert_arrays coo(%rows, %columns : tensor<?xi32>, tensor<?xi32>)
        values(%w : tensor<?xf32>) sizes(%n, %n) axes [0, 1] to csr
        -> tensor<?xi32>, tensor<?xi32>, tensor<?xf32>
    ```
  }];
  let arguments = (ins Graph_SparseLayout:$from, Variadic<Graph_Ids>:$pattern,
                       AnyTypeOf<[Graph_Rows, Graph_Row]>:$values, Variadic<Index>:$sizes,
                       DenseI64ArrayAttr:$axes, Graph_SparseLayout:$to, Variadic<Graph_Ids>:$at,
                       UnitAttr:$keep_duplicates);
  let results = (outs Variadic<Graph_Ids>:$newPattern,
                      AnyTypeOf<[Graph_Rows, Graph_Row]>:$newValues);
  let assemblyFormat = [{
    $from (`` `(` $pattern^ `:` type($pattern) `)`)? `values` `(` $values `:` type($values) `)`
    `sizes` `(` $sizes `)` `axes` $axes `to` $to (`at` `(` $at^ `:` type($at) `)`)?
    (`keep_duplicates` $keep_duplicates^)? attr-dict `->` type(results)
  }];
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    /// The pattern of `newValues`, whether it is given or made.
    ::mlir::ValueRange getResultPattern() {
      return getAt().empty() ? ::mlir::ValueRange(getNewPattern()) : ::mlir::ValueRange(getAt());
    }
    ::llvm::SmallVector<::mlir::Value> getResultSizes();
  }];
}
