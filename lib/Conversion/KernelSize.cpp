#include "lib/Conversion/KernelSize.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"

using namespace mlir;

static Location commonestLocation(Operation &function) {
  llvm::MapVector<Location, int64_t> counts;
  function.walk([&](Operation *op) { ++counts[op->getLoc()]; });
  return llvm::max_element(counts, llvm::less_second())->first;
}

LogicalResult edgewise::checkKernelSizes(Operation *module) {
  constexpr int64_t kMaxInstructions = 150000;
  for (Operation &function : module->getRegion(0).getOps()) {
    if (!isa<func::FuncOp, gpu::GPUFuncOp>(function))
      continue;
    int64_t count = 0;
    function.walk([&](Operation *) { ++count; });
    if (count > kMaxInstructions)
      return emitError(commonestLocation(function), "the kernel for this op needs at least ")
             << count << " instructions, which is past the limit of " << kMaxInstructions
             << "; compile it as several functions";
  }
  return success();
}
