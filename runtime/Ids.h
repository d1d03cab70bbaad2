// Arrays of node or edge ids, which are 32 or 64 bits wide.
#ifndef EDGEWISE_RUNTIME_IDS_H
#define EDGEWISE_RUNTIME_IDS_H

#include "Memory.h"
#include "Status.h"

#include <algorithm>
#include <cstring>
#include <span>

namespace edgewise::runtime {

/// Calls `body` with a zero of the id type.
template <typename Body>
decltype(auto) withIdType(int64_t bits, Body &&body) {
  return bits == 32 ? body(int32_t{}) : body(int64_t{});
}

/// Room for `count` ids, followed by the zeros that prefetching may read.
inline Buffer allocateIds(int64_t bits, int64_t count) {
  int64_t idBytes = bits / 8;
  Buffer ids(multiplySizes(addSizes(count, EW_INDEX_PADDING), idBytes));
  std::memset(ids.data() + count * idBytes, 0, EW_INDEX_PADDING * idBytes);
  return ids;
}

inline void requireCountFits(int64_t bits, int64_t count, const char *what) {
  if (count < 0)
    fail(EW_INVALID_ARGUMENT, "the number of ", what, " must not be negative, got ", count);
  if (bits == 32 && count > INT32_MAX)
    fail(EW_INVALID_ARGUMENT, "int32 ids serve at most ", INT32_MAX, " ", what, ", got ", count);
}

/// `noun` is what the ids name: "source", "destination" or "edge".
template <typename Id>
void requireIdsBelow(std::span<const Id> ids, int64_t count, const char *noun) {
  auto bad = std::ranges::find_if(ids, [&](Id id) { return id < 0 || id >= count; });
  if (bad != ids.end())
    fail(EW_INVALID_ARGUMENT, noun, " id ", *bad, " at position ", bad - ids.begin(),
         " is out of range: the graph has ", count, " ", noun, count == 1 ? "" : "s");
}

} // namespace edgewise::runtime

#endif
