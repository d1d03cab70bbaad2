#include "Result.h"

#include "../Ids.h"
#include "Check.h"
#include "Offsets.h"

namespace edgewise::runtime {

SparseResult::~SparseResult() {
  for (DLManagedTensorVersioned *array : {offsets, indices, values})
    if (array)
      DeleteTensor()(array);
}

static IdSpan idsOf(const DLTensor &array) {
  return {firstElement(array), array.dtype.bits, array.shape[array.ndim - 1]};
}

Entries ResultType::makeRoom(Processor &processor, const AllocateTensor &allocate,
                             int64_t count) const {
  Entries room{count, {}, {}};
  EntryMemory &memory = *room.memory;
  std::vector<int64_t> extents = extentsOf(shape, storageOrder(layout, int32_t(shape.size())));
  DLDataType indexType = integerType(indexBits);
  if (hasOffsets(layout)) {
    requireCountFits(indexBits, count, "entries in CSR or CSC");
    bool isBatch = sparseRank == 3;
    int64_t length = multiplySizes(isBatch ? extents[0] : 1, addSizes(extents[isBatch], 1));
    memory.offsets = allocate(indexType, std::array{length});
    if (isBatch)
      room.columns = {room.holdColumn(processor, extents[0]),
                      room.holdColumn(processor, extents[1])};
    else
      room.columns = {{idsOf(memory.offsets->dl_tensor), extents[0], true}};
  }
  if (layout != EW_LAYOUT_DENSE) {
    std::array<int64_t, 2> matrix{sparseRank, count};
    memory.indices = allocate(indexType, Shape(matrix).subspan(layout != EW_LAYOUT_COO));
    IdSpan ids = idsOf(memory.indices->dl_tensor);
    for (; std::ssize(room.columns) < sparseRank; ids.data = ids.from(count).data)
      room.columns.push_back({ids, extents[room.columns.size()]});
  }
  std::vector<int64_t> valuesShape(shape.begin() + sparseRank, shape.end());
  int64_t rowBytes = denseBytes(dtype, valuesShape);
  if (layout != EW_LAYOUT_DENSE)
    valuesShape.insert(valuesShape.begin(), count);
  memory.values = allocate(dtype, valuesShape);
  room.values = {firstElement(memory.values->dl_tensor), rowBytes};
  return room;
}

std::unique_ptr<SparseResult> ResultType::finish(Processor &processor,
                                                 const Entries &entries) const {
  EntryMemory &memory = *entries.memory;
  if (layout == EW_LAYOUT_CSR && sparseRank == 3)
    writeBatchOffsets(processor, idsOf(memory.offsets->dl_tensor), entries.columns[0],
                      entries.columns[1]);
  auto result = std::make_unique<SparseResult>();
  result->offsets = memory.offsets.release();
  result->indices = memory.indices.release();
  result->values = memory.values.release();

  result->shape = shape;
  result->count = entries.count;
  int32_t numIndices = hasOffsets(layout) ? 1 : sparseRank;
  for (const Column &column : std::span(entries.columns).last(numIndices))
    result->indexVectors.push_back(
        viewVector(column.ids.data, processor.device(), indexBits, result->count));
  result->tensor = {layout,
                    int32_t(shape.size()),
                    result->shape.data(),
                    result->offsets ? &result->offsets->dl_tensor : nullptr,
                    result->indexVectors.data(),
                    numIndices,
                    &result->values->dl_tensor};
  return result;
}

} // namespace edgewise::runtime
