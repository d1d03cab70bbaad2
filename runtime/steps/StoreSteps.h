// The key-value store's steps. Those over sums have an item for each element of each row.
#ifndef EDGEWISE_RUNTIME_STEPS_STORESTEPS_H
#define EDGEWISE_RUNTIME_STEPS_STORESTEPS_H

#include "ValueSteps.h"

namespace edgewise::runtime {

/// The rows that add up to each row of a sum.
struct Terms {
  /// A dense sum has a term in each of these.
  const void *const *arrays;
  int64_t numArrays;
  /// A row-sparse one has runs of `order`, which names rows of `values`.
  const void *values;
  IdSpan ids, starts, order;
  int64_t width;

  ANYWHERE bool isDense() const { return numArrays > 0; }
  ANYWHERE int64_t target(int64_t row) const { return isDense() ? row : load(ids, row); }
  ANYWHERE int64_t first(int64_t row) const { return isDense() ? 0 : load(starts, row); }
  ANYWHERE int64_t end(int64_t row) const { return isDense() ? numArrays : load(starts, row + 1); }

  template <typename Element>
  ANYWHERE const Element *term(int64_t row, int64_t index) const {
    return isDense() ? static_cast<const Element *>(arrays[index]) + row * width
                     : static_cast<const Element *>(values) + load(order, index) * width;
  }

  /// Calls `use(unit, sums)` with arrays that cover the row's units [unit, last). Their fixed
  /// length keeps them in vector registers.
  template <typename Element, typename Sum, typename Use>
  ANYWHERE void add(int64_t row, int64_t unit, int64_t last, Use use) const {
#ifndef __CUDA__
    unit = addBlocks<Element, Sum, 32>(row, unit, last, use);
    unit = addBlocks<Element, Sum, 8>(row, unit, last, use);
#endif
    addBlocks<Element, Sum, 1>(row, unit, last, use);
  }

  template <typename Element, typename Sum, int length, typename Use>
  ANYWHERE int64_t addBlocks(int64_t row, int64_t unit, int64_t last, Use use) const {
    int64_t firstTerm = first(row), endTerm = end(row);
    for (; unit + length <= last; unit += length) {
      Sum sums[length];
      const Element *from = term<Element>(row, firstTerm) + unit;
      for (int lane = 0; lane < length; ++lane)
        sums[lane] = Sum(from[lane]);
      for (int64_t index = firstTerm + 1; index < endTerm; ++index) {
        from = term<Element>(row, index) + unit;
        for (int lane = 0; lane < length; ++lane)
          sums[lane] += Sum(from[lane]);
      }
      use(unit, sums);
    }
    return unit;
  }
};

/// Calls `body.operator()<Element, Real>()`, with the type in which that float is computed.
template <typename Body>
ANYWHERE void withFloat(int64_t dtypeCode, int64_t elementBytes, Body body) {
  if (dtypeCode == kDLBfloat)
    body.template operator()<Bfloat, float>();
  else if (elementBytes == 2)
    body.template operator()<Half, float>();
  else if (elementBytes == 4)
    body.template operator()<float, float>();
  else
    body.template operator()<double, double>();
}

/// Writes each row of the sum: with `scatters` at its id, and otherwise one after the other.
struct WriteSums {
  void *to;
  Terms terms;
  int64_t dtypeCode, elementBytes;
  bool scatters;

  /// From the left. The first array may be `out`.
  template <typename Element, typename... Arrays>
  ANYWHERE static void addArrays(int64_t count, Element *out, Arrays... arrays) {
#ifdef __clang__
#pragma clang loop vectorize(assume_safety)
#else
#pragma GCC ivdep
#endif
    for (int64_t unit = 0; unit < count; ++unit)
      out[unit] = Element((... + arrays[unit]));
  }

  /// Up to four arrays in a loop, whose loads then each have a stride that the CPU can predict.
  template <typename Element>
  ANYWHERE void addDense(int64_t first, int64_t count, Element *out) const {
    auto at = [&](int64_t index) { return terms.term<Element>(0, index) + first; };
    const Element *sum = at(0);
    for (int64_t next = 1; next < terms.numArrays; next += 3, sum = out) {
      if (next + 1 == terms.numArrays)
        addArrays(count, out, sum, at(next));
      else if (next + 2 == terms.numArrays)
        addArrays(count, out, sum, at(next), at(next + 1));
      else
        addArrays(count, out, sum, at(next), at(next + 1), at(next + 2));
    }
  }

