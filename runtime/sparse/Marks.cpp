#include "Marks.h"

#include "../Ids.h"
#include "../steps/Run.h"

namespace edgewise::runtime {

Marks::Marks(Processor &processor, int64_t entries)
    : entries(entries), numWords(divideRoundingUp(entries, marksInWord)),
      words(processor.allocateWords(numWords)), before(processor.allocateWords(numWords + 1)) {}

void Marks::tally(Processor &processor) {
  run(processor, numWords, CountMarks{before.data<int64_t>(), words.data<uint64_t>()});
  marked = processor.scanToTotal(before.data<int64_t>(), numWords);
}

std::optional<Marks> Marks::ofRuns(Processor &processor, std::span<const Column> columns,
                                   int64_t entries) {
  Marks marks(processor, entries);
  processor.zero(marks.words.data(), marks.words.size());
  bool ascends = leastReported(processor, 1, [&](uint64_t *flag) {
    for (const Column &column : columns)
      run(processor, marks.numWords,
          MarkChanges{marks.words.data<uint64_t>(), column, entries, flag}, marksInWord);
  });
  if (!ascends)
    return std::nullopt;
  marks.tally(processor);
  return marks;
}

Marks Marks::ofNonzeros(Processor &processor, Values values, int64_t entries, DLDataType dtype) {
  Marks marks(processor, entries);
  int64_t elementBytes = dtype.bits / 8, width = values.rowBytes / elementBytes;
  bool isFloat = dtype.code == kDLFloat || dtype.code == kDLBfloat;
  uint64_t significant = ~(uint64_t{isFloat} << (dtype.bits - 1));
  run(processor, marks.numWords,
      MarkNonzeros{marks.words.data<uint64_t>(), values.data, entries, width, elementBytes,
                   significant},
      marksInWord * width);
  marks.tally(processor);
  return marks;
}

IdArray Marks::list(Processor &processor) const {
  IdArray positions = allocateIds(processor, bitsFor(entries), marked + 1);
  run(processor, numWords, ListMarks{positions, words.data<uint64_t>(), before.data<int64_t>()},
      marksInWord);
  run(processor, 1, NumberIds{positions.from(marked), entries});
  positions.count = marked;
  return positions;
}

} // namespace edgewise::runtime
