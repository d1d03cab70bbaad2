#include "edgewise/Passes.h"
#include "edgewise/Pipelines.h"
#include "lib/Pipelines/Compile.h"

#include "mlir/Dialect/SparseTensor/Transforms/Passes.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "mlir/Transforms/Passes.h"

int main(int argc, char **argv) try {
  mlir::DialectRegistry registry;
  edgewise::registerDialects(registry);
  edgewise::registerEdgewisePasses();
  edgewise::registerPipelines();
  mlir::registerTransformsPasses();
  mlir::registerSparseTensorPasses();
  return edgewise::withLargeStack([&] {
    return mlir::asMainReturnCode(
        mlir::MlirOptMain(argc, argv, "Runs Edgewise's passes on IR\n", registry));
  });
} catch (const std::bad_alloc &) {
  llvm::errs() << "edgewise-opt: error: out of memory\n";
  return 1;
}
