#include "Axes.h"

#include "../Ids.h"
#include "../steps/Run.h"
#include "Marks.h"

#include <numeric>

namespace edgewise::runtime {

static IdArray allPlaces(Processor &processor, int64_t count) {
  IdArray places = allocateIds(processor, bitsFor(count), count);
  run(processor, count, NumberIds{places, 0, 1});
  return places;
}

Entries makeAxesSparse(Processor &processor, const Entries &from, Shape extents, DLDataType dtype,
                       bool keepsZeros, const MakeRoom &room) {
  // Only an array that has elements bounds the product of its extents.
  bool isEmpty = from.count == 0 || from.values.rowBytes == 0;
  int64_t parts =
      isEmpty ? 0 : std::reduce(extents.begin(), extents.end(), int64_t{1}, std::multiplies());
  Values split{from.values.data, isEmpty ? 0 : from.values.rowBytes / parts};
  IdArray places =
      keepsZeros ? allPlaces(processor, from.count * parts)
                 : Marks::ofNonzeros(processor, split, from.count * parts, dtype).list(processor);

  Entries to = room(places.count);
  gatherValues(processor, to.values, split.data, places);
  for (size_t axis = to.columns.size(); axis-- > 0;) {
    Column column = to.columns[axis];
    if (axis < from.columns.size())
      gatherColumn(processor, column, expand(processor, from.columns[axis], from.count), places);
    else if (axis == 0)
      copyColumn(processor, column, {places, column.extent}, places.count);
    else
      run(processor, places.count, SplitAxis{column.ids, places, column.extent});
  }
  return to;
}

Entries makeAxesDense(Processor &processor, const Entries &from, size_t numKept,
                      const MakeRoom &room) {
  std::span<const Column> kept(from.columns.data(), numKept);
  std::span<const Column> moved = std::span(from.columns).subspan(numKept);
  IdArray starts;
  if (kept.empty()) {
    starts = allocateIds(processor, 64, 2);
    run(processor, 2, NumberIds{starts, 0, from.count});
    starts.count = 1;
  } else {
    starts = Marks::ofRuns(processor, kept, from.count).value().list(processor);
  }
  Entries to = room(starts.count);
  for (size_t axis = 0; axis < numKept; ++axis)
    gatherColumn(processor, to.columns[axis], expand(processor, kept[axis], from.count), starts);
  if (to.count == 0 || to.values.rowBytes == 0)
    return to;

  // Each entry's row in the new values, seen as a matrix whose columns are the last moved axis.
  Column outer{{starts.data, starts.bits, starts.count + 1}, to.count, true};
  Buffer places;
  for (const Column &column : moved.first(moved.size() - 1)) {
    if (outer.extent == 1) {
      outer = column;
      continue;
    }
    if (!places.data())
      places = processor.allocateWords(from.count);
    Column folded{{places.data(), 64, from.count}, outer.extent * column.extent};
    if (outer.ids.data != folded.ids.data)
      copyColumn(processor, folded, outer, from.count);
    run(processor, from.count, AddAxis{places.data<int64_t>(), column});
    outer = folded;
  }
  IdArray last = expand(processor, moved.back(), from.count);
  scatterValues(processor, to.values.data, from.values, outer, {last, moved.back().extent});
  return to;
}

} // namespace edgewise::runtime
