#ifndef EDGEWISE_RUNTIME_KV_FAIRMUTEX_H
#define EDGEWISE_RUNTIME_KV_FAIRMUTEX_H

#include <mutex>
#include <shared_mutex>

namespace edgewise::runtime {

/// A shared mutex whose waiting writer holds new readers back. glibc's lets them starve it.
class FairMutex {
public:
  [[nodiscard]] std::unique_lock<std::shared_mutex> write() {
    std::scoped_lock queue(turnstile);
    return std::unique_lock(mutex);
  }
  [[nodiscard]] std::shared_lock<std::shared_mutex> read() {
    std::scoped_lock queue(turnstile);
    return std::shared_lock(mutex);
  }

private:
  std::mutex turnstile;
  std::shared_mutex mutex;
};

} // namespace edgewise::runtime

#endif
