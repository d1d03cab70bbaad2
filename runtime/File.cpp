#include "File.h"

#include "Status.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

namespace edgewise::runtime {

void failWithErrno(ew_code code, const char *action, const char *path) {
  int error = errno;
  fail(code, "cannot ", action, " '", path, "': ", std::generic_category().message(error));
}

FileDescriptor::~FileDescriptor() {
  if (number >= 0)
    close(number);
}

// Without O_NONBLOCK, opening a named pipe would wait for a writer.
InputFile::InputFile(const char *path, ew_code damaged, const char *name)
    : FileDescriptor(open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)), name(name ? name : path),
      damaged(damaged) {
  struct stat status{};
  if (get() < 0 || fstat(get(), &status) != 0)
    failWithErrno(EW_NOT_FOUND, "open", path);
  if (!S_ISREG(status.st_mode))
    fail(damaged, "'", path, "' is not a regular file");
  bytes = status.st_size;
}

void InputFile::requireRange(uint64_t offset, uint64_t count) const {
  if (offset > bytes || count > bytes - offset)
    fail(damaged, "'", name, "' is truncated: it has ", bytes, " bytes, but needs ", count,
         " at offset ", offset);
}

void InputFile::read(uint64_t offset, void *to, uint64_t count) const {
  requireRange(offset, count);
  for (uint64_t done = 0; done < count;) {
    ssize_t got = pread(get(), static_cast<char *>(to) + done, count - done, off_t(offset + done));
    if (got == 0)
      fail(damaged, "'", name, "' was truncated while it was read");
    if (got < 0 && errno != EINTR)
      failWithErrno(damaged, "read", name);
    done += std::max<ssize_t>(got, 0);
  }
}

} // namespace edgewise::runtime
