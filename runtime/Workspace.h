// The memory for intermediate values, kept from call to call.
#ifndef EDGEWISE_RUNTIME_WORKSPACE_H
#define EDGEWISE_RUNTIME_WORKSPACE_H

#include "Memory.h"

#include <vector>

namespace edgewise::runtime {

class Workspace {
public:
  /// Lasts until it is released or the call ends. Never null.
  std::byte *allocate(int64_t bytes);
  void release(const void *data);
  /// The one area that launches share, so that it stays in cache. Lasts until the next request.
  std::byte *scratch(int64_t bytes);
  void endCall();
  int64_t heldBytes() const;

private:
  struct Block {
    Buffer memory;
    /// The largest request that it has served in this call; 0 if it has served none.
    int64_t claimed = 0;
    bool inUse = false;
  };

  Block &chooseBlock(int64_t bytes);

  std::vector<Block> blocks;
  Buffer scratchArea;
};

} // namespace edgewise::runtime

#endif
