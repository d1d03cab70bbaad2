#include "Recycler.h"

#include <algorithm>

namespace edgewise::runtime {

/// The C heap reuses smaller blocks by itself, and larger ones are no mini-batches.
constexpr int64_t fewestBytes = 1 << 17, mostBytes = 1 << 26;
constexpr size_t mostBuffers = 12;

std::unique_ptr<Buffer> Recycler::takeIdle(int64_t bytes) {
  std::unique_lock lock(idle->mutex, std::try_to_lock);
  if (!lock)
    return nullptr;
  auto fits = [&](const auto &buffer) {
    return buffer->size() >= bytes && buffer->size() <= 2 * bytes;
  };
  auto found = std::find_if(idle->buffers.rbegin(), idle->buffers.rend(), fits);
  if (found == idle->buffers.rend())
    return nullptr;
  std::unique_ptr<Buffer> taken = std::move(*found);
  std::erase(idle->buffers, nullptr);
  return taken;
}

std::shared_ptr<const Buffer> Recycler::allocate(int64_t bytes) {
  if (bytes < fewestBytes || bytes > mostBytes || Heap::current())
    return makeShared<Buffer>(bytes);
  if (!idle) {
    idle = std::make_shared<Idle>();
    idle->buffers.reserve(mostBuffers); // Giving back must not throw.
  }
  std::unique_ptr<Buffer> buffer = takeIdle(bytes);
  if (!buffer)
    buffer = std::make_unique<Buffer>(bytes + bytes / 4);
  auto giveBack = [home = std::weak_ptr(idle)](Buffer *freed) {
    std::unique_ptr<Buffer> owned(freed);
    std::shared_ptr<Idle> kept = home.lock();
    if (!kept)
      return;
    std::unique_lock lock(kept->mutex, std::try_to_lock);
    if (!lock)
      return;
    if (kept->buffers.size() == mostBuffers)
      kept->buffers.erase(kept->buffers.begin());
    kept->buffers.push_back(std::move(owned));
  };
  return {buffer.release(), giveBack};
}

int64_t Recycler::heldBytes() const {
  if (!idle)
    return 0;
  std::scoped_lock lock(idle->mutex);
  int64_t bytes = 0;
  for (const auto &buffer : idle->buffers)
    bytes += buffer->size();
  return bytes;
}

} // namespace edgewise::runtime
