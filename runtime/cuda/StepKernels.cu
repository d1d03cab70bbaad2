// A kernel for each step, with a thread for each item.
#include "Warp.cuh"

namespace edgewise::cuda {

#define EDGEWISE_STEP_KERNEL(Step)                                                                 \
  extern "C" __attribute__((global)) void edgewise##Step(const StepLaunch<runtime::Step> job) {    \
    if (int64_t item = threadIndex(); item < job.items)                                            \
      job.step(item, item + 1);                                                                    \
  }
EDGEWISE_STEPS(EDGEWISE_STEP_KERNEL)

} // namespace edgewise::cuda
