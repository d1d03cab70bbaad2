#ifndef EDGEWISE_RUNTIME_SAMPLING_IDTABLE_H
#define EDGEWISE_RUNTIME_SAMPLING_IDTABLE_H

#include "../Heap.h"

#include <bit>
#include <cstddef>
#include <cstdint>
#include <utility>

namespace edgewise::runtime {

/// A hash table from ids to numbers, neither of them negative.
class IdTable {
public:
  static constexpr int64_t absent = -1;

  /// Makes room for that many ids in all.
  void reserve(int64_t count) {
    size_t wanted = std::bit_ceil(2 * size_t(count) + 2);
    if (wanted <= entries.size())
      return;
    shift = 64 - std::countr_zero(wanted);
    for (Entry entry : std::exchange(entries, Vector<Entry>(wanted)))
      if (entry.id != absent)
        entries[slotOf(entry.id)] = entry;
  }

  /// Returns the id's number, which is `number` if it is new.
  int64_t insert(int64_t id, int64_t number) {
    Entry &entry = entries[slotOf(id)];
    if (entry.id == absent)
      entry = {id, number};
    return entry.number;
  }
  int64_t find(int64_t id) const { return entries.empty() ? absent : entries[slotOf(id)].number; }
  bool contains(int64_t id) const { return find(id) != absent; }
  bool isUnused() const { return entries.empty(); }

private:
  struct Entry {
    int64_t id = absent, number = absent;
  };

  size_t slotOf(int64_t id) const {
    size_t slot = uint64_t(id) * 0x9e3779b97f4a7c15 >> shift;
    while (entries[slot].id != id && entries[slot].id != absent)
      slot = (slot + 1) & (entries.size() - 1);
    return slot;
  }

  Vector<Entry> entries;
  int shift = 0;
};

} // namespace edgewise::runtime

#endif
