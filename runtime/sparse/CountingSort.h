#ifndef EDGEWISE_RUNTIME_SPARSE_COUNTINGSORT_H
#define EDGEWISE_RUNTIME_SPARSE_COUNTINGSORT_H

#include "../CpuProcessor.h"
#include "Entries.h"

namespace edgewise::runtime {

/// Whether one pass straight to the result beats the radix sort's two.
bool suitsCountingSort(const CpuProcessor &processor, const Entries &from);

/// `radixSort` by the first column alone.
void countingSort(CpuProcessor &processor, const Entries &from, const Entries &to);

} // namespace edgewise::runtime

#endif
