#ifndef EDGEWISE_RUN_FILES_H
#define EDGEWISE_RUN_FILES_H

#include <filesystem>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

namespace edgewise::run {

std::string readFile(const std::string &path);

/// Files that take their names only once all of them are written, so that a failure leaves what was
/// there before.
class StagedFiles {
public:
  StagedFiles() = default;
  StagedFiles(const StagedFiles &) = delete;
  StagedFiles &operator=(const StagedFiles &) = delete;
  ~StagedFiles();

  void write(const std::string &path, std::initializer_list<std::string_view> parts);
  void commit();

private:
  struct Staged {
    std::filesystem::path temporary, target;
  };
  std::vector<Staged> pending;
};

} // namespace edgewise::run

#endif
