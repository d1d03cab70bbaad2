#include "Scratch.h"

#include "../Status.h"

#include <algorithm>
#include <cstdlib>

namespace edgewise::runtime {

void Growing::grow(int64_t bytes, int64_t keptBytes) {
  Buffer larger(std::max(bytes, 2 * capacity));
  std::copy_n(memory.data(), keptBytes, larger.data());
  memory = std::move(larger);
  capacity = memory.size();
}

void Stamps::renew(int64_t numSlots) {
  int64_t wanted = numSlots > capacity ? std::max(numSlots, 2 * capacity) : capacity;
  int64_t bytes = multiplySizes(wanted, sizeof(uint32_t));
  // A large block from calloc costs only the pages that get used.
  void *zeros = std::calloc(std::max<int64_t>(bytes, 1), 1);
  if (!zeros)
    fail(EW_OUT_OF_MEMORY, "cannot allocate ", bytes, " bytes");
  memory = Buffer(zeros, bytes, std::free);
  capacity = wanted;
  unclaimed = 1;
}

int64_t SamplingScratch::heldBytes() const {
  int64_t bytes = numbers.heldBytes() + nodes.heldBytes() + results.heldBytes();
  for (const Lane &lane : lanes) {
    bytes += lane.taken.heldBytes();
    for (const Growing *part :
         {&lane.neighbors, &lane.edges, &lane.places, &lane.weights, &lane.bounds, &lane.keys})
      bytes += part->heldBytes();
  }
  return bytes;
}

} // namespace edgewise::runtime
