// The memory for intermediate values, kept from call to call.
#ifndef EDGEWISE_RUNTIME_WORKSPACE_H
#define EDGEWISE_RUNTIME_WORKSPACE_H

#include "Processor.h"

namespace edgewise::runtime {

[[noreturn]] void failReleasingUnallocated();

/// Its blocks are all on one device.
class Workspace {
public:
  /// Lasts until it is released or the call ends. Never null.
  std::byte *allocate(int64_t bytes, Processor &processor = cpu());
  void release(const void *data);
  /// The one area that launches share, so that it stays in cache. Lasts until the next request.
  std::byte *scratch(int64_t bytes);
  /// Keeps the blocks that this call has used for good, since a CUDA graph has their addresses.
  void pinClaimedBlocks();
  void endCall();
  int64_t heldBytes() const;

private:
  struct Block {
    Buffer memory;
    /// The largest request that it has served in this call; 0 if it has served none.
    int64_t claimed = 0;
    bool inUse = false, pinned = false;
  };

  Block &chooseBlock(int64_t bytes);

  Vector<Block> blocks;
  Buffer scratchArea;
};

} // namespace edgewise::runtime

#endif
