#ifndef EDGEWISE_RUNTIME_SHAREDLIBRARY_H
#define EDGEWISE_RUNTIME_SHAREDLIBRARY_H

#include "File.h"

#include <string>

namespace edgewise::runtime {

/// A library loaded from a private copy in memory. Given the file itself, dlopen would return the
/// old code for a path that is already loaded, and crash if the file were later overwritten.
class SharedLibrary {
public:
  explicit SharedLibrary(const char *path);
  SharedLibrary(const SharedLibrary &) = delete;
  SharedLibrary &operator=(const SharedLibrary &) = delete;
  ~SharedLibrary();

  /// Null if the library has no such symbol.
  const void *find(const char *symbol) const;

private:
  FileDescriptor copy;
  /// Unique among loaded libraries as long as `copy` is open.
  std::string copyPath;
  void *handle = nullptr;
};

} // namespace edgewise::runtime

#endif
