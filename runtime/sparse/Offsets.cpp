#include "Offsets.h"

#include "../Ids.h"
#include "../steps/Run.h"
#include "Check.h"

namespace edgewise::runtime {

static void checkLength(const ew_sparse &tensor, int64_t matrices, int64_t rows) {
  int64_t length = tensor.offsets->shape[0];
  bool fits = matrices == 0 ? length == 0 : length % matrices == 0 && length / matrices - 1 == rows;
  if (!fits)
    fail(EW_INVALID_ARGUMENT, "the shape ", describe(shapeOf(tensor)), " needs ",
         tensor.rank == 3 ? std::to_string(matrices) + " x " : "", uint64_t(rows) + 1,
         " offsets, got ", length);
}

static void checkOrder(Processor &processor, IdSpan offsets, int64_t rows, int64_t entries) {
  auto bad = int64_t(leastReported(processor, offsets.count, [&](uint64_t *first) {
    run(processor, offsets.count, FindBadOffset{offsets, rows, entries, first});
  }));
  if (bad == offsets.count)
    return;
  int64_t offset = readId(processor, offsets, bad);
  if (bad % (rows + 1) == 0)
    fail(EW_INVALID_ARGUMENT, "the first offset", offsets.count > rows + 1 ? " of each batch" : "",
         " must be 0, got ", offset, " at position ", bad);
  if (offset > entries)
    fail(EW_INVALID_ARGUMENT, "no offset may exceed the number of entries, ", entries, ", got ",
         offset, " at position ", bad);
  fail(EW_INVALID_ARGUMENT, "offsets must not decrease",
       offsets.count > rows + 1 ? " within a batch" : "", ", got ", offset, " after ",
       readId(processor, offsets, bad - 1), " at position ", bad);
}

void readOffsets(Processor &processor, const ew_sparse &tensor, Entries &entries) {
  bool isBatch = tensor.rank == 3;
  int64_t matrices = isBatch ? tensor.shape[0] : 1;
  int64_t rows = tensor.shape[isBatch || tensor.layout == EW_LAYOUT_CSC];
  checkLength(tensor, matrices, rows);
  IdSpan offsets = readIds(processor, *tensor.offsets, entries);
  checkOrder(processor, offsets, rows, entries.count);
  Buffer starts = processor.allocateWords(matrices + 1);
  run(processor, matrices, CountEntries{starts.data<int64_t>(), offsets, rows});
  if (int64_t total = processor.scanToTotal(starts.data<int64_t>(), matrices);
      total != entries.count)
    fail(EW_INVALID_ARGUMENT,
         isBatch ? "the batches' last offsets must add up to" : "the last offset must be",
         " the number of entries, ", entries.count, ", got ", total);
  if (!isBatch) {
    entries.columns = {{offsets, rows, true}};
    return;
  }

  int64_t allRows = matrices * rows;
  // This first holds each entry's row among all, which must fit too.
  Column matrixOf = entries.holdColumn(processor, allRows);
  Column rowOf = entries.holdColumn(processor, rows);
  entries.columns = {{matrixOf.ids, matrices}, rowOf};
  if (entries.count == 0)
    return;
  Buffer stacked = processor.allocateWords(allRows + 1);
  run(processor, allRows + 1,
      StackMatrices{stacked.data<int64_t>(), offsets, rows, starts.data<int64_t>()});
  copyColumn(processor, matrixOf, {{stacked.data(), 64, allRows + 1}, allRows, true},
             entries.count);
  run(processor, entries.count, SplitAxis{rowOf.ids, matrixOf.ids, rows});
}

void writeBatchOffsets(Processor &processor, IdSpan offsets, Column matrices, Column rows) {
  int64_t count = rows.ids.count, allRows = matrices.extent * rows.extent;
  Buffer places = processor.allocateWords(count), stacked = processor.allocateWords(allRows + 1);
  Column rowAmongAll{{places.data(), 64, count}, allRows};
  copyColumn(processor, rowAmongAll, matrices, count);
  run(processor, count, AddAxis{places.data<int64_t>(), rows});
  copyColumn(processor, {{stacked.data(), 64, allRows + 1}, allRows, true}, rowAmongAll, count);
  run(processor, offsets.count, UnstackMatrices{offsets, stacked.data<int64_t>(), rows.extent});
}

} // namespace edgewise::runtime
