#include "Kernels.h"
#include "Program.h"

namespace edgewise::cuda {

/// Empty if the build found no Clang.
constexpr char ptx[] =
#include "Kernels.ptx.inc"
    ;

Program &runtimeKernels() {
  if (sizeof(ptx) == 1)
    runtime::fail(EW_DEVICE_ERROR, "this runtime cannot use a GPU, because it was built without "
                                   "clang++-22, which compiles its kernels");
  static constexpr ew_device_image image{EW_IMAGE_PTX, 80, ptx, sizeof(ptx)};
  static constexpr ew_device_code code{1, &image};
  // All are loaded together, so that a captured call may use one that no earlier call did.
#define EDGEWISE_SYMBOL(Kernel) "edgewise" #Kernel,
  static Program &program =
      *new Program(code, {EDGEWISE_KERNELS(EDGEWISE_SYMBOL) EDGEWISE_STEPS(EDGEWISE_SYMBOL)});
#undef EDGEWISE_SYMBOL
  return program;
}

} // namespace edgewise::cuda
