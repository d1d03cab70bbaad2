// Steps over rows of values, with an item for each of the `width` units of each row.
#ifndef EDGEWISE_RUNTIME_STEPS_VALUESTEPS_H
#define EDGEWISE_RUNTIME_STEPS_VALUESTEPS_H

#include "Step.h"

#include <dlpack/dlpack.h>

namespace edgewise::runtime {

// On Arm, GCC before 13 has no _Float16 in C++.
#ifdef __ARM_FP16_FORMAT_IEEE
using Half = __fp16;
#else
using Half = _Float16;
#endif

/// Calls `body(row, first, last)` with each row's share [first, last) of the items [begin, end).
template <typename Body>
ANYWHERE void visitRows(int64_t width, int64_t begin, int64_t end, Body body) {
  if (width == 1) {
    for (int64_t row = begin; row < end; ++row)
      body(row, 0, 1);
    return;
  }
  for (int64_t row = begin / width, first = begin % width; row * width < end; ++row, first = 0)
    body(row, first, lesser(width, end - row * width));
}

/// A negative place gives zeros.
struct GatherRows {
  void *to;
  const void *from;
  IdSpan places;
  int64_t width, unitBytes;

  ANYWHERE void operator()(int64_t begin, int64_t end) const {
    withUnit(unitBytes, [&]<typename Unit>(Unit) {
      visitRows(width, begin, end, [&](int64_t row, int64_t first, int64_t last) {
        int64_t place = load(places, row);
        for (int64_t unit = first; unit < last; ++unit)
          static_cast<Unit *>(to)[row * width + unit] =
              place < 0 ? 0 : static_cast<const Unit *>(from)[place * width + unit];
      });
    });
  }
};

/// Puts each row into a row-major matrix of rows, at a place that no other has.
struct ScatterRows {
  void *to;
  const void *from;
  Column outer, inner;
  int64_t width, unitBytes;

  ANYWHERE void operator()(int64_t begin, int64_t end) const {
    withUnit(unitBytes, [&]<typename Unit>(Unit) {
      if (width == 1)
        return withIds(inner.ids, [&](const auto *ids) {
          visit(outer, begin, end, [&](int64_t row, int64_t index) {
            static_cast<Unit *>(to)[index * inner.extent + ids[row]] =
                static_cast<const Unit *>(from)[row];
          });
        });
      visit(outer, begin / width, (end - 1) / width + 1, [&](int64_t row, int64_t index) {
        int64_t place = index * inner.extent + load(inner.ids, row);
        Unit *shifted = static_cast<Unit *>(to) + place * width;
        int64_t first = row * width, last = lesser(first + width, end);
        for (int64_t unit = first < begin ? begin : first; unit < last; ++unit)
          shifted[unit - first] = static_cast<const Unit *>(from)[unit];
      });
    });
  }
};

struct Bfloat {
  uint16_t bits;

  ANYWHERE explicit operator float() const {
    return __builtin_bit_cast(float, uint32_t{bits} << 16);
  }
  /// To the nearest, and on a tie to the even one.
  ANYWHERE explicit Bfloat(float value) {
    auto wide = __builtin_bit_cast(uint32_t, value);
    bits = __builtin_isnan(value) ? 0x7fc0 : (wide + 0x7fff + (wide >> 16 & 1)) >> 16;
  }
};

/// Each row becomes the sum of the rows from its start to the next start. Units are elements.
struct SumRuns {
  void *to;
  const void *from;
  IdSpan starts;
  int64_t width;
  int64_t dtypeCode, elementBytes;

  template <typename Element, typename Sum, bool isBoolean = false>
  ANYWHERE void sum(int64_t begin, int64_t end) const {
    visitRows(width, begin, end, [&](int64_t run, int64_t first, int64_t last) {
      int64_t start = load(starts, run), rows = load(starts, run + 1) - start;
      for (int64_t unit = first; unit < last; ++unit) {
        const Element *terms = static_cast<const Element *>(from) + start * width + unit;
        Element total = terms[0];
        if (rows > 1) {
          auto sum = Sum(total);
          for (int64_t row = 1; row < rows; ++row)
            sum += Sum(terms[row * width]);
          total = isBoolean ? Element(sum != 0) : Element(sum);
        }
        static_cast<Element *>(to)[run * width + unit] = total;
      }
    });
  }

  ANYWHERE void operator()(int64_t begin, int64_t end) const {
    if (dtypeCode == kDLBool)
      sum<uint8_t, uint64_t, true>(begin, end);
    else if (dtypeCode == kDLBfloat)
      sum<Bfloat, float>(begin, end);
    else if (dtypeCode != kDLFloat)
      withUnit(elementBytes, [&]<typename Unit>(Unit) { sum<Unit, Unit>(begin, end); });
    else if (elementBytes == 2)
      sum<Half, float>(begin, end);
    else if (elementBytes == 4)
      sum<float, float>(begin, end);
    else
      sum<double, double>(begin, end);
  }
};

} // namespace edgewise::runtime

#endif
