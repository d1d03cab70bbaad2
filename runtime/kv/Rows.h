// Reads rows of a table for ids that may be on another device.
#ifndef EDGEWISE_RUNTIME_KV_ROWS_H
#define EDGEWISE_RUNTIME_KV_ROWS_H

#include "../sparse/Sparse.h"
#include "Devices.h"

namespace edgewise::runtime {

/// Both check the ids, and leave the result on their device.
OwnedTensor takeRows(Devices &devices, const DLTensor &table, const DLTensor &ids);
std::unique_ptr<SparseResult> takeDistinctRows(Devices &devices, const DLTensor &table,
                                               const DLTensor &ids);

/// An uninitialised result, dense or with that many rows, for `fill(processor, ids, values)`.
std::unique_ptr<SparseResult>
makeResult(Devices &devices, const DLTensor &type, ew_layout layout, int64_t indexBits,
           int64_t count, const std::function<void(Processor &, IdSpan, void *)> &fill);

} // namespace edgewise::runtime

#endif
