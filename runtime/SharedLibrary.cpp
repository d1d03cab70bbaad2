#include "SharedLibrary.h"

#include "Status.h"

#include <dlfcn.h>
#include <elf.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <filesystem>

namespace edgewise::runtime {

static void copyFile(const char *path, int to) {
  InputFile from(path, EW_BAD_MODULE);
  char magic[SELFMAG] = {};
  if (pread(from.get(), magic, SELFMAG, 0) < 0)
    failWithErrno(EW_BAD_MODULE, "read", path);
  if (std::memcmp(magic, ELFMAG, SELFMAG) != 0)
    fail(EW_BAD_MODULE, "'", path, "' is not a shared library");

  off_t copied = 0;
  for (;;) {
    ssize_t sent = sendfile(to, from.get(), &copied, 1 << 30);
    if (sent == 0)
      return;
    if (sent < 0 && errno != EINTR)
      failWithErrno(EW_INTERNAL, "copy", path);
  }
}

#ifdef __x86_64__
constexpr int ownMachine = EM_X86_64;
#else
constexpr int ownMachine = EM_AARCH64;
#endif

static const char *nameOfMachine(int machine) {
  return machine == EM_X86_64 ? "x86-64" : machine == EM_AARCH64 ? "AArch64" : "another processor";
}

/// dlopen maps segments without looking at the file's length, and a missing page is a SIGBUS.
static void requireWholeLibrary(const InputFile &file, const char *path) {
  auto readAt = [&](uint64_t offset, auto &record) { file.read(offset, &record, sizeof(record)); };
  Elf64_Ehdr header{};
  readAt(0, header);
  if (header.e_type == ET_REL)
    fail(EW_BAD_MODULE, "'", path, "' is an object file, not a shared library");
  if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_type != ET_DYN)
    fail(EW_BAD_MODULE, "'", path, "' is not a 64-bit shared library");
  if (header.e_machine != ownMachine)
    fail(EW_BAD_MODULE, "'", path, "' is compiled for ", nameOfMachine(header.e_machine),
         ", but this machine is ", nameOfMachine(ownMachine));
  for (uint64_t index = 0; index < header.e_phnum; ++index) {
    Elf64_Phdr segment{};
    readAt(header.e_phoff + index * sizeof(segment), segment);
    file.requireRange(segment.p_offset, segment.p_filesz);
  }
  file.requireRange(header.e_shoff, uint64_t(header.e_shnum) * header.e_shentsize);
}

SharedLibrary::SharedLibrary(const char *path)
    : copy(memfd_create("edgewise-module", MFD_CLOEXEC)) {
  if (copy.get() < 0)
    failWithErrno(EW_INTERNAL, "copy", path);
  copyFile(path, copy.get());
  // With "self" resolved, a debugger can open the path too.
  copyPath = std::filesystem::canonical("/proc/self/fd") / std::to_string(copy.get());
  requireWholeLibrary(InputFile(copyPath.c_str(), EW_BAD_MODULE, path), path);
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
