// An entry becomes one record: its indices packed into a key, and its value. One pass over memory
// deals the records into buckets by their top bits. A thread then sorts each bucket within its
// cache, from the lowest digit up, and unpacks it. So nothing is ever read from memory out of
// order.
#include "RadixSort.h"

#include "../CpuFeatures.h"
#include "../Threads.h"
#include "CountingSort.h"

#include <array>
#include <bit>
#include <cstring>
#include <numeric>
#include <utility>

namespace edgewise::runtime {
namespace {

/// More digits than this would not keep a cache line each.
constexpr int maxDigitBits = 11;
/// A bucket of the usual size fits in a core's own cache. One past the limit is dealt again.
constexpr int64_t usualBucket = 1 << 13, bucketLimit = 1 << 18;

int bitsOf(const Column &column) {
  return std::bit_width(uint64_t(std::max<int64_t>(column.extent - 1, 0)));
}

int bitsOf(std::span<const Column> columns) {
  return std::transform_reduce(columns.begin(), columns.end(), 0, std::plus(),
                               [](const Column &column) { return bitsOf(column); });
}

uint64_t lowBits(int count) { return (uint64_t{1} << count) - 1; }

int dealingBits(int64_t records, int unsortedBits) {
  return std::min(
      {int(std::bit_width(uint64_t(records / usualBucket))), maxDigitBits, unsortedBits});
}

/// `Key` holds the bits below those of the first deal.
template <typename Key, typename Payload>
class RadixSort {
public:
  RadixSort(CpuProcessor &processor, const Entries &from, const Entries &to, int bottom, int top)
      : processor(processor), from(from), to(to), allBits(bitsOf(from.columns)), bottom(bottom),
        memory(multiplySizes(from.count, sizeof(Record))), records(memory.data<Record>()) {
    Vector<int64_t> starts = deal(records, from.count, allBits - top,
                                  [&](int64_t begin, int64_t end, auto isCounting, auto body) {
                                    pack<isCounting>(begin, end, top, body);
                                  });
    for (size_t digit = 0; digit + 1 < starts.size(); ++digit)
      addBucket({starts[digit], starts[digit + 1], uint64_t(digit) << top, top});
  }

  bool finish() {
    int threads = processor.threadsFor(from.count);
    int64_t largest = 0;
    for (const Bucket &bucket : buckets)
      largest = std::max(largest, bucket.size());
    Buffer spares(multiplySizes(threads * largest, sizeof(Record)));
    parallelFor(threads, std::ssize(buckets), [&](int thread, int64_t begin, int64_t end) {
      for (Bucket &bucket : std::span(buckets).subspan(begin, end - begin))
        withBestInstructions(
            [&] { unpack(bucket, sort(bucket, spares.data<Record>() + thread * largest)); });
    });
    return joinBuckets();
  }

private:
  struct [[gnu::packed, gnu::aligned(4)]] Record {
    Key key;
    Payload payload;
  };

  struct Bucket {
    int64_t begin, end;
    uint64_t prefix;
    /// The bits from `bottom` up to this are not yet sorted.
    int top;
    uint64_t firstKey = 0, lastKey = 0;
    bool hasRepeats = false;

    int64_t size() const { return end - begin; }
  };

  /// Calls `body(digit, record)` for those entries. A count needs only the digits.
  template <bool isCounting, typename Body>
  [[gnu::always_inline]] void pack(int64_t begin, int64_t end, int top, Body body) const {
    constexpr int64_t block = 512;
    std::array<uint64_t, block> keys;
    std::array<Payload, block> payloads{};
    for (int64_t first = begin; first < end; first += block) {
      int64_t count = std::min(block, end - first);
      keys.fill(0);
      int shift = allBits;
      for (const Column &column : from.columns) {
        if (isCounting && shift <= top)
          break;
        shift -= bitsOf(column);
        visit(column, first, first + count, [&keys, first, shift](int64_t entry, int64_t index) {
          keys[entry - first] |= uint64_t(index) << shift;
        });
      }
      if (!isCounting)
        loadPayloads(payloads.data(), first, count);
      for (int64_t place = 0; place < count; ++place)
        body(keys[place] >> top, Record{Key(keys[place]), payloads[place]});
    }
  }

