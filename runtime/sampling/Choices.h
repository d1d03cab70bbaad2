// Drawing some of one seed's candidates, uniformly or by weight.
#ifndef EDGEWISE_RUNTIME_SAMPLING_CHOICES_H
#define EDGEWISE_RUNTIME_SAMPLING_CHOICES_H

#include "Random.h"
#include "Scratch.h"
#include "Weights.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace edgewise::runtime {

/// Candidates that lie side by side in a compressed format.
struct Segment {
  int64_t first, count;
};

/// All ones or all zeros. The compiler cannot see through it, and so cannot make it a branch.
template <typename Integer>
Integer maskIf(bool condition) {
  Integer mask = -Integer(condition);
  asm("" : "+r"(mask));
  return mask;
}

/// The places in a compressed format that a run of seeds has chosen so far.
template <typename Id>
class Choices {
public:
  /// `neighbors` is the format's array, which is prefetched at the places chosen.
  Choices(Lane &lane, bool replace, const Id *neighbors)
      : lane(lane), replace(replace), neighbors(neighbors) {}

  int64_t size() const { return count; }
  Id *places() const { return lane.places.data<Id>(); }

  /// Room for that many more, and some slack. `keep` then says how many were written.
  Id *room(int64_t more) {
    if (more > std::numeric_limits<Id>::max() - count - batch) [[unlikely]]
      fail(EW_INVALID_ARGUMENT, "a sample of ", more,
           " edges for one seed is too large: this graph's samples have at most ",
           std::numeric_limits<Id>::max() - batch, " edges in all");
    return lane.places.reserve<Id>(count + more + batch, count) + count;
  }
  void keep(int64_t more) { count += more; }
  /// For choices, from `first` on, that were made in another order of the format.
  void translate(int64_t first, const Id *order) {
    for (Id &place : std::span(places() + first, places() + count))
      place = order[place];
  }

  bool takesAll(int64_t candidates, int64_t fanout) const {
    return fanout < 0 || (replace ? 0 : fanout) >= candidates;
  }

  void takeAll(Segment from) {
    Id *next = room(from.count);
    __builtin_prefetch(neighbors + from.first);
    // Whole batches, since a loop that ends with the row is mispredicted.
    int64_t done = 0;
    do
      for (int offset = 0; offset < batch; ++offset)
        next[done + offset] = Id(Unsigned(from.first + done) + Unsigned(offset));
    while ((done += batch) < from.count);
    keep(from.count);
  }

  [[gnu::always_inline]] void drawUniformly(Random &random, Segment from, int64_t fanout) {
    if (takesAll(from.count, fanout))
      return takeAll(from);
    Id *next = room(fanout);
    keep(fanout);
    if (replace) {
      for (int64_t draw = 0; draw < fanout; ++draw)
        next[draw] = Id(from.first + random.below(from.count));
      return;
    }
    // Floyd's algorithm: draw up to `last`, and take `last` itself in place of a repeat.
    auto [slots, taken] = lane.taken.emptySet(from.count);
    for (int64_t last = from.count - fanout; last < from.count; ++last) {
      int64_t drawn = random.below(last + 1);
      auto ifRepeated = maskIf<int64_t>(slots[drawn] == taken);
      slots[last] = taken & ifRepeated;
      slots[drawn] = taken;
      *next++ = Id(from.first + drawn + ((last - drawn) & ifRepeated));
      __builtin_prefetch(neighbors + next[-1]);
    }
  }

  /// `bounds` and `numPositive` are those of `cumulate`. `load()` gives the weights themselves.
  template <typename Load>
  void drawByWeight(Random &random, Segment from, int64_t fanout, const uint32_t *bounds,
                    int64_t numPositive, Load load) {
    if (takesAll(numPositive, fanout))
      return numPositive == from.count ? takeAll(from) : takePositive(from, load());
    Id *next = room(fanout);
    int64_t found = 0;
    if (replace) {
      while (found < fanout)
        for (Id drawn : drawBatch(random, bounds, from.count))
          next[found++] = Id(from.first + drawn);
      return keep(fanout);
    }
    // Rejecting repeats is a draw from what remains. Once that has cost as much as reading the
    // row, little mass remains, and its proportions are finer than the bounds.
    auto [slots, taken] = lane.taken.emptySet(from.count);
    for (int64_t left = 2 * from.count + 4 * fanout + 32; found < fanout && left > 0; left -= batch)
      for (Id drawn : drawBatch(random, bounds, from.count)) {
        next[found] = Id(from.first + drawn);
        __builtin_prefetch(neighbors + from.first + drawn);
        found += slots[drawn] != taken;
        slots[drawn] = taken;
      }
    keep(std::min(found, fanout));
    if (found < fanout)
      drawByRace(random, from, fanout - found, load(), {slots, taken});
  }

  Lane &lane;
  const bool replace;

private:
  using Unsigned = std::make_unsigned_t<Id>;
  static constexpr int batch = 8;

  /// Binary searches without branches, side by side so that their loads overlap.
  static std::array<Id, batch> drawBatch(Random &random, const uint32_t *bounds, int64_t length) {
    std::array<uint32_t, batch> targets;
    std::array<Id, batch> lows{};
    for (uint32_t &target : targets)
      target = uint32_t(random.below(wholeMass));
    for (Id half = Id(length / 2); half > 0; length -= half, half = Id(length / 2))
#pragma GCC unroll 8
      for (int search = 0; search < batch; ++search)
        lows[search] +=
            half & maskIf<Id>(bounds[half - 1 + int64_t(lows[search])] <= targets[search]);
    return lows;
  }

  void takePositive(Segment from, const double *weights) {
    Id *next = room(from.count);
    int64_t found = 0;
    for (int64_t place = 0; place < from.count; ++place) {
      next[found] = Id(from.first + place);
      found += weights[place] > 0;
    }
    keep(found);
  }

  /// Each candidate arrives after an exponential time, at the rate of its weight. The first win.
  void drawByRace(Random &random, Segment from, int64_t wanted, const double *weights,
                  Stamps::Use taken) {
    struct Arrival {
      double logTime;
      int64_t place;
      bool operator<(const Arrival &other) const {
        return logTime < other.logTime || (logTime == other.logTime && place < other.place);
      }
    };
    auto *arrivals = lane.keys.reserve<Arrival>(from.count);
    int64_t runners = 0;
    for (int64_t place = 0; place < from.count; ++place)
      if (weights[place] > 0 && taken.slots[place] != taken.first)
        arrivals[runners++] = {std::log(-std::log(random.fraction())) - std::log(weights[place]),
                               from.first + place};
    wanted = std::min(wanted, runners);
    std::partial_sort(arrivals, arrivals + wanted, arrivals + runners);
    std::transform(arrivals, arrivals + wanted, room(wanted),
                   [](const Arrival &arrival) { return Id(arrival.place); });
    keep(wanted);
  }

  const Id *neighbors;
  int64_t count = 0;
};

} // namespace edgewise::runtime

#endif
