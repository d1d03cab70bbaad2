// What every lowering does with an op that it takes over: a function for it, and a launch of that.
#ifndef EDGEWISE_LIB_CONVERSION_KERNELFUNCTION_H
#define EDGEWISE_LIB_CONVERSION_KERNELFUNCTION_H

#include "lib/Dense/Dataflow.h"

namespace edgewise {

/// A launched function whose body only returns so far, and its arguments by role.
struct KernelFunction {
  func::FuncOp op;
  ValueRange inputs, outputs;
  /// The fields of `ew_block`, in order; none under the `once` schedule.
  ValueRange block;
};

constexpr unsigned kBlockCounts = 7, kBlockPointers = 3;

/// Booleans are stored as bytes, and bf16 as its bits, which LLVM then moves without converting.
Type storedType(Type element);
graph::ScheduleAttr runOnce(MLIRContext *context);

/// Adds a function and, at the builder's place, a launch of it. Its memrefs hold `memoryType` of
/// each tensor's element type.
std::pair<graph::LaunchOp, KernelFunction> createLaunch(
    OpBuilder &builder, Location loc, SymbolTable &symbols, graph::ScheduleAttr schedule,
    Value extent, ValueRange inputs, ValueRange rows, TypeRange resultTypes,
    function_ref<Type(Type)> memoryType = [](Type element) { return element; });

} // namespace edgewise

#endif
