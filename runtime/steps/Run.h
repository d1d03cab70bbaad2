// Runs steps on either kind of processor.
#ifndef EDGEWISE_RUNTIME_STEPS_RUN_H
#define EDGEWISE_RUNTIME_STEPS_RUN_H

#include "../CpuFeatures.h"
#include "../CpuProcessor.h"
#include "../Tensor.h"
#include "../Threads.h"
#include "../cuda/Queue.h"
#include "Steps.h"

namespace edgewise::runtime {

/// An item touches about `weight` elements, which decides whether threads are worth waking.
template <typename Step>
void run(Processor &processor, int64_t items, const Step &step, int64_t weight = 1) {
  if (isGpu(processor.device()))
    return static_cast<cuda::Queue &>(processor).run(items, cuda::StepLaunch<Step>{step, items});
  if (items > 0)
    parallelFor(static_cast<CpuProcessor &>(processor).threadsFor(items * weight), items,
                [&](int, int64_t begin, int64_t end) {
                  withBestInstructions([&] {
                    // No store can change a copy, so its members stay in registers.
                    const Step local = step;
                    local(begin, end);
                  });
                });
}

/// The least of `start` and what the steps that `runSteps` runs report to its word. It waits.
template <typename RunSteps>
uint64_t leastReported(Processor &processor, uint64_t start, RunSteps runSteps) {
  Buffer word = processor.allocateWords(1);
  run(processor, 1, NumberIds{{word.data(), 64, 1}, int64_t(start)});
  runSteps(word.data<uint64_t>());
  processor.copyToHost(&start, word.data(), sizeof(start));
  return start;
}

} // namespace edgewise::runtime

#endif
