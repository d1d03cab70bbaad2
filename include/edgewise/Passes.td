include "mlir/Pass/PassBase.td"

defvar DenseDialects = ["::edgewise::graph::GraphDialect", "::mlir::arith::ArithDialect",
                        "::mlir::linalg::LinalgDialect", "::mlir::math::MathDialect",
                        "::mlir::tensor::TensorDialect"];
defvar LoopDialects = DenseDialects # ["::mlir::memref::MemRefDialect", "::mlir::scf::SCFDialect"];
defvar RemarksOption = Option<"remarks", "remarks", "bool", "true", "Report each decision">;

def GraphNormalize : Pass<"graph-normalize", "::mlir::ModuleOp"> {
  let summary = "Turn the surface form into the dataflow form";
  let description = [{
    Inlines calls and regions. Operands become `graph.gather`, reductions over a mailbox become
    `graph.reduce`, and every scalar op becomes a `linalg.generic` of its own, over only the axes
    that it varies along. Adds what the contract asks for: zeros for an empty mailbox, f32
    arithmetic for half precision, integer division that cannot trap, and checks of row counts.
    Private functions are dropped, and scalar arguments become tensors of rank 0.
  }];
  let dependentDialects = DenseDialects;
}

def GraphReorder : Pass<"graph-reorder", "::mlir::func::FuncOp"> {
  let summary = "Move dense work to where there is least of it";
  let description = [{
    Splits a product over a concatenation or a sum of node values. Moves a product past a sum when
    it is on edges or widens the rows, and before one when it narrows them. Moves a divisor or a reduced
    factor that depends on the destination alone past a sum. Moves work on one end of an edge to the
    nodes, except cheap work on sources, which costs less than storing its result. Recomputes an edge
    value that the reversed graph reads. Moves a shift or a ReLU past a maximum or a minimum. For a GPU,
    moves an edge result to the reversed graph if a sweep of that gathers its rows anyway.
  }];
  let options = [RemarksOption, Option<"forGpu", "for-gpu", "bool", "false", "Use a GPU's costs">];
  let dependentDialects = DenseDialects;
}

def GraphDifferentiate : Pass<"graph-differentiate", "::mlir::ModuleOp"> {
  let summary = "Replace each function by its reverse-mode derivative";
  let description = [{
    With `split`, `@f` becomes `@f_forward`, which returns `@f`'s results and then the node values
    worth saving, and `@f_backward`, which takes `@f`'s arguments, everything that `@f_forward`
    returned and one cotangent for each result, and returns the gradients of `arguments`. Without it,
    `@f` becomes `@f_gradient`, which takes the arguments and the cotangents, and which a second run
    of this pass can differentiate.

    No edge value is saved, but for a mask of ties that rounding could change. The gradient of a
    gather by source is a sum on the reversed graph, that of a weight is a `graph.total`, and rows
    that no edge reads contribute nothing, even if they hold infinities. Run --graph-reorder before
    and after.
  }];
  let options = [
    ListOption<"arguments", "arguments", "int64_t",
               "The arguments whose gradients to compute; by default all floating-point ones">,
    ListOption<"results", "results", "int64_t",
               "The results that have cotangents; by default all floating-point ones">,
    Option<"split", "split", "bool", "true", "Make a forward and a backward function">,
    Option<"dropUnused", "drop-unused", "bool", "true",
           "Give the type `none` to arguments that are not read">,
    RemarksOption];
  let dependentDialects = DenseDialects;
}

def GraphFuse : Pass<"graph-fuse", "::mlir::func::FuncOp"> {
  let summary = "Group the dataflow form into kernels";
  let description = [{
    A kernel ends only where a value must be complete before it is read: at a gather by source, a
    matrix product on nodes, which stays outside for the BLAS, or a change of graph. Within a kernel,
    a reduction that needs another's result starts a new sweep. An edge value is stored only if it
    is a result; one that a later sweep needs is kept for the current rows if that beats recomputing it.
  }];
  let options = [
    RemarksOption,
    Option<"fusedMatrix", "fused-matrix", "unsigned", "0",
           "A product on nodes joins a kernel if its matrix has at most this many elements">
  ];
  let dependentDialects = DenseDialects;
}

def ConvertGraphToSparse : Pass<"convert-graph-to-sparse", "::mlir::ModuleOp"> {
  let summary = "Lower each kernel to loops over a sparse tensor, on vectors";
  let description = [{
    Each `graph.kernel` becomes a function that computes one block of rows, and a `graph.launch`.
    The options after `cpu` change only the speed and the order of sums.
  }];
  let options = [
    Option<"cpu", "cpu", "std::string", "",
           "The CPU to schedule for, by LLVM's name; the default is this machine's">,
    Option<"prefetchBytes", "prefetch-bytes", "unsigned", "8192",
           "How far ahead gathered rows are fetched; 0 for not at all">,
    Option<"blockBytes", "block-bytes", "unsigned", "65536",
           "The scratch for a block's edges, and again for its rows">,
    Option<"streamBytes", "stream-bytes", "unsigned", "8388608",
           "Outputs of this size or more bypass the caches">
  ];
  let dependentDialects = LoopDialects # ["::mlir::vector::VectorDialect"];
}

