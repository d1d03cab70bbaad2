#include "CpuFeatures.h"

#include <algorithm>
#include <optional>

namespace edgewise::runtime {

/// Nothing for a name that is unknown on this architecture.
static std::optional<bool> hasFeature(std::string_view feature) {
#ifdef __x86_64__
  __builtin_cpu_init();
// The builtin takes only literals.
#define EW_X86_FEATURE(name) {name, __builtin_cpu_supports(name) != 0},
  const std::pair<std::string_view, bool> known[] = {
#include "edgewise/cpu_features.def"
  };
#undef EW_X86_FEATURE
#else
  const std::pair<std::string_view, bool> known[] = {{"neon", true}};
#endif
  for (auto [name, isPresent] : known)
    if (name == feature)
      return isPresent;
  return std::nullopt;
}

std::string missingCpuFeatures(std::string_view features, bool ignoresUnknown) {
  std::string missing;
  while (!features.empty()) {
    std::string_view feature = features.substr(0, features.find(','));
    features.remove_prefix(std::min(feature.size() + 1, features.size()));
    if (!hasFeature(feature).value_or(ignoresUnknown))
      missing.append(missing.empty() ? "" : ", ").append(feature);
  }
  return missing;
}

} // namespace edgewise::runtime
