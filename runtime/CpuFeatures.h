#ifndef EDGEWISE_RUNTIME_CPUFEATURES_H
#define EDGEWISE_RUNTIME_CPUFEATURES_H

#include <string>
#include <string_view>

namespace edgewise::runtime {

/// Those of the comma-separated LLVM features that this CPU may lack, joined by ", ".
std::string missingCpuFeatures(std::string_view features, bool ignoresUnknown);

#ifdef __x86_64__
template <typename Body>
[[gnu::target("avx2,bmi,bmi2,f16c"), gnu::flatten]] void withAvx2(Body body) {
  body();
}
#endif

/// Runs a loop that has been compiled twice: for any CPU, and for those with wider vectors.
template <typename Body>
void withBestInstructions(Body body) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2") &&
      __builtin_cpu_supports("f16c"))
    return withAvx2(body);
#endif
  body();
}

} // namespace edgewise::runtime

#endif
