// The one form that every conversion works on: a column of indices for each sparse axis, and
// values.
#ifndef EDGEWISE_RUNTIME_SPARSE_ENTRIES_H
#define EDGEWISE_RUNTIME_SPARSE_ENTRIES_H

#include "../Tensor.h"
#include "../steps/Step.h"

#include <vector>

namespace edgewise::runtime {

/// A dense row for each entry. A sort takes each entry's position for a row without data.
struct Values {
  void *data;
  int64_t rowBytes;

  static Values positions(int64_t bits) { return {nullptr, bits / 8}; }
  static Values of(IdSpan ids) { return {ids.data, ids.bits / 8}; }
};

struct EntryMemory {
  Vector<Buffer> scratch;
  /// Set if the entries may become a result.
  OwnedTensor offsets, indices, values;
};

/// A dense tensor is one entry, with no columns. Only one column may be compressed, and it is the
/// first wherever entries are written.
struct Entries {
  int64_t count;
  Vector<Column> columns;
  Values values;
  /// Holds whichever arrays are not the caller's.
  std::shared_ptr<EntryMemory> memory = makeShared<EntryMemory>();

  std::vector<int64_t> extents() const;
  /// Adds an array that lasts as long as these entries.
  void *hold(Buffer buffer) const { return memory->scratch.emplace_back(std::move(buffer)).data(); }
  Column holdColumn(Processor &processor, int64_t extent) const;
};

/// Makes the arrays for an operation's entries, once their number is known.
using MakeRoom = std::function<Entries(int64_t count)>;
MakeRoom scratchRoom(Processor &processor, std::vector<int64_t> extents, int64_t rowBytes);

/// The column's own ids, unless it is compressed.
IdArray expand(Processor &processor, Column column, int64_t count);
/// For a compressed target, the indices ascend, here and below.
void copyColumn(Processor &processor, Column to, Column from, int64_t count);
void gatherColumn(Processor &processor, Column to, IdSpan from, IdSpan places);
/// A negative place gives zeros.
void gatherValues(Processor &processor, Values to, const void *from, IdSpan places);
/// Zeroes an `outer.extent` by `inner.extent` matrix of rows, and puts the values into it.
void scatterValues(Processor &processor, void *to, Values from, Column outer, Column inner);

} // namespace edgewise::runtime

#endif
