#include "Entries.h"

#include "../Ids.h"
#include "../steps/Run.h"

namespace edgewise::runtime {

std::vector<int64_t> Entries::extents() const {
  std::vector<int64_t> all;
  all.reserve(columns.size());
  for (const Column &column : columns)
    all.push_back(column.extent);
  return all;
}

Column Entries::holdColumn(Processor &processor, int64_t extent) const {
  int64_t bits = bitsFor(extent - 1);
  return {{hold(processor.allocate(multiplySizes(count, bits / 8))), bits, count}, extent};
}

MakeRoom scratchRoom(Processor &processor, std::vector<int64_t> extents, int64_t rowBytes) {
  return [&processor, extents = std::move(extents), rowBytes](int64_t count) {
    Entries room{count, {}, {}};
    for (int64_t extent : extents)
      room.columns.push_back(room.holdColumn(processor, extent));
    room.values = {room.hold(processor.allocate(multiplySizes(count, rowBytes))), rowBytes};
    return room;
  };
}

IdArray expand(Processor &processor, Column column, int64_t count) {
  if (!column.isCompressed)
    return {column.ids, {}};
  IdArray ids = allocateIds(processor, bitsFor(column.extent - 1), count);
  run(processor, count, CopyIndices{ids, column});
  return ids;
}

void copyColumn(Processor &processor, Column to, Column from, int64_t count) {
  if (!to.isCompressed)
    run(processor, count, CopyIndices{to.ids, from});
  else if (from.isCompressed)
    run(processor, to.ids.count, CopyIndices{to.ids, {from.ids, count + 1}});
  else
    run(processor, to.ids.count, FindOffsets{to.ids, from.ids});
}

void gatherColumn(Processor &processor, Column to, IdSpan from, IdSpan places) {
  if (to.isCompressed)
    copyColumn(processor, to, {gatherIds(processor, from, places), to.extent}, places.count);
  else
    run(processor, places.count, GatherIds{to.ids, from, places});
}

/// The widest unit that both arrays' rows can be moved in.
static int64_t unitBytes(Values values, const void *other) {
  uintptr_t bits = reinterpret_cast<uintptr_t>(values.data) | reinterpret_cast<uintptr_t>(other) |
                   values.rowBytes | sizeof(uint64_t);
  return int64_t(bits & -bits);
}

void gatherValues(Processor &processor, Values to, const void *from, IdSpan places) {
  int64_t unit = unitBytes(to, from), width = to.rowBytes / unit;
  run(processor, places.count * width, GatherRows{to.data, from, places, width, unit});
}

void scatterValues(Processor &processor, void *to, Values from, Column outer, Column inner) {
  int64_t unit = unitBytes(from, to), width = from.rowBytes / unit;
  processor.zero(to, outer.extent * inner.extent * from.rowBytes);
  run(processor, inner.ids.count * width, ScatterRows{to, from.data, outer, inner, width, unit});
}

} // namespace edgewise::runtime
