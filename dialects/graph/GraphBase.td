#ifndef EDGEWISE_GRAPH_BASE_TD
#define EDGEWISE_GRAPH_BASE_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpBase.td"

def Graph_Dialect : Dialect {
  let name = "graph";
  let cppNamespace = "::edgewise::graph";
  let summary = "Message passing on graphs";
  let description = [{
    The dialect has three forms. People write the *surface* form, with message, reduce and apply
    regions; it is stable. Algebra happens in the *dataflow* form, which has whole-graph tensors,
    `graph.gather` and `graph.reduce`. The *fused* form has one `graph.kernel` per kernel. The last
    two are internal.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect",
                           "::mlir::sparse_tensor::SparseTensorDialect"];
  let useDefaultTypePrinterParser = 1;
  let useDefaultAttributePrinterParser = 1;
}

class Graph_Op<string mnemonic, list<Trait> traits = []> : Op<Graph_Dialect, mnemonic, traits>;

def Graph_GraphType : TypeDef<Graph_Dialect, "Graph"> {
  let mnemonic = "graph";
  let summary = "a graph";
  let description = [{
    A directed multigraph from a set of sources to a set of destinations, with `i32` or `i64` ids.
    Its sizes and its storage are known only at run time. Example: `!graph.graph<i32>`
  }];
  let parameters = (ins "::mlir::IntegerType":$idType);
  let assemblyFormat = "`<` $idType `>`";
  let genVerifyDecl = 1;
}

def Graph_Rows : Type<CPred<"::edgewise::graph::isRowsType($_self)">,
    "a tensor of numbers with a dynamic first axis and static other axes",
    "::mlir::RankedTensorType">;
def Graph_Row : Type<CPred<"::edgewise::graph::isRowType($_self)">,
    "a tensor of numbers with a static shape", "::mlir::RankedTensorType">;
def Graph_Ids : 1DTensorOf<[I32, I64]>;
def Graph_Counts : Type<CPred<"$_self == ::edgewise::graph::rowsType({}, "
                              "::mlir::IntegerType::get($_self.getContext(), 64))">,
    "tensor<?xi64>", "::mlir::RankedTensorType">,
    BuildableType<"::edgewise::graph::rowsType({}, $_builder.getI64Type())">;
def Graph_Count : Type<CPred<"$_self == ::mlir::RankedTensorType::get({}, "
                             "::mlir::IntegerType::get($_self.getContext(), 64))">,
    "tensor<i64>", "::mlir::RankedTensorType">,
    BuildableType<"::mlir::RankedTensorType::get({}, $_builder.getI64Type())">;

class Graph_Enum<string name, string summary, list<I32EnumAttrCase> cases>
    : I32EnumAttr<name, summary, cases> {
  let cppNamespace = "::edgewise::graph";
}

def Graph_Key : Graph_Enum<"Key", "a number that each edge has", [
  I32EnumAttrCase<"Source", 0, "src">,
  I32EnumAttrCase<"Destination", 1, "dst">,
  I32EnumAttrCase<"Edge", 2, "edge">,
  I32EnumAttrCase<"Origin", 3, "origin">,
  I32EnumAttrCase<"Position", 4, "position">]>;

def Graph_BinaryKind : Graph_Enum<"BinaryKind", "a builtin message operator", [
  I32EnumAttrCase<"Add", 0, "add">,
  I32EnumAttrCase<"Sub", 1, "sub">,
  I32EnumAttrCase<"Mul", 2, "mul">,
  I32EnumAttrCase<"Div", 3, "div">,
  I32EnumAttrCase<"Dot", 4, "dot">]>;

def Graph_Reducer : Graph_Enum<"Reducer", "a builtin reducer", [
  I32EnumAttrCase<"Sum", 0, "sum">,
  I32EnumAttrCase<"Mean", 1, "mean">,
  I32EnumAttrCase<"Max", 2, "max">,
  I32EnumAttrCase<"Min", 3, "min">,
  I32EnumAttrCase<"Prod", 4, "prod">]>;

def Graph_Selection : Graph_Enum<"Selection", "a way to name edges", [
  I32EnumAttrCase<"InEdges", 0, "in_edges">,
  I32EnumAttrCase<"OutEdges", 1, "out_edges">,
  I32EnumAttrCase<"EdgeIds", 2, "edge_ids">,
  I32EnumAttrCase<"Pairs", 3, "pairs">]>;

def Graph_ArrayKind : Graph_Enum<"ArrayKind", "one of a graph's arrays", [
  I32EnumAttrCase<"Sources", 0, "sources">,
  I32EnumAttrCase<"Destinations", 1, "destinations">,
  I32EnumAttrCase<"Origins", 2, "origins">,
  I32EnumAttrCase<"CscOffsets", 3, "csc_offsets">,
  I32EnumAttrCase<"CscSources", 4, "csc_sources">,
  I32EnumAttrCase<"CscEdgeIds", 5, "csc_edge_ids">,
  I32EnumAttrCase<"SourceIds", 6, "source_ids">,
  I32EnumAttrCase<"DestinationIds", 7, "destination_ids">,
  I32EnumAttrCase<"SourceOrigins", 8, "source_origins">]>;

def Graph_SparseLayout : Graph_Enum<"SparseLayout", "how a tensor's arrays hold its elements", [
  I32EnumAttrCase<"Dense", 0, "dense">,
  I32EnumAttrCase<"Coo", 1, "coo">,
  I32EnumAttrCase<"Csr", 2, "csr">,
  I32EnumAttrCase<"Csc", 3, "csc">,
  I32EnumAttrCase<"RowSparse", 4, "row_sparse">]>;

def Graph_Traversal : Graph_Enum<"Traversal", "what the runtime divides among threads", [
  I32EnumAttrCase<"Once", 0, "once">,
  I32EnumAttrCase<"Rows", 1, "rows">,
  I32EnumAttrCase<"Edges", 2, "edges">,
  I32EnumAttrCase<"Csc", 3, "csc">]>;

def Graph_ScheduleAttr : AttrDef<Graph_Dialect, "Schedule"> {
  let mnemonic = "schedule";
  let summary = "How the runtime cuts a launch into blocks";
  let description = [{
    The fields of `ew_kernel` in `module_abi.h`.
    Example: `#graph.schedule<traversal = rows, block_rows = 256, row_bytes = 64>`
  }];
  let parameters = (ins "Traversal":$traversal,
                        DefaultValuedParameter<"int64_t", "0">:$sweeps,
                        DefaultValuedParameter<"int64_t", "0">:$block_rows,
                        DefaultValuedParameter<"int64_t", "0">:$block_edges,
                        DefaultValuedParameter<"int64_t", "0">:$segment_edges,
                        DefaultValuedParameter<"int64_t", "0">:$row_bytes,
                        DefaultValuedParameter<"int64_t", "0">:$edge_bytes,
                        DefaultValuedParameter<"int64_t", "0">:$partial_bytes);
  let assemblyFormat = "`<` struct(params) `>`";
}

def Graph_DeviceScheduleAttr : AttrDef<Graph_Dialect, "DeviceSchedule"> {
  let mnemonic = "device_schedule";
  let summary = "How the runtime sizes the grids of a GPU kernel";
  let description = [{
    The fields of `ew_device_kernel` in `module_abi.h`.
    Example: `#graph.device_schedule<traversal = rows, threads = 128, warp_items = 8, max_warps = 4096>`
  }];
  let parameters = (ins "Traversal":$traversal, "int64_t":$threads, "int64_t":$warp_items,
                        "int64_t":$max_warps,
                        DefaultValuedParameter<"int64_t", "1">:$phases,
                        DefaultValuedParameter<"int64_t", "0">:$segment_edges,
                        DefaultValuedParameter<"int64_t", "0">:$record_bytes,
                        DefaultValuedParameter<"int64_t", "0">:$scratch_bytes);
  let assemblyFormat = "`<` struct(params) `>`";
}

def Graph_MessagePassingOpInterface : OpInterface<"MessagePassingOpInterface"> {
  let cppNamespace = "::edgewise::graph";
  let description = [{ An op that sends messages along some edges and reduces them. }];
  let methods = [
    InterfaceMethod<"", "::mlir::Value", "getGraph">,
    InterfaceMethod<"", "::mlir::ValueRange", "getSrc">,
    InterfaceMethod<"", "::mlir::ValueRange", "getDst">,
    InterfaceMethod<"", "::mlir::ValueRange", "getEdge">,
    InterfaceMethod<"", "::mlir::Region &", "getMessage">,
    InterfaceMethod<"", "::mlir::Region &", "getReduce">,
    InterfaceMethod<"", "::mlir::Region &", "getApply">,
    InterfaceMethod<"How `getIds` names the edges that send; nothing if all do.",
                    "std::optional<::edgewise::graph::Selection>", "getSelection">,
    InterfaceMethod<"", "::mlir::ValueRange", "getIds">,
    InterfaceMethod<"What the rows that are not written keep; empty for zeros.",
                    "::mlir::ValueRange", "getInto">,
  ];
}

#endif
