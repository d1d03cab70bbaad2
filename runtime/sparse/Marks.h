// A subset of entries, as a bit for each.
#ifndef EDGEWISE_RUNTIME_SPARSE_MARKS_H
#define EDGEWISE_RUNTIME_SPARSE_MARKS_H

#include "Entries.h"

#include <optional>

namespace edgewise::runtime {

class Marks {
public:
  /// The first of each run of entries that are equal in these columns, of which there is at least
  /// one. Nothing if the entries do not ascend.
  static std::optional<Marks> ofRuns(Processor &processor, std::span<const Column> columns,
                                     int64_t entries);
  /// The rows with an element other than 0 and -0.
  static Marks ofNonzeros(Processor &processor, Values values, int64_t entries, DLDataType dtype);

  int64_t count() const { return marked; }
  /// Their positions, in order. The number of all entries follows the last.
  IdArray list(Processor &processor) const;

private:
  Marks(Processor &processor, int64_t entries);
  void tally(Processor &processor);

  int64_t entries, numWords, marked = 0;
  Buffer words, before;
};

} // namespace edgewise::runtime

#endif
