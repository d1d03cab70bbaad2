// Replaces the public functions with entries, and describes them in an `ew_module_info`.
#include "dialects/graph/Labels.h"
#include "lib/Conversion/GraphToRuntime/AbiBuilder.h"
#include "lib/Target/Cpu.h"

#include "edgewise/Passes.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace edgewise {
#define GEN_PASS_DEF_CONVERTGRAPHTORUNTIME
#include "edgewise/Passes.h.inc"

namespace {

using Word = AbiBuilder::Word;

DLDataTypeCode dtypeCode(Type element) {
  if (element.isInteger())
    return element.isInteger(1) ? kDLBool : kDLInt;
  return element.isBF16() ? kDLBfloat : kDLFloat;
}

} // namespace

StringAttr addTypes(AbiBuilder &builder, TypeRange types) {
  SmallVector<Word> words;
  for (Type type : types) {
    if (isa<NoneType>(type)) {
      words.push_back(int64_t{EW_KIND_UNUSED});
      words.append(sizeof(ew_type_info) / sizeof(int64_t) - 1, int64_t{0});
      continue;
    }
    auto graph = dyn_cast<graph::GraphType>(type);
    Type element = graph ? graph.getIdType() : getElementTypeOrSelf(type);
    SmallVector<Word> shape;
    if (!graph)
      for (int64_t extent : cast<RankedTensorType>(type).getShape())
        shape.emplace_back(ShapedType::isDynamic(extent) ? EW_DYNAMIC : extent);
    words.append({int64_t{graph ? EW_KIND_GRAPH : EW_KIND_TENSOR}, int64_t{dtypeCode(element)},
                  8 * byteSize(element), std::ssize(shape), builder.addWords("shape", shape)});
  }
  return builder.addWords("types", words);
}

namespace {

/// The words of an `ew_function_labels`.
SmallVector<Word> addLabels(AbiBuilder &builder, const Labels &labels) {
  auto addList = [&](ArrayRef<Label> list) {
    SmallVector<Word> words;
    for (auto [name, description] : list)
      words.append({builder.addString(name), builder.addString(description)});
    return builder.addWords("labels", words);
  };
  SmallVector<Word> unread;
  for (StringRef name : labels.unreadWeights)
    unread.push_back(builder.addString(name));
  return {addList(labels.arguments), addList(labels.results), labels.numWeights, std::ssize(unread),
          builder.addWords("unread", unread)};
}

struct ConvertGraphToRuntime : impl::ConvertGraphToRuntimeBase<ConvertGraphToRuntime> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    FailureOr<CpuTarget> target = CpuTarget::named(cpu, module.getLoc());
    if (failed(target))
      return signalPassFailure();
    SmallVector<func::FuncOp> entries = entriesOf(module);
    if (entries.empty()) {
      emitError(module.getLoc(), "the module has no public function to compile");
      return signalPassFailure();
    }

    AbiBuilder builder(module);
    FailureOr<StringAttr> deviceCode = addDeviceCode(builder, module);
    if (failed(deviceCode))
      return signalPassFailure();
    bool isForGpu = *deviceCode != nullptr;
    SmallVector<Word> functions, labels;
    for (func::FuncOp function : entries) {
      FailureOr<StringAttr> entry = addEntry(builder, function, isForGpu);
      FailureOr<Labels> named = Labels::of(function);
      if (failed(entry) || failed(named))
        return signalPassFailure();
      labels.append(addLabels(builder, *named));
      functions.append(
          {builder.addString(function.getName()), *entry, int64_t{function.getNumArguments()},
           addTypes(builder, function.getArgumentTypes()), int64_t{function.getNumResults()},
           addTypes(builder, function.getResultTypes()),
           isForGpu ? Word(*deviceCode) : int64_t{0}});
      builder.symbols.erase(function);
    }
    StringAttr info = builder.addWords(
        symbol, {int64_t{EW_MODULE_VERSION}, int64_t{sizeof(ew_host)},
                 builder.addString(target->features), std::ssize(entries),
                 builder.addWords("functions", functions), builder.addString(target->name),
                 /*fallback=*/int64_t{0}, builder.addWords("function_labels", labels)});
    if (info != symbol) {
      emitError(module.getLoc(), "the symbol '") << symbol << "' is taken; choose another";
      return signalPassFailure();
    }
    builder.symbols.lookup<LLVM::GlobalOp>(info).setLinkage(LLVM::Linkage::External);
    module->setAttr(kCpuAttribute, builder.getStringAttr(cpu));
  }
};

} // namespace
} // namespace edgewise
