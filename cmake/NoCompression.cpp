// Takes the place of LLVM's calls to zlib and zstd, so that Edgewise needs neither. LLVM
// compresses only debug and profile sections, and kernels have none.
#include "llvm/Support/Compression.h"

#include "llvm/Support/Error.h"

namespace llvm::compression {

static constexpr const char *reason = "Edgewise was built without zlib and zstd";

const char *getReasonIfUnsupported(Format) { return reason; }

void compress(Params, ArrayRef<uint8_t>, SmallVectorImpl<uint8_t> &) { report_fatal_error(reason); }

bool zlib::isAvailable() { return false; }

void zlib::compress(ArrayRef<uint8_t>, SmallVectorImpl<uint8_t> &, int) {
  report_fatal_error(reason);
}

Error zlib::decompress(ArrayRef<uint8_t>, uint8_t *, size_t &) { return createStringError(reason); }

Error zlib::decompress(ArrayRef<uint8_t>, SmallVectorImpl<uint8_t> &, size_t) {
  return createStringError(reason);
}

Error decompress(DebugCompressionType, ArrayRef<uint8_t>, uint8_t *, size_t) {
  return createStringError(reason);
}

} // namespace llvm::compression

/// zlib's checksum, which LLVM's CRC.cpp calls.
extern "C" unsigned long crc32(unsigned long crc, const unsigned char *bytes, unsigned size) {
  auto remainder = ~uint32_t(crc);
  for (unsigned char byte : llvm::ArrayRef(bytes, size)) {
    remainder ^= byte;
    for (int bit = 0; bit < 8; ++bit)
      remainder = remainder >> 1 ^ (remainder & 1 ? 0xEDB88320 : 0);
  }
  return ~remainder;
}