  /// A sum that no cache holds is written around them, which saves reading what it replaces.
  /// Returns how far it got.
  template <typename Element>
  ANYWHERE int64_t streamDense(int64_t begin, [[maybe_unused]] int64_t end) const {
#if defined(__clang__) && defined(__x86_64__) && !defined(__CUDA__)
    using Line = char __attribute__((vector_size(64), may_alias));
    constexpr int64_t leastBytes = 32 << 20, lines = 4,
                      units = lines * sizeof(Line) / sizeof(Element);
    auto *out = static_cast<Element *>(to);
    if (terms.width * sizeof(Element) < leastBytes)
      return begin;
    for (; begin < end && reinterpret_cast<uintptr_t>(out + begin) % sizeof(Line) != 0; ++begin)
      addDense(begin, 1, out + begin);
    for (; begin + units <= end; begin += units) {
      alignas(Line) Element sums[units];
      addDense(begin, units, sums);
      for (int64_t line = 0; line < lines; ++line)
        __builtin_nontemporal_store(reinterpret_cast<Line *>(sums)[line],
                                    reinterpret_cast<Line *>(out + begin) + line);
    }
#endif
    return begin;
  }

  template <typename Element>
  ANYWHERE void writeDense(int64_t begin, int64_t end) const {
    constexpr int64_t cachedUnits = 4096;
    for (int64_t first = streamDense<Element>(begin, end); first < end; first += cachedUnits)
      addDense(first, lesser(cachedUnits, end - first), static_cast<Element *>(to) + first);
  }

  template <typename Element, typename Sum, bool isBoolean = false>
  ANYWHERE void write(int64_t begin, int64_t end) const {
#ifndef __CUDA__
    if constexpr (sizeof(Element) == sizeof(Sum))
      if (terms.numArrays > 1)
        return writeDense<Element>(begin, end);
#endif
    visitRows(terms.width, begin, end, [&](int64_t row, int64_t first, int64_t last) INLINED {
      Element *out =
          static_cast<Element *>(to) + (scatters ? terms.target(row) : row) * terms.width;
      terms.add<Element, Sum>(
          row, first, last, [&]<int length>(int64_t unit, Sum(&sums)[length]) INLINED {
            for (int lane = 0; lane < length; ++lane)
              out[unit + lane] = isBoolean ? Element(sums[lane] != 0) : Element(sums[lane]);
          });
    });
  }

  ANYWHERE void operator()(int64_t begin, int64_t end) const {
    if (dtypeCode == kDLBool)
      write<uint8_t, uint64_t, true>(begin, end);
    else if (dtypeCode == kDLFloat || dtypeCode == kDLBfloat)
      withFloat(dtypeCode, elementBytes, [&]<typename Element, typename Real>() INLINED {
        write<Element, Real>(begin, end);
      });
    else
      withUnit(elementBytes, [&]<typename Unit>(Unit) INLINED { write<Unit, Unit>(begin, end); });
  }
};

/// An item for each row of the sum.
struct CountUpdates {
  int32_t *steps;
  Terms terms;

  ANYWHERE void operator()(int64_t begin, int64_t end) const {
    for (int64_t row = begin; row < end; ++row) {
      int32_t &count = steps[terms.target(row)];
      count += count < INT32_MAX;
    }
  }
};

ANYWHERE double power(double base, int64_t exponent) {
  double result = 1;
  for (; exponent > 0; exponent >>= 1, base *= base)
    result *= exponent & 1 ? base : 1;
  return result;
}

ANYWHERE float root(float value) { return __builtin_sqrtf(value); }
ANYWHERE double root(double value) { return __builtin_sqrt(value); }

/// The rules of `ew_rule`, which differ in the state that they have.
struct UpdateRows {
  void *value;
  const int32_t *steps;
  void *mean, *squares;
  Terms terms;
  int64_t dtypeCode, elementBytes;
  bool averages;
  double rate, beta1, beta2, epsilon, gradientScale, weightDecay;

