#include "Ids.h"

#include "steps/Run.h"

namespace edgewise::runtime {

void numberIds(Processor &processor, IdSpan ids) { run(processor, ids.count, NumberIds{ids}); }

IdArray gatherIds(Processor &processor, IdSpan table, IdSpan places) {
  IdArray gathered = allocateIds(processor, table.bits, places.count);
  run(processor, places.count, GatherIds{gathered, table, places});
  return gathered;
}

int64_t findOutside(Processor &processor, IdSpan ids, int64_t limit) {
  if (ids.count == 0)
    return 0;
  return int64_t(leastReported(processor, ids.count, [&](uint64_t *first) {
    run(processor, ids.count, FindOutside{ids, limit, first});
  }));
}

bool areEqual(Processor &processor, IdSpan left, IdSpan right) {
  return leastReported(processor, 1, [&](uint64_t *flag) {
    run(processor, left.count, FindDifference{left, right, flag});
  });
}

} // namespace edgewise::runtime
