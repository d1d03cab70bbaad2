#ifndef EDGEWISE_RUNTIME_SPARSE_SORT_H
#define EDGEWISE_RUNTIME_SPARSE_SORT_H

#include "Entries.h"

namespace edgewise::runtime {

/// Sorts stably by the first `numKeys` columns, of which there is at least one, into arrays of the
/// same extents. Returns false only if no two neighbours are then equal in all columns.
bool sortEntries(Processor &processor, const Entries &from, size_t numKeys, const Entries &to);

} // namespace edgewise::runtime

#endif
