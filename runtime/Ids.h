// Arrays of node or edge ids, which are 32 or 64 bits wide.
#ifndef EDGEWISE_RUNTIME_IDS_H
#define EDGEWISE_RUNTIME_IDS_H

#include "Processor.h"
#include "Status.h"

namespace edgewise::runtime {

/// Calls `body` with a zero of the id type.
template <typename Body>
decltype(auto) withIdType(int64_t bits, Body &&body) {
  return bits == 32 ? body(int32_t{}) : body(int64_t{});
}

inline IdArray allocateIds(Processor &processor, int64_t bits, int64_t count) {
  Buffer memory = processor.allocate(multiplySizes(addSizes(count, EW_INDEX_PADDING), bits / 8));
  IdSpan ids{memory.data(), bits, count};
  processor.zero(memory.data() + ids.bytes(), memory.size() - ids.bytes());
  return {ids, std::move(memory)};
}

/// The narrower width that holds the numbers up to `largest`.
inline int64_t bitsFor(int64_t largest) { return largest <= INT32_MAX ? 32 : 64; }

/// Writes 0, 1, 2 and so on.
void numberIds(Processor &processor, IdSpan ids);
IdArray gatherIds(Processor &processor, IdSpan table, IdSpan places);
/// The position of the first id outside [0, limit), or else their count. On a GPU, it waits.
int64_t findOutside(Processor &processor, IdSpan ids, int64_t limit);
/// For lists of one length. On a GPU, it waits.
bool areEqual(Processor &processor, IdSpan left, IdSpan right);

/// On a GPU, it waits.
inline int64_t readId(Processor &processor, IdSpan ids, int64_t position) {
  return withIdType(ids.bits, [&](auto id) {
    processor.copyToHost(&id, ids.from(position).data, sizeof(id));
    return int64_t{id};
  });
}

inline void requireCountFits(int64_t bits, int64_t count, const char *what) {
  if (count < 0)
    fail(EW_INVALID_ARGUMENT, "the number of ", what, " must not be negative, got ", count);
  if (bits == 32 && count > INT32_MAX)
    fail(EW_INVALID_ARGUMENT, "int32 ids serve at most ", INT32_MAX, " ", what, ", got ", count);
}

/// `noun` is what the ids name: "source", "destination" or "edge".
inline void requireIdsBelow(Processor &processor, IdSpan ids, int64_t count, const char *noun) {
  if (int64_t bad = findOutside(processor, ids, count); bad < ids.count)
    fail(EW_INVALID_ARGUMENT, noun, " id ", readId(processor, ids, bad), " at position ", bad,
         " is out of range: the graph has ", count, " ", noun, count == 1 ? "" : "s");
}

} // namespace edgewise::runtime

#endif