  [[gnu::always_inline]] void loadPayloads(Payload *payloads, int64_t first, int64_t count) const {
    if (!from.values.data)
      std::iota(payloads, payloads + count, Payload(first));
    else if (from.values.rowBytes > 0)
      withUnit(from.values.rowBytes, [=, data = from.values.data]<typename Unit>(Unit unit) {
        for (int64_t place = 0; place < count; ++place) {
          std::memcpy(&unit, static_cast<std::byte *>(data) + (first + place) * sizeof(unit),
                      sizeof(unit));
          payloads[place] = Payload(unit);
        }
      });
  }

  /// Groups records by their digits, in order, and returns where each group starts. Each chunk of
  /// them has its own cursors, so threads share nothing.
  template <typename Read>
  Vector<int64_t> deal(Record *target, int64_t count, int digitBits, Read read) const {
    int threads = processor.threadsFor(count);
    int64_t digits = int64_t{1} << digitBits, chunks = threads == 1 ? 1 : 4 * threads;
    int64_t chunkLength = divideRoundingUp(count, chunks);
    Vector<int64_t> cursors(chunks * digits), starts(digits + 1);
    auto forChunks = [&](auto isCounting, auto action) {
      parallelFor(threads, chunks, [&](int, int64_t begin, int64_t end) {
        for (int64_t chunk = begin; chunk < end; ++chunk)
          withBestInstructions([&] {
            read(chunk * chunkLength, std::min(count, (chunk + 1) * chunkLength), isCounting,
                 [action, own = &cursors[chunk * digits]](uint64_t digit, Record record) {
                   action(own[digit]++, record);
                 });
          });
      });
    };
    forChunks(std::true_type(), [](int64_t, Record) {});
    int64_t next = 0;
    for (int64_t digit = 0; digit < digits; ++digit) {
      for (int64_t chunk = 0; chunk < chunks; ++chunk)
        next += std::exchange(cursors[chunk * digits + digit], next);
      starts[digit + 1] = next;
    }
    forChunks(std::false_type(), [target](int64_t place, Record record) {
      // No prefetcher follows so many streams.
      __builtin_prefetch(reinterpret_cast<char *>(target + place) + EW_ALIGNMENT, 1);
      target[place] = record;
    });
    return starts;
  }

  void addBucket(Bucket bucket) {
    if (bucket.size() <= bucketLimit || bucket.top == bottom) {
      for (int64_t begin = bucket.begin; begin < bucket.end; begin += bucketLimit)
        buckets.push_back(
            {begin, std::min(begin + bucketLimit, bucket.end), bucket.prefix, bucket.top});
      return;
    }
    int digitBits = dealingBits(bucket.size(), bucket.top - bottom), top = bucket.top - digitBits;
    Vector<int64_t> starts;
    {
      Record *own = records + bucket.begin;
      Buffer dealt(bucket.size() * sizeof(Record));
      starts = deal(dealt.data<Record>(), bucket.size(), digitBits,
                    [=](int64_t begin, int64_t end, auto, auto body) {
                      for (int64_t place = begin; place < end; ++place)
                        body(own[place].key >> top & lowBits(digitBits), own[place]);
                    });
      processor.copy(own, dealt.data(), dealt.size());
    }
    for (size_t digit = 0; digit + 1 < starts.size(); ++digit)
      addBucket(
          {bucket.begin + starts[digit], bucket.begin + starts[digit + 1], bucket.prefix, top});
  }

  /// Returns whichever of the bucket and the spare holds the result.
  [[gnu::always_inline]] const Record *sort(const Bucket &bucket, Record *spare) const {
    Record *current = records + bucket.begin;
    int64_t count = bucket.size();
    int widest = std::clamp(int(std::bit_width(uint64_t(count))) - 1, 4, maxDigitBits);
    std::array<uint32_t, 1 << maxDigitBits> cursors;
    for (int shift = bottom, digitBits = 0; shift < bucket.top; shift += digitBits) {
      int rest = bucket.top - shift;
      digitBits = int(divideRoundingUp(rest, divideRoundingUp(rest, widest)));
      auto digitOf = [shift, mask = Key(lowBits(digitBits))](Record record) {
        return record.key >> shift & mask;
      };
      std::fill_n(cursors.begin(), 1 << digitBits, 0);
      for (int64_t place = 0; place < count; ++place)
        ++cursors[digitOf(current[place])];
      if (cursors[digitOf(*current)] == count)
        continue;
      std::exclusive_scan(cursors.begin(), cursors.begin() + (1 << digitBits), cursors.begin(), 0U);
      for (int64_t place = 0; place < count; ++place) {
        Record record = current[place];
        spare[cursors[digitOf(record)]++] = record;
      }
      std::swap(current, spare);
    }
    return current;
  }

