#include "dialects/graph/Labels.h"

using namespace mlir;

namespace edgewise {

constexpr StringLiteral kName = "graph.name", kWeight = "graph.weight",
                        kDescription = "graph.description", kUnread = "graph.unread_weights";

static bool isText(Attribute attribute) {
  auto text = dyn_cast<StringAttr>(attribute);
  return text && !text.getValue().contains('\0');
}

static FailureOr<Label> labelOf(func::FuncOp function, ArrayRef<NamedAttribute> attributes) {
  Label label;
  for (NamedAttribute attribute : attributes) {
    StringRef key = attribute.getName();
    if (!key.starts_with("graph."))
      continue;
    if (!llvm::is_contained({kName, kWeight, kDescription}, key))
      return function.emitOpError("has the unknown label '")
             << key << "'; there are " << kName << ", " << kWeight << " and " << kDescription;
    if (!isText(attribute.getValue()))
      return function.emitOpError("needs a string without NUL as '") << key << "'";
    // The attributes are sorted, so a weight's name wins.
    (key == kDescription ? label.description : label.name) = cast<StringAttr>(attribute.getValue());
  }
  return label;
}

FailureOr<Labels> Labels::of(func::FuncOp function) {
  Labels labels;
  for (auto [index, type] : llvm::enumerate(function.getArgumentTypes())) {
    FailureOr<Label> label =
        labelOf(function, function_interface_impl::getArgAttrs(function, index));
    if (failed(label))
      return failure();
    labels.arguments.push_back(*label);
    bool isWeight = function.getArgAttr(index, kWeight) != nullptr;
    if (isWeight && !isa<TensorType>(type) && !type.isIntOrIndexOrFloat())
      return function.emitOpError("cannot have ") << type << " as a weight";
    if (!isWeight && labels.numWeights > 0)
      return function.emitOpError("needs its weights last, but argument ")
             << index << " follows one";
    labels.numWeights += isWeight;
  }
  for (unsigned index = 0; index < function.getNumResults(); ++index) {
    FailureOr<Label> label =
        labelOf(function, function_interface_impl::getResultAttrs(function, index));
    if (failed(label))
      return failure();
    labels.results.push_back(*label);
  }
  if (Attribute unread = function->getAttr(kUnread)) {
    auto names = dyn_cast<ArrayAttr>(unread);
    if (!names || !llvm::all_of(names, isText))
      return function.emitOpError("needs a list of strings as '") << kUnread << "'";
    llvm::append_range(labels.unreadWeights, names.getAsValueRange<StringAttr>());
  }
  return labels;
}

static std::array<StringRef, 3> labelHolders(func::FuncOp function) {
  return {function.getArgAttrsAttrName(), function.getResAttrsAttrName(), kUnread};
}

void copyLabels(func::FuncOp from, func::FuncOp to) {
  for (StringRef name : labelHolders(from))
    if (Attribute value = from->getAttr(name))
      to->setAttr(name, value);
}

void dropLabels(func::FuncOp function) {
  for (StringRef name : labelHolders(function))
    function->removeAttr(name);
}

} // namespace edgewise
