// Reads safetensors files: a length, a JSON header of that length, and the tensors' bytes.
#ifndef EDGEWISE_RUNTIME_MODEL_SAFETENSORS_H
#define EDGEWISE_RUNTIME_MODEL_SAFETENSORS_H

#include "../File.h"
#include "../Tensor.h"

#include <map>

namespace edgewise::runtime {

class SafetensorsFile {
public:
  explicit SafetensorsFile(const char *path);

  std::vector<std::string> names() const;
  /// Fails unless the file has that tensor, of that type.
  OwnedTensor read(const char *name, const ew_type_info &type) const;

private:
  struct Entry {
    std::string dtype;
    std::vector<int64_t> shape;
    /// From the start of the data.
    uint64_t begin, end;
  };

  void readHeader();
  void requireWholeData() const;

  const char *path;
  InputFile file;
  uint64_t dataOffset = 0;
  std::map<std::string, Entry> entries;
};

} // namespace edgewise::runtime

#endif
