// A file is one line of header, each remark followed by a NUL, one more NUL, and the object.
#include "lib/Jit/Cache.h"

#include "lib/Jit/Eviction.h"
#include "lib/Target/Tool.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/Support/BLAKE3.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/HashBuilder.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/TargetParser/Host.h"

#include <dlfcn.h>

#include <map>

using namespace llvm;

namespace edgewise {
namespace {

constexpr StringLiteral kFormat = "edgewise-kernel 1 ";

using Hasher = HashBuilder<TruncatedBLAKE3<16>, endianness::little>;

/// The size and time of this library's file tell builds apart that share a version number.
std::pair<uint64_t, int64_t> identifyBuild() noexcept {
  Dl_info library{};
  sys::fs::file_status status;
  if (dladdr(kFormat.data(), &library))
    std::ignore = sys::fs::status(library.dli_fname, status);
  return {status.getSize(), status.getLastModificationTime().time_since_epoch().count()};
}

/// Read at load, because an upgrade may replace the file under a running process.
const std::pair<uint64_t, int64_t> build = identifyBuild();

} // namespace

CacheEntry::CacheEntry(StringRef folder, StringRef source, StringRef sourceName,
                       const PipelineOptions &options)
    : folder(folder) {
  Hasher hasher;
  hasher.add(build, StringRef(LLVM_VERSION_STRING), sys::getHostCPUName());
  std::map<std::string, bool> features;
  for (const auto &[feature, isEnabled] : sys::getHostCPUFeatures())
    features.emplace(feature, isEnabled);
  hasher.addRange(features);
  hasher.add(source, sourceName, options.lowering, options.cpu, options.remarks,
             options.splitGradient, ArrayRef(options.gpus), options.gpuSchedule,
             options.cpuSchedule);
  for (const Gradient &gradient : options.gradients)
    hasher.add(ArrayRef(gradient.arguments), ArrayRef(gradient.results));
  key = toHex(hasher.final(), /*LowerCase=*/true);
  path = (folder + "/" + key + ".kernel").str();
}

std::string CacheEntry::headerFor(StringRef contents) const {
  return (kFormat + toHex(Hasher().add(key, contents).final(), /*LowerCase=*/true)).str();
}

std::optional<Compiled> CacheEntry::read() const {
  auto file = MemoryBuffer::getFile(path, /*IsText=*/false, /*RequiresNullTerminator=*/false,
                                    /*IsVolatile=*/true);
  if (!file)
    return std::nullopt;
  auto [header, rest] = (*file)->getBuffer().split('\n');
  if (header != headerFor(rest))
    return std::nullopt;
  markUsed(path);
  Compiled compiled;
  StringRef remark;
  while (std::tie(remark, rest) = rest.split('\0'), !remark.empty())
    compiled.remarks.emplace_back(remark);
  compiled.object = rest;
  return compiled;
}

void CacheEntry::write(const Compiled &compiled, uint64_t limit) const {
  std::string contents;
  for (const std::string &remark : compiled.remarks)
    contents.append(remark.c_str(), std::strlen(remark.c_str()) + 1);
  contents += '\0' + compiled.object;
  contents = headerFor(contents) + '\n' + contents;

  if (sys::fs::create_directories(folder, /*IgnoreExisting=*/true, sys::fs::owner_all))
    return;
  if (contents.size() <= limit / 2)
    consumeError(replaceFile(path, contents));
  evict(folder, limit, contents.size());
}

} // namespace edgewise
