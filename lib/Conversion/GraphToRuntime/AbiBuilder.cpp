#include "lib/Conversion/GraphToRuntime/AbiBuilder.h"

namespace edgewise {

LLVM::GlobalOp AbiBuilder::addGlobal(StringRef name, Type type, Attribute value) {
  OpBuilder detached(getContext());
  auto global = LLVM::GlobalOp::create(detached, getLoc(), type, /*isConstant=*/true,
                                       LLVM::Linkage::Internal, name, value, sizeof(int64_t));
  symbols.insert(global);
  return global;
}

StringAttr AbiBuilder::addWords(StringRef name, ArrayRef<Word> words) {
  auto type = LLVM::LLVMStructType::getLiteral(
      getContext(), llvm::map_to_vector(words, [&](const Word &word) {
        return std::holds_alternative<int64_t>(word) ? getI64Type() : pointerType();
      }));
  LLVM::GlobalOp global = addGlobal(name, type, {});
  InsertionGuard guard(*this);
  createBlock(&global.getInitializerRegion());
  Value contents = LLVM::ZeroOp::create(*this, type);
  for (auto [index, field] : llvm::enumerate(words)) {
    const auto *number = std::get_if<int64_t>(&field);
    contents = LLVM::InsertValueOp::create(
        *this, contents, number ? word(*number) : addressOf(std::get<StringAttr>(field)),
        ArrayRef<int64_t>(index));
  }
  LLVM::ReturnOp::create(*this, contents);
  return global.getSymNameAttr();
}

StringAttr AbiBuilder::addString(StringRef text) {
  StringAttr &symbol = strings[text];
  if (symbol)
    return symbol;
  std::string terminated = text.str() + '\0';
  return symbol = addGlobal("text", LLVM::LLVMArrayType::get(getI8Type(), terminated.size()),
                            getStringAttr(terminated))
                      .getSymNameAttr();
}

StringAttr AbiBuilder::addElements(DenseElementsAttr elements) {
  if (elements.getElementType().isInteger(1))
    elements = elements.mapValues(getI8Type(), [](const APInt &bit) { return bit.zext(8); });
  int64_t size = elements.getNumElements();
  Type element = elements.getElementType();
  return addGlobal("constant", LLVM::LLVMArrayType::get(element, size),
                   elements.reshape(RankedTensorType::get({size}, element)))
      .getSymNameAttr();
}

LLVM::LLVMFuncOp AbiBuilder::addFunction(StringRef name) {
  OpBuilder detached(getContext());
  auto type = LLVM::LLVMFunctionType::get(LLVM::LLVMVoidType::get(getContext()),
                                          {pointerType(), pointerType()});
  auto function = LLVM::LLVMFuncOp::create(detached, getLoc(), name, type, LLVM::Linkage::Internal);
  symbols.insert(function);
  setInsertionPointToEnd(function.addEntryBlock(*this));
  setInsertionPoint(LLVM::ReturnOp::create(*this, ValueRange()));
  return function;
}

Value AbiBuilder::field(Value base, size_t byteOffset) {
  return LLVM::GEPOp::create(*this, pointerType(), getI8Type(), base,
                             ArrayRef<LLVM::GEPArg>(static_cast<int32_t>(byteOffset)));
}

Value AbiBuilder::load(Type type, Value base, size_t byteOffset) {
  return LLVM::LoadOp::create(*this, type, field(base, byteOffset));
}

Value AbiBuilder::spill(ValueRange words) {
  Value memory = LLVM::AllocaOp::create(*this, pointerType(), getI64Type(), word(words.size()));
  for (auto [index, value] : llvm::enumerate(words))
    LLVM::StoreOp::create(*this, value, field(memory, index * sizeof(int64_t)));
  return memory;
}

AbiBuilder::Buffer AbiBuilder::loadBuffer(Value buffers, size_t index) {
  size_t start = index * sizeof(ew_buffer);
  return {load(pointerType(), buffers, start + offsetof(ew_buffer, data)),
          load(getI64Type(), buffers, start + offsetof(ew_buffer, rows))};
}

} // namespace edgewise
