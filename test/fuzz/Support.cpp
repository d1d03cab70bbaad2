#include "Support.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

namespace edgewise::fuzz {

void require(bool holds, std::string_view rule, std::string_view detail) {
  if (holds)
    return;
  std::fprintf(stderr, "broken rule: %s\n%s\n", std::string(rule).c_str(),
               std::string(detail).c_str());
  std::abort();
}

bool succeeds(ew_status status) {
  if (!status)
    return true;
  std::string_view message = ew_status_message(status);
  require(!message.empty() && ew_status_code(status) != EW_INTERNAL, "a refusal names its cause",
          message);
  ew_status_release(status);
  return false;
}

std::string bytesAt(const void *data, int64_t count) {
  return count ? std::string(static_cast<const char *>(data), count) : "";
}

std::string bytesOf(const DLTensor &tensor) {
  uint64_t bytes = tensor.dtype.bits / 8;
  for (int32_t axis = 0; axis < tensor.ndim; ++axis)
    bytes *= tensor.shape[axis];
  return bytes ? bytesAt(static_cast<char *>(tensor.data) + tensor.byte_offset, bytes) : "";
}

std::string take(DLManagedTensorVersioned *tensor) {
  std::string bytes = bytesOf(tensor->dl_tensor);
  tensor->deleter(tensor);
  return bytes;
}

std::string fileWith(std::string_view contents) {
  static const int file = memfd_create("input", MFD_CLOEXEC);
  require(ftruncate(file, 0) == 0 &&
              pwrite(file, contents.data(), contents.size(), 0) == std::ssize(contents),
          "the input can be written");
  return "/proc/self/fd/" + std::to_string(file);
}

} // namespace edgewise::fuzz