  [[gnu::always_inline]] void unpack(Bucket &bucket, const Record *sorted) const {
    int64_t first = bucket.begin, count = bucket.size();
    auto keyAt = [sorted, prefix = bucket.prefix](int64_t place) {
      return prefix | sorted[place].key;
    };
    bucket.firstKey = keyAt(0);
    bucket.lastKey = keyAt(count - 1);
    Key repeats = 0;
    for (int64_t place = 1; place < count; ++place)
      repeats |= sorted[place].key == sorted[place - 1].key;
    bucket.hasRepeats = repeats;

    int shift = allBits;
    for (const Column &column : to.columns) {
      shift -= bitsOf(column);
      withIds(column.ids, [=, mask = lowBits(bitsOf(column))](auto *ids) {
        if (!column.isCompressed) {
          for (int64_t place = 0; place < count; ++place)
            ids[first + place] = keyAt(place) >> shift & mask;
          return;
        }
        uint64_t row = keyAt(0) >> shift, lastRow = keyAt(count - 1) >> shift;
        for (int64_t place = 0; row < lastRow;) {
          while (keyAt(place) >> shift <= row)
            ++place;
          ids[++row] = first + place;
        }
      });
    }
    if (to.values.rowBytes > 0)
      withUnit(to.values.rowBytes, [=, data = to.values.data]<typename Unit>(Unit) {
        for (int64_t place = 0; place < count; ++place) {
          auto unit = Unit(sorted[place].payload);
          std::memcpy(static_cast<std::byte *>(data) + (first + place) * sizeof(unit), &unit,
                      sizeof(unit));
        }
      });
  }

  /// Writes the offsets between the buckets, and returns whether any two neighbours are equal.
  bool joinBuckets() const {
    if (Column rows = to.columns[0]; rows.isCompressed)
      withIds(rows.ids, [&](auto *offsets) {
        int shift = allBits - bitsOf(rows);
        auto *next = offsets;
        for (const Bucket &bucket : buckets) {
          std::fill(next, offsets + (bucket.firstKey >> shift) + 1, bucket.begin);
          next = offsets + (bucket.lastKey >> shift) + 1;
        }
        std::fill(next, offsets + rows.extent + 1, from.count);
      });
    auto touch = [](const Bucket &left, const Bucket &right) {
      return left.lastKey == right.firstKey;
    };
    return std::ranges::any_of(buckets, &Bucket::hasRepeats) ||
           std::ranges::adjacent_find(buckets, touch) != buckets.end();
  }

  CpuProcessor &processor;
  const Entries &from, &to;
  int allBits;
  /// The bits below this are carried along unsorted.
  int bottom;
  Buffer memory;
  Record *records;
  Vector<Bucket> buckets;
};

} // namespace

bool fitsRadixKey(std::span<const Column> columns) { return bitsOf(columns) < 64; }

bool radixSort(CpuProcessor &processor, const Entries &from, size_t numKeys, const Entries &to) {
  if (numKeys == 1 && suitsCountingSort(processor, from)) {
    countingSort(processor, from, to);
    return true;
  }
  int allBits = bitsOf(from.columns), bottom = bitsOf(std::span(from.columns).subspan(numKeys));
  int top = allBits - dealingBits(from.count, allBits - bottom);
  auto sortAs = [&]<typename Key, typename Payload>(Key, Payload) {
    return RadixSort<Key, Payload>(processor, from, to, bottom, top).finish();
  };
  if (from.values.rowBytes <= 4)
    return top <= 32 ? sortAs(uint32_t{}, uint32_t{}) : sortAs(uint64_t{}, uint32_t{});
  return top <= 32 ? sortAs(uint32_t{}, uint64_t{}) : sortAs(uint64_t{}, uint64_t{});
}

} // namespace edgewise::runtime
