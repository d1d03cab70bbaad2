// A prefix sum and a stable sort on a GPU, each linear in the length of its input.
#include "../Ids.h"
#include "Queue.h"

#include <bit>

using namespace edgewise::runtime;

namespace edgewise::cuda {

/// Replaces each value by the sum of those before it.
static void scan(Queue &queue, int64_t *values, int64_t count) {
  int64_t tiles = divideRoundingUp(count, tileItems);
  Buffer before;
  if (tiles > 1) {
    before = queue.allocateWords(tiles);
    queue.run(tiles * EW_WARP_LANES, SumTiles{values, count, before.data<int64_t>()});
    scan(queue, before.data<int64_t>(), tiles);
  }
  queue.run(tiles * EW_WARP_LANES, ScanTiles{values, count, before.data<int64_t>()});
}

int64_t Queue::scanToTotal(int64_t *values, int64_t count) {
  zero(values + count, sizeof(int64_t));
  scan(*this, values, count + 1);
  return readWord(values + count);
}

/// Sorts by each digit in turn, from the least significant.
SortedPairs Queue::sortPairs(IdSpan keys, int64_t limit, IdSpan values) {
  auto keyBits = int64_t(std::bit_width(uint64_t(std::max<int64_t>(limit - 1, 1))));
  int64_t digitBits = divideRoundingUp(keyBits, divideRoundingUp(keyBits, maxDigitBits));
  int64_t tiles = divideRoundingUp(keys.count, tileItems), numCounts = tiles << digitBits;
  Buffer counts = allocateWords(numCounts);
  SortedPairs sorted{}, spare{};
  for (int64_t shift = 0; shift < keyBits; shift += digitBits) {
    if (!spare.keys.data) {
      spare.keys = allocateIds(*this, keys.bits, keys.count);
      if (values.bits != 0)
        spare.values = allocateIds(*this, values.bits, keys.count);
    }
    CountDigits pass{keys, shift, digitBits, counts.data<int64_t>()};
    run(tiles * EW_WARP_LANES, pass);
    scan(*this, pass.counts, numCounts);
    run(tiles * EW_WARP_LANES, MoveByDigit{pass, values, spare.keys, spare.values});
    std::swap(sorted, spare);
    keys = sorted.keys;
    values = sorted.values;
  }
  return sorted;
}

} // namespace edgewise::cuda