def ConvertGraphToGpu : Pass<"convert-graph-to-gpu", "::mlir::ModuleOp"> {
  let summary = "Lower each kernel to a function of the gpu dialect";
  let description = [{
    Each `graph.kernel` becomes a `gpu.func` in `gpu.module @kernels`, and a `graph.device_launch`.
    A warp, or part of one, takes each row, and its lanes run along the features. A softmax takes
    one sweep. Long rows are cut into segments, whose results are combined in order. A kernel that
    reduces nothing over edges runs in parallel over them. The options change only the speed and the
    order of sums.
  }];
  let options = [
    Option<"threads", "threads", "int64_t", "128", "Threads in a block: 32, 64, 128 or 256">,
    Option<"inFlight", "in-flight", "int64_t", "0",
           "Edges that each lane works on at once: 1, 2, 4 or 8; by default as many as fit">,
    Option<"rowLanes", "row-lanes", "int64_t", "8",
           "The fewest lanes that share a row: a power of two up to 32">,
    Option<"segmentEdges", "segment-edges", "int64_t", "128",
           "Rows of up to this many edges are never cut">,
    RemarksOption];
  let dependentDialects = LoopDialects # [
    "::mlir::gpu::GPUDialect", "::mlir::LLVM::LLVMDialect", "::mlir::NVVM::NVVMDialect",
    "::mlir::vector::VectorDialect"];
}

def GraphLowerGpuKernels : Pass<"graph-lower-gpu-kernels", "::mlir::ModuleOp"> {
  let summary = "Lower the functions in each gpu.module to the NVVM dialect";
  let description = [{
    Math becomes instructions and polynomials, so that the PTX needs no library from the CUDA
    Toolkit.
  }];
  let dependentDialects = LoopDialects # [
    "::mlir::cf::ControlFlowDialect", "::mlir::gpu::GPUDialect", "::mlir::LLVM::LLVMDialect",
    "::mlir::NVVM::NVVMDialect", "::mlir::vector::VectorDialect"];
}

def ConvertGraphToLinalg : Pass<"convert-graph-to-linalg", "::mlir::ModuleOp"> {
  let summary = "Lower plain and weighted sums to linalg on a sparse tensor";
  let description = [{
    A sum of source rows, each perhaps scaled by one number per edge, becomes a function with one
    `linalg.generic` for upstream's sparsifier. The rest of the dataflow form is left as it is.
  }];
  let dependentDialects = LoopDialects # ["::mlir::bufferization::BufferizationDialect"];
}

def ConvertGraphToLoops : Pass<"convert-graph-to-loops", "::mlir::ModuleOp"> {
  let summary = "The reference lowering: one plain loop nest for each op";
  let description = [{
    Each op of the dataflow form becomes a function that writes its whole result, edge values
    included. It shares no code generation with the fused path, whose oracle it is.
  }];
  let dependentDialects = LoopDialects;
}

def GraphExpandMath : Pass<"graph-expand-math", "::mlir::ModuleOp"> {
  let summary = "Replace the math ops that have no instruction";
  let description = [{
    `exp`, `expm1`, `tanh`, `log`, `log1p` and, in f32, `erf` become polynomials that work on whole
    vectors. The other transcendental functions call the C library, one element at a time.
    Conversions of bf16 become integer arithmetic.
  }];
  let options = [Option<"vectorize", "vectorize", "bool", "true",
                        "Use the polynomials; without them everything calls the C library">];
  let dependentDialects = ["::mlir::arith::ArithDialect", "::mlir::func::FuncDialect",
                           "::mlir::math::MathDialect", "::mlir::vector::VectorDialect"];
}

def ConvertGraphToRuntime : Pass<"convert-graph-to-runtime", "::mlir::ModuleOp"> {
  let summary = "Lower what is left of each public function to calls of the runtime";
  let description = [{
    Launches, matrix products, graph constructors and checks become calls through `ew_host`, with
    each intermediate tensor released after its last use. Adds the module's description. Run it
    after the kernels' sparse tensors are lowered.
  }];
  let options = [
    Option<"cpu", "cpu", "std::string", "",
           "The CPU whose features the module requires; the default is this machine's">,
    Option<"symbol", "symbol", "std::string", "\"ew_compiled_module\"",
           "The name of the module's description">];
  let dependentDialects = ["::mlir::LLVM::LLVMDialect", "::mlir::memref::MemRefDialect"];
}
