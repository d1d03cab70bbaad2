#include "SharedLibrary.h"

#include "Status.h"

#include <dlfcn.h>
#include <elf.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <filesystem>
#include <system_error>

namespace edgewise::runtime {

FileDescriptor::~FileDescriptor() {
  if (number >= 0)
    close(number);
}

[[noreturn]] static void failWithErrno(ew_code code, const char *action, const char *path) {
  int error = errno;
  fail(code, "cannot ", action, " '", path, "': ", std::generic_category().message(error));
}

/// Returns the number of bytes copied.
static uint64_t copyFile(const char *path, int to) {
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  FileDescriptor from(open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status{};
  if (from.get() < 0 || fstat(from.get(), &status) != 0)
    failWithErrno(EW_NOT_FOUND, "open", path);
  if (!S_ISREG(status.st_mode))
    fail(EW_BAD_MODULE, "'", path, "' is not a regular file");
  char magic[SELFMAG] = {};
  if (pread(from.get(), magic, SELFMAG, 0) < 0)
    failWithErrno(EW_BAD_MODULE, "read", path);
  if (std::memcmp(magic, ELFMAG, SELFMAG) != 0)
    fail(EW_BAD_MODULE, "'", path, "' is not a shared library");

  off_t copied = 0;
  for (;;) {
    ssize_t sent = sendfile(to, from.get(), &copied, 1 << 30);
    if (sent == 0)
      return copied;
    if (sent < 0 && errno != EINTR)
      failWithErrno(EW_INTERNAL, "copy", path);
  }
}

/// dlopen maps segments without looking at the file's length, and a missing page is a SIGBUS.
static void requireWholeLibrary(int file, uint64_t size, const char *path) {
  auto requireRange = [&](uint64_t offset, uint64_t bytes) {
    if (offset > size || bytes > size - offset)
      fail(EW_BAD_MODULE, "'", path, "' is truncated: it has ", size, " bytes, but needs ", bytes,
           " at offset ", offset);
  };
  auto readAt = [&](uint64_t offset, auto &record) {
    requireRange(offset, sizeof(record));
    if (pread(file, &record, sizeof(record), off_t(offset)) < 0)
      failWithErrno(EW_INTERNAL, "read", path);
  };
  Elf64_Ehdr header{};
  readAt(0, header);
  if (header.e_type == ET_REL)
    fail(EW_BAD_MODULE, "'", path, "' is an object file, not a shared library");
  if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_type != ET_DYN)
    fail(EW_BAD_MODULE, "'", path, "' is not a 64-bit shared library");
  for (uint64_t index = 0; index < header.e_phnum; ++index) {
    Elf64_Phdr segment{};
    readAt(header.e_phoff + index * sizeof(segment), segment);
    requireRange(segment.p_offset, segment.p_filesz);
  }
  requireRange(header.e_shoff, uint64_t(header.e_shnum) * header.e_shentsize);
}

SharedLibrary::SharedLibrary(const char *path)
    : copy(memfd_create("edgewise-module", MFD_CLOEXEC)) {
  if (copy.get() < 0)
    failWithErrno(EW_INTERNAL, "copy", path);
  requireWholeLibrary(copy.get(), copyFile(path, copy.get()), path);
  // With "self" resolved, a debugger can open the path too.
  copyPath = std::filesystem::canonical("/proc/self/fd") / std::to_string(copy.get());
  handle = dlopen(copyPath.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (!handle)
    fail(EW_BAD_MODULE, "cannot load '", path, "': ", dlerror());
}

SharedLibrary::~SharedLibrary() {
  dlclose(handle);
  // If the library refused to unload, its path must never come to name another one.
  if (void *resident = dlopen(copyPath.c_str(), RTLD_NOW | RTLD_NOLOAD)) {
    dlclose(resident);
    copy.leaveOpen();
  }
}

const void *SharedLibrary::find(const char *symbol) const { return dlsym(handle, symbol); }

} // namespace edgewise::runtime
