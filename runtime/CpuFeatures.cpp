#include "CpuFeatures.h"

#include <algorithm>

namespace edgewise::runtime {

static bool isKnownToBeMissing([[maybe_unused]] std::string_view feature) {
#ifdef __x86_64__
  __builtin_cpu_init();
// The builtin takes only literals.
#define FEATURE(name) {name, __builtin_cpu_supports(name) != 0}
  const std::pair<std::string_view, bool> known[] = {
      FEATURE("sse3"),       FEATURE("ssse3"),      FEATURE("sse4.1"),    FEATURE("sse4.2"),
      FEATURE("popcnt"),     FEATURE("avx"),        FEATURE("avx2"),      FEATURE("fma"),
      FEATURE("f16c"),       FEATURE("bmi"),        FEATURE("bmi2"),      FEATURE("avx512f"),
      FEATURE("avx512vl"),   FEATURE("avx512bw"),   FEATURE("avx512dq"),  FEATURE("avx512cd"),
      FEATURE("avx512vbmi"), FEATURE("avx512bf16"), FEATURE("avx512fp16")};
#undef FEATURE
  for (auto [name, isPresent] : known)
    if (name == feature)
      return !isPresent;
#endif
  return false;
}

std::string missingCpuFeatures(std::string_view features) {
  std::string missing;
  while (!features.empty()) {
    std::string_view feature = features.substr(0, features.find(','));
    features.remove_prefix(std::min(feature.size() + 1, features.size()));
    if (isKnownToBeMissing(feature))
      missing.append(missing.empty() ? "" : ", ").append(feature);
  }
  return missing;
}

} // namespace edgewise::runtime
