#ifndef EDGEWISE_RUNTIME_SAMPLING_RECYCLER_H
#define EDGEWISE_RUNTIME_SAMPLING_RECYCLER_H

#include "../Memory.h"

#include <mutex>
#include <vector>

namespace edgewise::runtime {

/// Memory for samples, which comes back when any thread frees them. The next batch is about as
/// large, and fresh pages would cost a third as much as sampling it.
class Recycler {
public:
  /// The memory may outlive the recycler.
  std::shared_ptr<const Buffer> allocate(int64_t bytes);
  int64_t heldBytes() const;

private:
  struct Idle {
    /// Sampling never waits for it, since in the child of a fork() its holder may be gone.
    std::mutex mutex;
    /// The latest last.
    std::vector<std::unique_ptr<Buffer>> buffers;
  };

  std::unique_ptr<Buffer> takeIdle(int64_t bytes);

  std::shared_ptr<Idle> idle;
};

} // namespace edgewise::runtime

#endif
