#include "Rows.h"

#include "../Ids.h"
#include "../sparse/Result.h"
#include "Sum.h"

namespace edgewise::runtime {

static void checkIds(const DLTensor &table, const DLTensor &ids) {
  checkTensor(ids, {"row_ids"});
  if (!sameDtype(ids.dtype, integerType(32)) && !sameDtype(ids.dtype, integerType(64)))
    fail(EW_WRONG_TYPE, "row_ids: expected dtype int32 or int64, got ", describe(ids.dtype));
  if (ids.ndim != 1)
    fail(EW_INVALID_ARGUMENT, "row_ids: expected a vector, got shape ", describe(shapeOf(ids)));
  if (table.ndim == 0)
    fail(EW_INVALID_ARGUMENT, "a value of rank 0 has no rows");
}

static IdSpan readRowIds(Processor &processor, const DLTensor &ids, int64_t rows, Buffer &spare) {
  IdSpan span{const_cast<void *>(denseElements(processor, ids, spare)), ids.dtype.bits,
              ids.shape[0]};
  if (int64_t bad = findOutside(processor, span, rows); bad < span.count)
    fail(EW_INVALID_ARGUMENT, "row id ", readId(processor, span, bad), " at position ", bad,
         " is out of range for ", rows, " rows");
  return span;
}

/// Into a dense tensor on the ids' device.
static void gatherRows(Devices &devices, const DLTensor &to, const DLTensor &table,
                       const DLTensor &ids) {
  DLDevice home = deviceOf(table);
  if (!sameDevice(deviceOf(ids), home)) {
    OwnedTensor rows = devices.allocate(home, to.dtype, shapeOf(to));
    gatherRows(devices, rows->dl_tensor, table, devices.copy(home, ids)->dl_tensor);
    return devices.copy(to, rows->dl_tensor);
  }
  devices.on(home, [&](Processor &processor) {
    Buffer spare;
    gatherValues(processor, {firstElement(to), denseBytes(to.dtype, shapeOf(to).subspan(1))},
                 firstElement(table), readRowIds(processor, ids, table.shape[0], spare));
  });
}

OwnedTensor takeRows(Devices &devices, const DLTensor &table, const DLTensor &ids) {
  checkIds(table, ids);
  std::vector<int64_t> shape(table.shape, table.shape + table.ndim);
  shape[0] = ids.shape[0];
  OwnedTensor rows = devices.allocateResult(deviceOf(ids), table.dtype, shape);
  gatherRows(devices, rows->dl_tensor, table, ids);
  return rows;
}

std::unique_ptr<SparseResult> takeDistinctRows(Devices &devices, const DLTensor &table,
                                               const DLTensor &ids) {
  checkIds(table, ids);
  DLTensor type = table;
  type.device = deviceOf(ids);
  RowGroups groups;
  devices.on(type.device, [&](Processor &processor) {
    Buffer spare;
    groups = {processor, readRowIds(processor, ids, table.shape[0], spare), table.shape[0]};
  });
  IdSpan distinct = groups.ids;
  auto result = makeResult(devices, type, EW_LAYOUT_ROW_SPARSE, distinct.bits, distinct.count,
                           [&](Processor &processor, IdSpan to, void *) {
                             processor.copy(to.data, distinct.data, distinct.bytes());
                           });
  gatherRows(devices, result->values->dl_tensor, table, result->indices->dl_tensor);
  return result;
}

std::unique_ptr<SparseResult>
makeResult(Devices &devices, const DLTensor &type, ew_layout layout, int64_t indexBits,
           int64_t count, const std::function<void(Processor &, IdSpan, void *)> &fill) {
  bool hasIds = layout == EW_LAYOUT_ROW_SPARSE;
  ResultType resultType{
      layout, {type.shape, type.shape + type.ndim}, hasIds, indexBits, type.dtype};
  std::unique_ptr<SparseResult> result;
  devices.on(type.device, [&](Processor &processor) {
    auto allocate = [&](DLDataType dtype, Shape shape) {
      return allocateIn(devices.context, processor, dtype, shape);
    };
    Entries room = resultType.makeRoom(processor, allocate, hasIds ? count : 1);
    fill(processor, hasIds ? room.columns[0].ids : IdSpan{}, room.values.data);
    result = resultType.finish(processor, room);
  });
  return result;
}

} // namespace edgewise::runtime
