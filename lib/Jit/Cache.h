// Compiled code on disk. Any number of processes may share a folder: a file is named by a hash of
// all that went into it, appears in one step, and is checked before its code is used.
#ifndef EDGEWISE_LIB_JIT_CACHE_H
#define EDGEWISE_LIB_JIT_CACHE_H

#include "edgewise/Pipelines.h"

#include <optional>
#include <string>
#include <vector>

namespace edgewise {

struct Compiled {
  std::string object;
  std::vector<std::string> remarks;
};

class CacheEntry {
public:
  CacheEntry(llvm::StringRef folder, llvm::StringRef source, llvm::StringRef sourceName,
             const PipelineOptions &options);

  /// Nothing if the file is missing or damaged.
  std::optional<Compiled> read() const;
  /// A full or read-only folder only costs the next process a compilation, so failures are silent.
  /// Older files make way, so that the folder's stay within `limit` bytes.
  void write(const Compiled &compiled, uint64_t limit) const;

private:
  std::string headerFor(llvm::StringRef contents) const;

  std::string folder, key, path;
};

} // namespace edgewise

#endif
