#include "DenseRows.h"

#include "../CpuProcessor.h"
#include "../Threads.h"

namespace edgewise::runtime {

bool canAddUpRows(const Processor &processor, const Entries &from, DLDataType dtype) {
  return !isGpu(processor.device()) && from.columns.size() == 2 && from.columns[0].isCompressed &&
         from.values.rowBytes == dtype.bits / 8 && dtype.code != kDLBfloat &&
         (dtype.code != kDLFloat || dtype.bits > 16);
}

template <typename Element, typename Add = std::plus<Element>>
static void addUp(CpuProcessor &processor, const Entries &from, void *to) {
  Column rows = from.columns[0], columns = from.columns[1];
  const auto *values = static_cast<const Element *>(from.values.data);
  int64_t bytes = rows.extent * columns.extent * sizeof(Element);
  // Where few cache lines get an entry, it is faster to clear them all past the cache.
  bool clearsRows = from.count > bytes / EW_ALIGNMENT / 8;
  if (!clearsRows)
    processor.zero(to, bytes);
  int64_t work = (clearsRows ? bytes / 16 : rows.extent) + from.count;
  withIds(columns.ids, [&](const auto *ids) {
    parallelFor(processor.threadsFor(work), rows.extent, [=](int, int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) {
        Element *sums = static_cast<Element *>(to) + row * columns.extent;
        if (clearsRows)
          std::fill_n(sums, columns.extent, 0);
        for (int64_t entry = load(rows.ids, row), stop = load(rows.ids, row + 1); entry < stop;
             ++entry)
          sums[ids[entry]] = Add()(sums[ids[entry]], values[entry]);
      }
    });
  });
}

void addUpRows(Processor &processor, const Entries &from, DLDataType dtype, void *to) {
  auto &onCpu = static_cast<CpuProcessor &>(processor);
  if (dtype.code == kDLBool)
    addUp<uint8_t, std::logical_or<>>(onCpu, from, to);
  else if (dtype.code != kDLFloat)
    withUnit(dtype.bits / 8, [&]<typename Unit>(Unit) { addUp<Unit>(onCpu, from, to); });
  else if (dtype.bits == 32)
    addUp<float>(onCpu, from, to);
  else
    addUp<double>(onCpu, from, to);
}

} // namespace edgewise::runtime
