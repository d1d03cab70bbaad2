// Builds the structs of module_abi.h in the LLVM dialect.
#ifndef EDGEWISE_LIB_CONVERSION_GRAPHTORUNTIME_ABIBUILDER_H
#define EDGEWISE_LIB_CONVERSION_GRAPHTORUNTIME_ABIBUILDER_H

#include "lib/Conversion/KernelFunction.h"

#include "edgewise/module_abi.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/ImplicitLocOpBuilder.h"

#include <variant>

namespace edgewise {

class AbiBuilder : public ImplicitLocOpBuilder {
public:
  explicit AbiBuilder(ModuleOp module)
      : ImplicitLocOpBuilder(module.getLoc(), module.getContext()), symbols(module) {}

  /// One field of a constant struct: a number, or the address of a symbol.
  using Word = std::variant<int64_t, StringAttr>;
  StringAttr addWords(StringRef name, ArrayRef<Word> words);
  StringAttr addString(StringRef text);
  StringAttr addElements(DenseElementsAttr elements);
  /// Adds a function of two pointers, and moves into it, before its return.
  LLVM::LLVMFuncOp addFunction(StringRef name);

  Type pointerType() { return LLVM::LLVMPointerType::get(getContext()); }
  Value word(int64_t value) { return LLVM::ConstantOp::create(*this, getI64Type(), value); }
  Value null() { return LLVM::ZeroOp::create(*this, pointerType()); }
  Value addressOf(StringAttr symbol) {
    return LLVM::AddressOfOp::create(*this, pointerType(), symbol);
  }
  Value load(Type type, Value base, size_t byteOffset);
  /// Room on the stack that holds `words`.
  Value spill(ValueRange words);

  /// An `ew_buffer`.
  struct Buffer {
    Value data, rows;
  };
  Buffer loadBuffer(Value buffers, size_t index);

  SymbolTable symbols;

private:
  LLVM::GlobalOp addGlobal(StringRef name, Type type, Attribute value);
  Value field(Value base, size_t byteOffset);

  llvm::StringMap<StringAttr> strings;
};

/// Adds an array of `ew_type_info`.
StringAttr addTypes(AbiBuilder &builder, TypeRange types);
/// Adds an `ew_kernel` for the launch, with the function that unpacks its buffers for the callee.
FailureOr<StringAttr> addKernel(AbiBuilder &builder, graph::LaunchOp launch);
/// Adds an `ew_device_kernel`.
FailureOr<StringAttr> addKernel(AbiBuilder &builder, graph::DeviceLaunchOp launch);
/// Replaces the module's `gpu.binary` by an `ew_device_code`. Null if the module is for the CPU.
FailureOr<StringAttr> addDeviceCode(AbiBuilder &builder, ModuleOp module);
/// Adds the `entry` of an `ew_function_info` that does what `function` does.
FailureOr<StringAttr> addEntry(AbiBuilder &builder, func::FuncOp function, bool isForGpu);

} // namespace edgewise

#endif
