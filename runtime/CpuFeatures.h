#ifndef EDGEWISE_RUNTIME_CPUFEATURES_H
#define EDGEWISE_RUNTIME_CPUFEATURES_H

#include <string>
#include <string_view>

namespace edgewise::runtime {

/// Those of the comma-separated LLVM features that this CPU is known to lack, joined by ", ".
/// A module lists every feature of its target, and most of them never show in generated code.
std::string missingCpuFeatures(std::string_view features);

} // namespace edgewise::runtime

#endif
