// Bounds the size of a cache folder. LLVM's `pruneCache` would not do: it sees only files with its
// own prefix, so none that earlier releases left, and it ends the process on some errors.
#ifndef EDGEWISE_LIB_JIT_EVICTION_H
#define EDGEWISE_LIB_JIT_EVICTION_H

#include "llvm/Support/Error.h"

namespace edgewise {

/// The bytes that EDGEWISE_CACHE_SIZE allows.
llvm::Expected<uint64_t> cacheLimit();

/// Puts a file last in line for eviction.
void markUsed(const std::string &path);

/// To be called after writing a file. Removes those that have gone unused longest.
void evict(llvm::StringRef folder, uint64_t limit, uint64_t bytesWritten);

} // namespace edgewise

#endif
