// NumPy's .npy format. It has no bfloat16, so two raw bytes ("V2") stand for one.
#ifndef EDGEWISE_RUN_NPY_H
#define EDGEWISE_RUN_NPY_H

#include <dlpack/dlpack.h>

#include <span>
#include <string>
#include <vector>

namespace edgewise::run {

class NpyArray {
public:
  /// Throws an error that names the file and what is wrong with it.
  explicit NpyArray(const std::string &path);
  NpyArray(const NpyArray &) = delete;
  NpyArray &operator=(const NpyArray &) = delete;

  const DLTensor &tensor() const { return view; }

private:
  void parse();

  std::string contents;
  std::vector<int64_t> shape, strides;
  DLTensor view;
};

/// What precedes the row-major elements in a .npy file.
std::string makeNpyHeader(DLDataType dtype, std::span<const int64_t> shape);

} // namespace edgewise::run

#endif
