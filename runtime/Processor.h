// What the CPU and a GPU each do in their own way: memory, scans, sorts and look-ups of edges.
#ifndef EDGEWISE_RUNTIME_PROCESSOR_H
#define EDGEWISE_RUNTIME_PROCESSOR_H

#include "IdSpan.h"
#include "Memory.h"
#include "edgewise/runtime.h"

namespace edgewise::runtime {

enum End { Source, Destination };
inline End opposite(End end) { return end == Source ? Destination : Source; }
inline const char *nameOf(End end) { return end == Source ? "source" : "destination"; }

/// Ids, followed by the zeros that prefetching may read.
struct IdArray : IdSpan {
  Buffer memory;
};

struct SortedPairs {
  IdArray keys, values;
};

/// The edges grouped by one end, each group by ascending id: CSR by source, CSC by destination.
struct Compressed {
  Buffer offsets;
  int64_t numOffsets = 0;
  IdArray neighbors, edgeIds;
  /// Whether the edge ids count up from 0. Negative until sampling has found out.
  mutable int8_t keepsOrder = -1;
};

/// Pointers are to the device's memory. Work runs in order, and may be unfinished on return.
class Processor {
public:
  Processor() = default;
  Processor(const Processor &) = delete;
  Processor &operator=(const Processor &) = delete;
  virtual ~Processor() = default;

  virtual DLDevice device() const = 0;
  /// Fails if the work is being captured for replay, where `action` has no place.
  virtual void requireUncaptured(const char *action) const = 0;
  virtual void wait() = 0;

  virtual Buffer allocate(int64_t bytes) = 0;
  Buffer allocateWords(int64_t count) { return allocate(multiplySizes(count, 8)); }
  virtual void zero(void *to, int64_t bytes) = 0;
  virtual void copy(void *to, const void *from, int64_t bytes) = 0;
  virtual void copyToDense(const DLTensor &from, void *to) = 0;
  /// These two wait.
  virtual void copyFromHost(void *to, const void *from, int64_t bytes) = 0;
  virtual void copyToHost(void *to, const void *from, int64_t bytes) = 0;

  /// Replaces each value by the sum of those before it. The sum of all goes to `values[count]`, and
  /// it waits to return that.
  virtual int64_t scanToTotal(int64_t *values, int64_t count) = 0;
  /// A stable radix sort of keys below `limit`. Without data, the values are the keys' positions;
  /// without bits too, there are none.
  virtual SortedPairs sortPairs(IdSpan keys, int64_t limit, IdSpan values) = 0;

  /// The edge ids of a set of rows, in any order.
  virtual IdArray edgesOfRows(const Compressed &format, IdSpan rows) = 0;
  /// Writes the lowest edge id that joins each pair. Returns the position of the first pair that
  /// none joins, or else their count.
  virtual int64_t findPairs(const ew_graph &graph, IdSpan sources, IdSpan destinations,
                            IdSpan edges) = 0;
};

Processor &cpu();

} // namespace edgewise::runtime

#endif
