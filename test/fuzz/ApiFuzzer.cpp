// The runtime's C API. An input's bytes choose the calls and their arguments.
#include "Arguments.h"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  using namespace edgewise::fuzz;
  Arguments in(data, size);
  succeeds(ew_context_set_threads(in.context, in.rarely() ? int32_t(in.below(5) - 1) : 1));
  in.oneOf({callSampling, callSparse, callStore, callModule})(in);
  return 0;
}
