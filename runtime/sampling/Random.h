#ifndef EDGEWISE_RUNTIME_SAMPLING_RANDOM_H
#define EDGEWISE_RUNTIME_SAMPLING_RANDOM_H

#include <cstdint>

namespace edgewise::runtime {

/// Counter-based random numbers: the nth is a hash of a key and n.
class Random {
public:
  explicit Random(uint64_t seed) : counter(scramble(seed)) {}

  /// An independent sequence for each `index`.
  Random branch(uint64_t index) const { return Random(counter + (index + 1) * step); }

  /// Its bias is at most limit / 2^64.
  int64_t below(int64_t limit) { return int64_t(Wide(next()) * uint64_t(limit) >> 64); }
  /// Strictly between 0 and 1.
  double fraction() { return (double(int64_t(next() >> 12)) + 0.5) * 0x1p-52; }

private:
  using Wide = unsigned __int128;
  static constexpr uint64_t step = 0x9e3779b97f4a7c15;

  /// SplitMix64's finaliser.
  static uint64_t scramble(uint64_t bits) {
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
  }
  uint64_t next() { return scramble(counter += step); }

  uint64_t counter;
};

} // namespace edgewise::runtime

#endif
