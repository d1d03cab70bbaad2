#ifndef EDGEWISE_RUNTIME_FILE_H
#define EDGEWISE_RUNTIME_FILE_H

#include "edgewise/runtime.h"

namespace edgewise::runtime {

[[noreturn]] void failWithErrno(ew_code code, const char *action, const char *path);

class FileDescriptor {
public:
  explicit FileDescriptor(int number) : number(number) {}
  FileDescriptor(const FileDescriptor &) = delete;
  FileDescriptor &operator=(const FileDescriptor &) = delete;
  ~FileDescriptor();

  int get() const { return number; }
  void leaveOpen() { number = -1; }

private:
  int number;
};

class InputFile : public FileDescriptor {
public:
  /// `damaged` is the code for a file that cannot be used. Messages show `name`, or else the path.
  InputFile(const char *path, ew_code damaged, const char *name = nullptr);

  uint64_t size() const { return bytes; }
  /// Fails unless the file has all of that range.
  void requireRange(uint64_t offset, uint64_t count) const;
  void read(uint64_t offset, void *to, uint64_t count) const;

private:
  const char *name;
  ew_code damaged;
  uint64_t bytes = 0;
};

} // namespace edgewise::runtime

#endif
