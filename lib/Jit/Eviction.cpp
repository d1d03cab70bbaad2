#include "lib/Jit/Eviction.h"

#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/Regex.h"

#include <utime.h>

#include <atomic>

using namespace llvm;

namespace edgewise {
namespace {

constexpr uint64_t kDefaultLimit = uint64_t{512} << 20;

struct File {
  sys::TimePoint<> lastUse;
  uint64_t bytes;
  std::string path;
};

/// The cache's own files, with any that a killed process left half written. The folder may hold
/// others.
std::vector<File> filesIn(StringRef folder) {
  Regex ours(R"(^[0-9a-f]{32}\.kernel(\.[0-9]+)?$)");
  std::vector<File> files;
  std::error_code error;
  for (sys::fs::directory_iterator entry(folder, error), end; entry != end && !error;
       entry.increment(error)) {
    if (!ours.match(sys::path::filename(entry->path())))
      continue;
    if (auto status = entry->status(); status && sys::fs::is_regular_file(*status))
      files.push_back({status->getLastModificationTime(), status->getSize(), entry->path()});
  }
  return files;
}

} // namespace

Expected<uint64_t> cacheLimit() {
  std::string text = sys::Process::GetEnv("EDGEWISE_CACHE_SIZE").value_or("");
  if (text.empty())
    return kDefaultLimit;
  StringRef rest = text;
  uint64_t count = 0;
  bool isNumber = !rest.consumeInteger(10, count);
  uint64_t unit = StringSwitch<uint64_t>(rest)
                      .Case("", 1)
                      .CaseLower("k", 1 << 10)
                      .CaseLower("m", 1 << 20)
                      .CaseLower("g", 1 << 30)
                      .Default(0);
  if (!isNumber || unit == 0)
    return createStringError("EDGEWISE_CACHE_SIZE must be a whole number of bytes, perhaps with K, "
                             "M or G after it, or 0 for no limit, got '" +
                             Twine(text) + "'");
  return count == 0 ? UINT64_MAX : SaturatingMultiply(count, unit);
}

void markUsed(const std::string &path) { utime(path.c_str(), nullptr); }

void evict(StringRef folder, uint64_t limit, uint64_t bytesWritten) {
  // Listing a large folder takes longer than compiling, so each visit leaves some room to fill.
  static std::atomic<uint64_t> visited = 0, written = 0;
  uint64_t room = limit / 16, visit = hash_combine(folder, limit);
  written += bytesWritten;
  if (visited.exchange(visit) == visit && written <= room)
    return;
  written = 0;

  std::vector<File> files = filesIn(folder);
  std::ranges::sort(files, std::greater(), &File::lastUse);
  uint64_t bytes = 0;
  for (const File &file : files) {
    bytes += file.bytes;
    if (bytes > limit - room)
      std::ignore = sys::fs::remove(file.path);
  }
}

} // namespace edgewise
