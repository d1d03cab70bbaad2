#include "dialects/graph/Labels.h"
#include "lib/Transforms/Differentiate/Adjoint.h"
#include "lib/Transforms/Differentiate/Signatures.h"

#include "edgewise/Passes.h"

#include "mlir/Dialect/Math/IR/Math.h"

namespace edgewise {
#define GEN_PASS_DEF_GRAPHDIFFERENTIATE
#include "edgewise/Passes.h.inc"

namespace {

bool isDifferentiable(Type type) { return isa<FloatType>(getElementTypeOrSelf(type)); }

/// The listed positions, or with an empty list all that can be differentiated.
FailureOr<SmallVector<int64_t>> choosePositions(func::FuncOp function, ArrayRef<int64_t> listed,
                                                TypeRange types, StringRef role) {
  for (int64_t position : listed) {
    if (position < 0 || position >= std::ssize(types))
      return function.emitOpError("has no ")
             << role << " " << position << " to differentiate; it has " << types.size();
    if (!isDifferentiable(types[position]))
      return function.emitOpError("has no gradient for ")
             << role << " " << position << ", of type " << types[position];
    if (llvm::count(listed, position) > 1)
      return function.emitOpError("is asked to differentiate ")
             << role << " " << position << " twice";
  }
  if (!listed.empty())
    return SmallVector<int64_t>(listed);
  return llvm::filter_to_vector(llvm::seq<int64_t>(types.size()), [&](int64_t position) {
    return isDifferentiable(types[position]);
  });
}

/// Later remarks and errors say that they are about the backward function.
void markAsBackward(func::FuncOp function) {
  auto name = StringAttr::get(function.getContext(), kBackwardLocation);
  function.getBody().walk([&](Operation *op) { op->setLoc(NameLoc::get(name, op->getLoc())); });
  for (BlockArgument argument : function.getArguments())
    argument.setLoc(NameLoc::get(name, argument.getLoc()));
}

struct GraphDifferentiate : impl::GraphDifferentiateBase<GraphDifferentiate> {
  using Base::Base;

  void runOnOperation() override {
    for (func::FuncOp function : entriesOf(getOperation()))
      if (failed(verifyDataflowForm(function)) || failed(differentiate(function)))
        return signalPassFailure();
  }

  LogicalResult differentiate(func::FuncOp function) {
    auto varied = choosePositions(function, arguments, function.getArgumentTypes(), "argument");
    auto seeded = choosePositions(function, results, function.getResultTypes(), "result");
    if (failed(varied) || failed(seeded))
      return failure();
    if (varied->empty())
      return function.emitOpError("has no floating-point argument to differentiate");
    dropLabels(function);
    Block &body = function.front();
    unsigned numArguments = body.getNumArguments();
    SetVector<Value> inputs;
    for (int64_t position : *varied)
      inputs.insert(body.getArgument(position));
    SmallVector<Value> outputs = body.getTerminator()->getOperands(), cotangents;
    DenseSet<Value> active = findActiveValues(function, inputs.getArrayRef());
    for (auto [position, output] : llvm::enumerate(outputs)) {
      BlockArgument cotangent = body.addArgument(output.getType(), output.getLoc());
      cotangents.push_back(
          active.contains(output) && llvm::is_contained(*seeded, position) ? cotangent : Value());
    }
    Operation *lastForwardOp = body.getTerminator()->getPrevNode();
    FailureOr<SmallVector<Value>> gradients =
        buildAdjoint(function, inputs.getArrayRef(), cotangents);
    if (failed(gradients))
      return failure();
    // A second derivative starts from the arguments again, so they stay even where saved values
    // would do.
    SetVector<Value> kept = coneOf(*gradients);
    for (Value cotangent : cotangents)
      if (cotangent)
        kept.insert(cotangent);

    std::string name = function.getName().str();
    if (split)
      splitOffForward(function, numArguments, *gradients, name + "_forward");
    else
      setResults(function, *gradients);
    OpBuilder builder(lastForwardOp ? lastForwardOp->getNextNode() : &body.front());
    for (auto [cotangent, output] : llvm::zip(cotangents, outputs))
      if (cotangent)
        requireRowsOf(builder, cast<BlockArgument>(cotangent), output,
                      "as many rows as its result");
    function.setName(name + (split ? "_backward" : "_gradient"));
    eraseRedundantChecks(function);
    if (dropUnused)
      dropUnusedArguments(function, kept);
    if (split)
      markAsBackward(function);
    return success();
  }

  /// Adds a function that returns the results and what to save, and makes `function` take those.
  void splitOffForward(func::FuncOp function, unsigned numArguments, ValueRange gradients,
                       StringRef name) {
    Block &body = function.front();
    SetVector<Value> saved =
        chooseSavedValues(gradients, body.getArguments().drop_front(numArguments));
    SmallVector<Value> outputs = body.getTerminator()->getOperands();
    EdgeGraphs edgeGraphs;
    for (Value value : saved) {
      if (!llvm::is_contained(outputs, value))
        outputs.push_back(value);
      StringRef what = edgeGraphs.of(value) ? "an edge mask of ties" : "a node value";
      if (remarks)
        emitRemark(value.getLoc()) << "saved " << (hasRows(value) ? what : "a total")
                                   << " of width " << widthOf(value) << " for backward";
    }
    setResults(function, outputs);
    OpBuilder builder(function);
    auto forward = cast<func::FuncOp>(builder.clone(*function));
    forward.setName(name);
    cleanUp(forward);
    forward.front().eraseArguments(numArguments, body.getNumArguments() - numArguments);
    setResults(forward, llvm::to_vector(forward.front().getTerminator()->getOperands()));

    for (auto [index, output] : llvm::enumerate(outputs))
      body.insertArgument(numArguments + index, output.getType(), output.getLoc());
    setResults(function, gradients);
    for (Value value : saved) {
      BlockArgument argument =
          body.getArgument(numArguments + (llvm::find(outputs, value) - outputs.begin()));
      builder.setInsertionPointAfterValue(value);
      requireRowsOf(builder, argument, value, "as many rows as the forward function gave it");
      Value graph = edgeGraphs.of(value), replacement = argument;
      if (graph)
        replacement =
            graph::GatherOp::create(builder, value.getLoc(), graph, graph::Key::Edge, argument);
      value.replaceAllUsesWith(replacement);
    }
  }
};

} // namespace
} // namespace edgewise
