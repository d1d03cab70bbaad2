#include "Files.h"

#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <system_error>

namespace fs = std::filesystem;

namespace edgewise::run {
namespace {

struct Close {
  void operator()(std::FILE *file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, Close>;

[[noreturn]] void failWithErrno(const char *action, const std::string &path) {
  std::error_code error(errno, std::generic_category());
  throw std::system_error(error, std::string("cannot ") + action + " '" + path + "'");
}

} // namespace

std::string readFile(const std::string &path) {
  File file(std::fopen(path.c_str(), "rb"));
  if (!file)
    failWithErrno("read", path);
  std::string contents;
  std::error_code hasNoSize;
  if (uintmax_t size = fs::file_size(path, hasNoSize); !hasNoSize)
    contents.reserve(size);
  std::array<char, 1 << 16> chunk;
  while (size_t count = std::fread(chunk.data(), 1, chunk.size(), file.get()))
    contents.append(chunk.data(), count);
  if (std::ferror(file.get()))
    failWithErrno("read", path);
  return contents;
}

StagedFiles::~StagedFiles() {
  std::error_code ignored;
  for (const Staged &file : pending)
    fs::remove(file.temporary, ignored);
}

void StagedFiles::write(const std::string &path, std::initializer_list<std::string_view> parts) {
  File file;
  // A rename would replace a device or a pipe, where the user meant to write to it.
  if (fs::exists(path) && !fs::is_regular_file(path)) {
    file.reset(std::fopen(path.c_str(), "wb"));
  } else {
    fs::path target = fs::weakly_canonical(fs::absolute(path));
    for (const Staged &earlier : pending)
      if (earlier.target == target)
        throw std::runtime_error("'" + path + "' is given for two outputs");
    fs::path temporary = target.parent_path() / (".edgewise-run." + std::to_string(getpid()) + "." +
                                                 std::to_string(pending.size()));
    file.reset(std::fopen(temporary.c_str(), "wbx"));
    if (file)
      pending.push_back({temporary, target});
  }
  if (!file)
    failWithErrno("write", path);
  for (std::string_view part : parts)
    if (std::fwrite(part.data(), 1, part.size(), file.get()) != part.size())
      failWithErrno("write", path);
  if (std::fclose(file.release()) != 0)
    failWithErrno("write", path);
}

void StagedFiles::commit() {
  for (const Staged &file : pending)
    if (std::rename(file.temporary.c_str(), file.target.c_str()) != 0)
      failWithErrno("write", file.target);
  pending.clear();
}

} // namespace edgewise::run
