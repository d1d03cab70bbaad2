#include "Sort.h"

#include "../Ids.h"
#include "RadixSort.h"

#include <bit>

namespace edgewise::runtime {

static void moveValues(Processor &processor, Values to, Values from, IdSpan order) {
  if (from.data)
    gatherValues(processor, to, from.data, order);
  else if (to.rowBytes > 0)
    copyColumn(processor, {{to.data, 8 * to.rowBytes, order.count}, order.count},
               {order, order.count}, order.count);
}

/// One sort for each key, from the last, so that no index is ever combined with another.
static void sortColumnByColumn(Processor &processor, const Entries &from, size_t numKeys,
                               const Entries &to) {
  IdArray order{{nullptr, bitsFor(from.count), from.count}, {}};
  for (size_t key = numKeys; key-- > 0;) {
    Column column = from.columns[key];
    IdArray keys = expand(processor, column, from.count);
    if (order.data)
      keys = gatherIds(processor, keys, order);
    SortedPairs sorted = processor.sortPairs(keys, column.extent, order);
    order = std::move(sorted.values);
    if (key == 0)
      copyColumn(processor, to.columns[0], {sorted.keys, column.extent}, from.count);
  }
  for (size_t other = 1; other < from.columns.size(); ++other)
    gatherColumn(processor, to.columns[other], expand(processor, from.columns[other], from.count),
                 order);
  moveValues(processor, to.values, from.values, order);
}

bool sortEntries(Processor &processor, const Entries &from, size_t numKeys, const Entries &to) {
  if (isGpu(processor.device()) || !fitsRadixKey(from.columns)) {
    sortColumnByColumn(processor, from, numKeys, to);
    return true;
  }
  auto &onCpu = static_cast<CpuProcessor &>(processor);
  if (auto bytes = uint64_t(from.values.rowBytes); bytes <= 8 && std::popcount(bytes) <= 1)
    return radixSort(onCpu, from, numKeys, to);
  IdArray order = allocateIds(processor, bitsFor(from.count), from.count);
  bool hasRepeats = radixSort(onCpu, {from.count, from.columns, Values::positions(order.bits)},
                              numKeys, {to.count, to.columns, Values::of(order)});
  moveValues(processor, to.values, from.values, order);
  return hasRepeats;
}

} // namespace edgewise::runtime
