#ifndef EDGEWISE_RUNTIME_SPARSE_RADIXSORT_H
#define EDGEWISE_RUNTIME_SPARSE_RADIXSORT_H

#include "../CpuProcessor.h"
#include "Entries.h"

namespace edgewise::runtime {

/// Whether an entry's indices fit in 63 bits together. One column's always do.
bool fitsRadixKey(std::span<const Column> columns);

/// `sortEntries` on the CPU, for such columns and for rows of 0, 1, 2, 4 or 8 bytes.
bool radixSort(CpuProcessor &processor, const Entries &from, size_t numKeys, const Entries &to);

} // namespace edgewise::runtime

#endif
