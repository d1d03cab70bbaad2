#include "Coalesce.h"

#include "../steps/Run.h"
#include "Marks.h"
#include "Sort.h"

namespace edgewise::runtime {

static std::optional<Marks> runsOf(Processor &processor, const Entries &entries) {
  return Marks::ofRuns(processor, entries.columns, entries.count);
}

/// A stable sort need not look at a last column that ascends already, as in a transposed matrix.
static size_t countKeys(Processor &processor, const Entries &entries) {
  const Column &last = entries.columns.back();
  return entries.columns.size() -
         (last.isCompressed || Marks::ofRuns(processor, {&last, 1}, entries.count));
}

static Entries copyEntries(Processor &processor, const Entries &from, const MakeRoom &room) {
  Entries to = room(from.count);
  for (size_t axis = 0; axis < from.columns.size(); ++axis)
    copyColumn(processor, to.columns[axis], from.columns[axis], from.count);
  processor.copy(to.values.data, from.values.data, from.count * from.values.rowBytes);
  return to;
}

static Entries sumRuns(Processor &processor, const Entries &from, const Marks &runs,
                       DLDataType dtype, const MakeRoom &room) {
  Entries to = room(runs.count());
  IdArray starts = runs.list(processor);
  for (size_t axis = 0; axis < from.columns.size(); ++axis)
    gatherColumn(processor, to.columns[axis], expand(processor, from.columns[axis], from.count),
                 starts);
  int64_t elementBytes = dtype.bits / 8, width = from.values.rowBytes / elementBytes;
  run(processor, to.count * width,
      SumRuns{to.values.data, from.values.data, starts, width, dtype.code, elementBytes});
  return to;
}

Entries sortInto(Processor &processor, const Entries &from, const MakeRoom &room) {
  if (runsOf(processor, from))
    return copyEntries(processor, from, room);
  Entries sorted = room(from.count);
  sortEntries(processor, from, countKeys(processor, from), sorted);
  return sorted;
}

Entries coalesceInto(Processor &processor, const Entries &from, DLDataType dtype,
                     const MakeRoom &room) {
  if (std::optional<Marks> runs = runsOf(processor, from))
    return runs->count() == from.count ? copyEntries(processor, from, room)
                                       : sumRuns(processor, from, *runs, dtype, room);
  // Most tensors have no duplicates, and then this is the result.
  Entries sorted = room(from.count);
  if (!sortEntries(processor, from, countKeys(processor, from), sorted))
    return sorted;
  Marks runs = runsOf(processor, sorted).value();
  return runs.count() == from.count ? sorted : sumRuns(processor, sorted, runs, dtype, room);
}

bool isCoalesced(Processor &processor, const Entries &entries) {
  if (entries.columns.empty())
    return true;
  std::optional<Marks> runs = runsOf(processor, entries);
  return runs && runs->count() == entries.count;
}

Entries coalesce(Processor &processor, const Entries &from, DLDataType dtype) {
  if (isCoalesced(processor, from))
    return from;
  return coalesceInto(processor, from, dtype,
                      scratchRoom(processor, from.extents(), from.values.rowBytes));
}

} // namespace edgewise::runtime
