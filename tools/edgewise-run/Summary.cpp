#include "Summary.h"

#include <bit>
#include <cmath>
#include <cstring>
#include <utility>

namespace edgewise::run {

static float widenHalf(uint16_t half) {
  int exponent = half >> 10 & 0x1f, fraction = half & 0x3ff;
  float magnitude = exponent == 0x1f ? (fraction ? NAN : INFINITY)
                    : exponent == 0  ? std::ldexp(float(fraction), -24)
                                     : std::ldexp(float(fraction | 0x400), exponent - 25);
  return half >> 15 ? -magnitude : magnitude;
}

/// A long double holds every int64 exactly.
static long double readElement(const std::byte *element, DLDataType dtype) {
  uint64_t word = 0;
  std::memcpy(&word, element, dtype.bits / 8);
  switch (dtype.code) {
  case kDLFloat:
    return dtype.bits == 16   ? widenHalf(uint16_t(word))
           : dtype.bits == 32 ? std::bit_cast<float>(uint32_t(word))
                              : std::bit_cast<double>(word);
  case kDLBfloat:
    return std::bit_cast<float>(uint32_t(word << 16));
  case kDLBool:
    return word != 0;
  default:
    return int64_t(word << (64 - dtype.bits)) >> (64 - dtype.bits);
  }
}

std::string nameOf(DLDataType dtype) {
  if (dtype.code == kDLBool)
    return "bool";
  const char *kind = dtype.code == kDLFloat ? "float" : dtype.code == kDLBfloat ? "bfloat" : "int";
  return kind + std::to_string(dtype.bits);
}

void printSummary(std::ostream &out, const Tensor &tensor) {
  constexpr int64_t valuesShown = 8;
  DLDataType dtype = tensor.dtype();
  out << nameOf(dtype) << " [";
  const char *separator = "";
  for (int64_t length : tensor.shape())
    out << std::exchange(separator, ", ") << length;
  out << "]\n";
  int64_t count = tensor.size();
  if (count == 0)
    return;

  const std::byte *data = tensor.bytes().data();
  auto at = [&](int64_t index) { return readElement(data + index * (dtype.bits / 8), dtype); };
  long double least = NAN, greatest = NAN, sum = 0;
  int64_t numNans = 0;
  for (int64_t index = 0; index < count; ++index) {
    long double value = at(index);
    if (std::isnan(value)) {
      ++numNans;
      continue;
    }
    least = std::fmin(least, value);
    greatest = std::fmax(greatest, value);
    sum += value;
  }

  out.precision(dtype.code == kDLInt ? 19 : 6);
  out << "  values:";
  for (int64_t index = 0; index < std::min(count, valuesShown); ++index)
    out << ' ' << at(index);
  out << (count > valuesShown ? " ...\n  " : "\n  ");
  if (numNans < count) {
    out << "min " << least << ", max " << greatest;
    out.precision(6);
    out << ", mean " << sum / (count - numNans) << (numNans > 0 ? ", besides " : "");
  }
  if (numNans > 0)
    out << numNans << " NaN";
  out << '\n';
}

} // namespace edgewise::run
