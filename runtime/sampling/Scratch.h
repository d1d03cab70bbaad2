// The memory that sampling keeps in a context, so that a call costs nothing for unvisited nodes.
#ifndef EDGEWISE_RUNTIME_SAMPLING_SCRATCH_H
#define EDGEWISE_RUNTIME_SAMPLING_SCRATCH_H

#include "Recycler.h"

#include <vector>

namespace edgewise::runtime {

/// Uninitialised elements that grow on demand.
class Growing {
public:
  /// Makes room for `count`, and keeps the first `kept`.
  template <typename Element>
  Element *reserve(int64_t count, int64_t kept = 0) {
    if (count > capacity / int64_t(sizeof(Element))) [[unlikely]]
      grow(multiplySizes(count, sizeof(Element)), kept * sizeof(Element));
    return data<Element>();
  }
  template <typename Element>
  Element *data() const {
    return memory.data<Element>();
  }
  int64_t heldBytes() const { return capacity; }

private:
  void grow(int64_t bytes, int64_t keptBytes);

  Buffer memory;
  int64_t capacity = 0;
};

/// Slots that need no clearing, because each use writes higher numbers than all before it.
class Stamps {
public:
  struct Use {
    uint32_t *slots;
    /// Every slot is below this.
    uint32_t first;
  };
  /// For a use that writes up to `numStamps` numbers, from `first` on. It must `claim` them.
  Use begin(int64_t numSlots, int64_t numStamps) {
    if (numSlots > capacity || numStamps > UINT32_MAX - unclaimed) [[unlikely]]
      renew(numSlots);
    return {memory.data<uint32_t>(), uint32_t(unclaimed)};
  }
  void claim(int64_t numStamps) { unclaimed += numStamps; }
  /// For a use as a set, whose members hold `first`.
  Use emptySet(int64_t numSlots) {
    Use use = begin(numSlots, 1);
    claim(1);
    return use;
  }
  int64_t heldBytes() const { return memory.size(); }

private:
  void renew(int64_t numSlots);

  Buffer memory;
  int64_t capacity = 0, unclaimed = 1;
};

/// One thread's part.
struct alignas(128) Lane {
  /// What it has sampled in this step: `count` of each.
  Growing neighbors, edges;
  int64_t count = 0;
  /// For a run of seeds, and for one seed.
  Growing places, weights, bounds, keys;
  Stamps taken;
};

struct SamplingScratch {
  std::vector<Lane> lanes;
  /// Of the nodes of a block: each one's number, and each number's node.
  Stamps numbers;
  Growing nodes;
  Recycler results;

  int64_t heldBytes() const;
};

} // namespace edgewise::runtime

#endif
