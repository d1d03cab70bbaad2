#include "dialects/graph/Labels.h"
#include "lib/Transforms/Normalize/Normalizer.h"

#include "edgewise/Passes.h"

#include "mlir/Dialect/Math/IR/Math.h"

namespace edgewise {
#define GEN_PASS_DEF_GRAPHNORMALIZE
#include "edgewise/Passes.h.inc"

namespace {

/// The type in which a caller passes or receives a value; null if it cannot.
Type boundaryType(Type type) {
  if (type.isIndex())
    type = computeType(type);
  if (graph::isElementType(type))
    return RankedTensorType::get({}, type);
  return graph::isRowType(type) || graph::isRowsType(type) ? type : Type();
}

FailureOr<FunctionType> boundarySignature(func::FuncOp function) {
  auto convert = [&](TypeRange types, StringRef role, SmallVectorImpl<Type> &converted) {
    for (auto [index, type] : llvm::enumerate(types)) {
      if (graph::isSparseType(type))
        return LogicalResult(function.emitOpError("cannot have a sparse tensor as ")
                             << role << " " << index << ", since it is public: pass the arrays, "
                             << "and use 'graph." << (role == "argument" ? "" : "dis")
                             << "assemble'");
      bool isNoTensor = isa<graph::GraphType, NoneType>(type) && role == "argument";
      converted.push_back(isNoTensor ? type : boundaryType(type));
      if (!converted.back())
        return LogicalResult(function.emitOpError("cannot have ")
                             << type << " as " << role << " " << index
                             << ": it needs a scalar, or a dense tensor of numbers in which only "
                                "the first axis may be dynamic");
    }
    return success();
  };
  SmallVector<Type> arguments, results;
  if (failed(convert(function.getArgumentTypes(), "argument", arguments)) ||
      failed(convert(function.getResultTypes(), "result", results)))
    return failure();
  return FunctionType::get(function.getContext(), arguments, results);
}

/// A cast that only forgets a size, for another to recall, makes no dynamic axis.
void joinCasts(ModuleOp module) {
  SmallVector<tensor::CastOp> casts;
  module.walk([&](tensor::CastOp cast) {
    if (auto first = cast.getSource().getDefiningOp<tensor::CastOp>())
      cast.getSourceMutable().assign(first.getSource());
    casts.push_back(cast);
  });
  for (tensor::CastOp cast : casts)
    if (cast.use_empty())
      cast.erase();
}

struct GraphNormalize : impl::GraphNormalizeBase<GraphNormalize> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    joinCasts(module);
    // Functions may call each other, so the old ones stay until all are read.
    OwningOpRef<ModuleOp> normalized = ModuleOp::create(module.getLoc());
    for (Operation &op : *module.getBody()) {
      auto function = dyn_cast<func::FuncOp>(op);
      if (!function) {
        op.emitOpError("cannot be at the top level, which holds only 'func.func'");
        return signalPassFailure();
      }
      if (isEntry(function) && failed(normalize(function, *normalized)))
        return signalPassFailure();
    }
    module.getBodyRegion().takeBody(normalized->getBodyRegion());
  }

  static LogicalResult normalize(func::FuncOp source, ModuleOp module) {
    if (!isStraightLine(source))
      return source.emitOpError("needs to be one block that returns");
    FailureOr<FunctionType> signature = boundarySignature(source);
    if (failed(signature) || failed(Labels::of(source)))
      return failure();
    auto builder = OpBuilder::atBlockEnd(module.getBody());
    auto target = func::FuncOp::create(builder, source.getLoc(), source.getName(), *signature);
    copyLabels(source, target);
    builder.setInsertionPointToStart(target.addEntryBlock());
    if (failed(Normalizer(builder, source.getLoc()).run(source, target)))
      return failure();
    eraseRedundantChecks(target);
    return success();
  }
};

} // namespace
} // namespace edgewise