  /// What the elements of a row share.
  template <typename Real>
  struct Factors {
    Real scale, rate, squaresScale;
  };

  /// Each loop has one array that is not local, so that none needs a check for overlap.
  template <typename Element, typename Real, int length>
  ANYWHERE void updateBlock(int64_t place, Real (&g)[length], Factors<Real> factors) const {
    auto each = [](auto body) INLINED {
      for (int lane = 0; lane < length; ++lane)
        body(lane);
    };
    auto moment = [&](void *array) { return static_cast<Real *>(array) + place; };
    Element *w = static_cast<Element *>(value) + place;
    Real b1 = Real(beta1), b2 = Real(beta2), eps = Real(epsilon), decay = Real(weightDecay);
    each([&](int i) { g[i] *= factors.scale; });
    if (decay != 0)
      each([&](int i) { g[i] += decay * Real(w[i]); });
    if (steps) {
      Real *m = moment(mean), *s = moment(squares), divisors[length];
      Real gain1 = Real(1 - beta1), gain2 = Real(1 - beta2);
      each([&](int i) { divisors[i] = s[i] = b2 * s[i] + gain2 * g[i] * g[i]; });
      each([&](int i) { g[i] = m[i] = b1 * m[i] + gain1 * g[i]; });
      each([&](int i) { g[i] /= root(divisors[i] * factors.squaresScale) + eps; });
    } else if (squares) {
      Real *s = moment(squares);
      each([&](int i) { g[i] /= root((s[i] += g[i] * g[i]) + eps); });
    } else if (mean) {
      Real *m = moment(mean);
      each([&](int i) { g[i] = m[i] = b1 * m[i] + g[i]; });
    }
    each([&](int i) { w[i] = Element(Real(w[i]) - factors.rate * g[i]); });
  }

  /// Rows are far apart in a large table, where the CPU cannot guess the next.
  template <typename Element, typename Real>
  ANYWHERE void prefetch([[maybe_unused]] int64_t row) const {
#ifndef __CUDA__
    constexpr int64_t rowsAhead = 16, lineBytes = 64, mostBytes = 512;
    if (terms.isDense() || row + rowsAhead >= terms.ids.count)
      return;
    auto fetch = [&]<typename Unit>(const Unit *array, int64_t index) INLINED {
      int64_t bytes = array ? lesser(terms.width * sizeof(Unit), mostBytes) : 0;
      for (int64_t offset = 0; offset < bytes; offset += lineBytes)
        __builtin_prefetch(reinterpret_cast<const char *>(array + index * terms.width) + offset);
    };
    int64_t ahead = row + rowsAhead, target = terms.target(ahead);
    fetch(static_cast<const Element *>(terms.values), load(terms.order, terms.first(ahead)));
    fetch(static_cast<const Element *>(value), target);
    fetch(static_cast<const Real *>(mean), target);
    fetch(static_cast<const Real *>(squares), target);
    if (steps)
      __builtin_prefetch(steps + target);
#endif
  }

  template <typename Element, typename Real>
  ANYWHERE void update(int64_t begin, int64_t end) const {
    Factors<Real> factors{Real(gradientScale), Real(rate), 1};
    int64_t correctedFor = -1;
    visitRows(terms.width, begin, end, [&](int64_t row, int64_t first, int64_t last) INLINED {
      prefetch<Element, Real>(row);
      int64_t target = terms.target(row);
      if (averages)
        factors.scale = Real(gradientScale) / Real(terms.end(row) - terms.first(row));
      if (steps && steps[target] != correctedFor) {
        correctedFor = steps[target];
        factors.rate = Real(rate / (1 - power(beta1, correctedFor)));
        factors.squaresScale = Real(1 / (1 - power(beta2, correctedFor)));
      }
      terms.add<Element, Real>(row, first, last,
                               [&]<int length>(int64_t unit, Real(&g)[length]) INLINED {
                                 updateBlock<Element>(target * terms.width + unit, g, factors);
                               });
    });
  }

  ANYWHERE void operator()(int64_t begin, int64_t end) const {
    withFloat(dtypeCode, elementBytes, [&]<typename Element, typename Real>() INLINED {
      update<Element, Real>(begin, end);
    });
  }
};

} // namespace edgewise::runtime

#endif
