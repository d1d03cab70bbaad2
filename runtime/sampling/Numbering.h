#ifndef EDGEWISE_RUNTIME_SAMPLING_NUMBERING_H
#define EDGEWISE_RUNTIME_SAMPLING_NUMBERING_H

#include "IdTable.h"
#include "Inputs.h"
#include "Scratch.h"

namespace edgewise::runtime {

/// Numbers the nodes of one type by first appearance. A context has one at a time.
class Numbering {
public:
  /// Starts with `first`, and fails if one repeats. `role` is "source" or "destination".
  Numbering(SamplingScratch &scratch, Range range, const Numbers &first, const char *role)
      : scratch(scratch), numNodes(range.count) {
    if (numNodes <= mostForDenseMap)
      dense = scratch.numbers.begin(numNodes, numNodes);
    IdArray given = readIds(first, range, 64), numbers = allocateIds(cpu(), 64, given.count);
    int64_t *ids = idsOf<int64_t>(numbers);
    reserve(given.count);
    add(idsOf<int64_t>(given), given.count, ids);
    for (int64_t position = 0; count < given.count; ++position)
      if (ids[position] != position)
        fail(EW_INVALID_ARGUMENT, "a block's ", role, "s must be distinct, but node ",
             nodes()[ids[position]], range.ofType(), " is at positions ", ids[position], " and ",
             position);
  }

  std::span<const int64_t> nodes() const { return {scratch.nodes.data<int64_t>(), size_t(count)}; }

  /// Lets `add` take that many more nodes.
  void reserve(int64_t more) {
    int64_t most = std::min(count + more, numNodes);
    scratch.nodes.reserve<int64_t>(most + 1, count);
    if (!dense.slots)
      sparse.reserve(most);
  }

  /// Writes each node's number, giving a new node the next one.
  template <typename Id>
  void add(const Id *ids, int64_t length, Id *numbers) noexcept {
    auto *listed = scratch.nodes.data<int64_t>();
    if (!dense.slots) {
      for (int64_t index = 0; index < length; ++index) {
        listed[count] = ids[index];
        numbers[index] = Id(sparse.insert(ids[index], count));
        count += numbers[index] == count;
      }
      return;
    }
    // Whether a node is new cannot be predicted, so nothing branches on it.
    auto [slots, first] = dense;
    uint32_t next = count;
    for (int64_t index = 0; index < length; ++index) {
      Id node = ids[index];
      __builtin_prefetch(slots + ids[std::min(index + 32, length - 1)]);
      // An old stamp wraps around to a number above all others.
      uint32_t known = slots[node] - first, number = std::min(known, next);
      slots[node] = number + first;
      next += known >= next;
      numbers[index] = Id(number);
    }
    scratch.numbers.claim(next - count);
    // Apart, since the loads above would wait for a store whose address depends on them.
    for (int64_t index = 0, unlisted = count; index < length; ++index) {
      listed[unlisted] = ids[index];
      unlisted += numbers[index] == unlisted;
    }
    count = next;
  }

private:
  /// That is 256 MiB of addresses, of which only the pages in use take memory.
  static constexpr int64_t mostForDenseMap = 1 << 26;

  SamplingScratch &scratch;
  int64_t numNodes, count = 0;
  Stamps::Use dense{};
  IdTable sparse;
};

} // namespace edgewise::runtime

#endif
