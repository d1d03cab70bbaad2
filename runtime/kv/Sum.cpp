#include "Sum.h"

#include "../Ids.h"
#include "../sparse/Check.h"
#include "../sparse/Marks.h"
#include "../steps/Run.h"

namespace edgewise::runtime {

DLTensor typeOf(const ew_sparse &value) {
  if (value.layout != EW_LAYOUT_DENSE && value.layout != EW_LAYOUT_ROW_SPARSE)
    fail(EW_WRONG_TYPE, "a value must be dense or row-sparse, got one in ", nameOf(value.layout));
  checkArrays(value);
  checkShape(value);
  return {nullptr,
          deviceOf(value),
          value.rank,
          value.values->dtype,
          const_cast<int64_t *>(value.shape),
          nullptr,
          0};
}

void checkValue(const ew_sparse &value, const DLTensor &like) { requireAlike(typeOf(value), like); }

DLDevice firstGpuOf(std::span<const ew_sparse> values) {
  for (const ew_sparse &value : values)
    if (isGpu(deviceOf(value)))
      return deviceOf(value);
  return cpuDevice;
}

RowGroups::RowGroups(Processor &processor, IdSpan all, int64_t limit) {
  if (all.count == 0) {
    ids = allocateIds(processor, all.bits, 0);
    return;
  }
  SortedPairs sorted = processor.sortPairs(all, limit, {nullptr, bitsFor(all.count), all.count});
  Column column{sorted.keys, limit};
  starts = Marks::ofRuns(processor, {&column, 1}, all.count).value().list(processor);
  ids = gatherIds(processor, sorted.keys, starts);
  order = std::move(sorted.values);
}

Sum::Sum(Devices &devices, DLDevice device, std::span<const ew_sparse> values)
    : device(device), shape(values[0].shape, values[0].shape + values[0].rank),
      dtype(values[0].values->dtype), rows(shape.empty() ? 1 : shape[0]),
      width(denseBytes(dtype, Shape(shape).subspan(!shape.empty())) / (dtype.bits / 8)) {
  if (std::ranges::count(values, EW_LAYOUT_DENSE, &ew_sparse::layout) > 0)
    addDense(devices, values);
  else
    addRowSparse(devices, values);
}

const DLTensor *Sum::fetch(Devices &devices, const DLTensor *tensor) {
  if (sameDevice(deviceOf(*tensor), device))
    return tensor;
  return &heldTensors.emplace_back(devices.copy(device, *tensor))->dl_tensor;
}

void Sum::addDense(Devices &devices, std::span<const ew_sparse> values) {
  for (const ew_sparse &value : values) {
    const DLTensor *dense = value.values;
    if (value.layout != EW_LAYOUT_DENSE) {
      dense = &heldTensors.emplace_back(devices.allocate(device, dtype, shape))->dl_tensor;
      Sum(devices, device, {&value, 1}).writeDense(devices, *dense);
    } else if (!sameDevice(deviceOf(*dense), device) || !runtime::isDense(*dense)) {
      dense = &heldTensors.emplace_back(devices.copy(device, *dense))->dl_tensor;
    }
    arrays.push_back(firstElement(*dense));
  }
  if (isGpu(device))
    devices.on(device, [&](Processor &processor) {
      arraysOnGpu = processor.allocateWords(std::ssize(arrays));
      processor.copyFromHost(arraysOnGpu.data(), static_cast<const void *>(arrays.data()),
                             arraysOnGpu.size());
    });
}

void Sum::addRowSparse(Devices &devices, std::span<const ew_sparse> values) {
  std::vector<ew_sparse> here(values.begin(), values.end());
  int64_t count = 0, rowBytes = width * (dtype.bits / 8);
  for (ew_sparse &value : here) {
    value.indices = fetch(devices, value.indices);
    value.values = fetch(devices, value.values);
    count = addSizes(count, value.indices->shape[0]);
  }
  devices.on(device, [&](Processor &processor) {
    if (here.size() == 1) {
      heldEntries = readPattern(processor, here[0]);
      rowValues =
          denseElements(processor, *here[0].values, heldEntries.memory->scratch.emplace_back());
    } else {
      heldEntries = scratchRoom(processor, {shape[0]}, rowBytes)(count);
      auto *joined = static_cast<std::byte *>(heldEntries.values.data);
      int64_t start = 0;
      for (const ew_sparse &value : here) {
        Entries part = readPattern(processor, value);
        copyColumn(processor, {heldEntries.columns[0].ids.from(start), shape[0]}, part.columns[0],
                   part.count);
        processor.copyToDense(*value.values, joined + start * rowBytes);
        start += part.count;
      }
      rowValues = joined;
    }
    groups = RowGroups(processor, heldEntries.columns[0].ids, shape[0]);
  });
  rows = groups.ids.count;
}

Terms Sum::terms() const {
  return {isGpu(device) ? arraysOnGpu.data<const void *>() : arrays.data(),
          std::ssize(arrays),
          rowValues,
          groups.ids,
          groups.starts,
          groups.order,
          width};
}

void Sum::write(Processor &processor, void *to, bool scatters) const {
  Terms all = terms();
  if (isDense())
    all.width *= rows; // One long row, which vectorises however short the rows are.
  run(processor, rows * width, WriteSums{to, all, dtype.code, dtype.bits / 8, scatters},
      std::max<int64_t>(all.numArrays / 2, 1));
}

void Sum::writeDense(Devices &devices, const DLTensor &to) const {
  devices.on(device, [&](Processor &processor) {
    if (!isDense())
      processor.zero(firstElement(to), denseBytes(to));
    write(processor, firstElement(to), true);
  });
}

void Sum::writeRows(Processor &processor, IdSpan ids, void *to) const {
  if (!isDense())
    copyColumn(processor, {ids, shape[0]}, {groups.ids, shape[0]}, rows);
  write(processor, to, false);
}

Sum::Arrays Sum::materialize(Devices &devices) const {
  Arrays made;
  std::vector<int64_t> ownShape = shape;
  devices.on(device, [&](Processor &processor) {
    if (!isDense()) {
      ownShape[0] = rows;
      made.ids = allocateTensor(processor, integerType(64), {&rows, 1});
    }
    made.values = allocateTensor(processor, dtype, ownShape);
    writeRows(processor, {made.ids ? made.ids->dl_tensor.data : nullptr, 64, rows},
              made.values->dl_tensor.data);
  });
  return made;
}

Sum Sum::arrivingAt(Devices &devices, DLDevice summedOn, std::span<const ew_sparse> values,
                    DLDevice target) {
  if (sameDevice(summedOn, target))
    return {devices, target, values};
  auto [ids, rows] = Sum(devices, summedOn, values).materialize(devices);
  ew_sparse whole = values[0];
  whole.layout = ids ? EW_LAYOUT_ROW_SPARSE : EW_LAYOUT_DENSE;
  whole.indices = ids ? &ids->dl_tensor : nullptr;
  whole.num_indices = ids ? 1 : 0;
  whole.values = &rows->dl_tensor;
  return {devices, target, {&whole, 1}};
}

} // namespace edgewise::runtime
