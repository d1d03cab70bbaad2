// Puts entries in order.
#ifndef EDGEWISE_RUNTIME_SPARSE_COALESCE_H
#define EDGEWISE_RUNTIME_SPARSE_COALESCE_H

#include "Entries.h"

namespace edgewise::runtime {

/// Both keep the order of equal entries, and need at least one column.
Entries sortInto(Processor &processor, const Entries &from, const MakeRoom &room);
Entries coalesceInto(Processor &processor, const Entries &from, DLDataType dtype,
                     const MakeRoom &room);

bool isCoalesced(Processor &processor, const Entries &entries);
/// The same arrays, if they are coalesced already.
Entries coalesce(Processor &processor, const Entries &from, DLDataType dtype);

} // namespace edgewise::runtime

#endif
