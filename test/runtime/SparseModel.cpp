#include "SparseModel.h"

#include <cstring>
#include <map>
#include <numeric>

namespace edgewise::test {
namespace {

using Entry = SparseModel::Entry;

bool hasOffsets(ew_layout layout) { return layout == EW_LAYOUT_CSR || layout == EW_LAYOUT_CSC; }

Index slice(const Index &index, size_t begin, size_t end) {
  return {index.begin() + begin, index.begin() + end};
}

int64_t product(const Index &extents) {
  return std::reduce(extents.begin(), extents.end(), int64_t{1}, std::multiplies());
}

/// `prefix`, followed by the index of a place in its row.
Index extend(Index prefix, const Index &shape, int64_t place) {
  size_t first = prefix.size();
  prefix.resize(shape.size());
  for (size_t axis = shape.size(); axis-- > first; place /= shape[axis])
    prefix[axis] = place % shape[axis];
  return prefix;
}

Index permute(const Index &index, const int32_t *axes) {
  Index permuted = index;
  for (size_t axis = 0; axes && axis < index.size(); ++axis)
    permuted[axis] = index[axes[axis]];
  return permuted;
}

/// It is its own inverse.
Index inStorageOrder(ew_layout layout, Index index) {
  if (layout == EW_LAYOUT_CSC)
    std::swap(index[0], index[1]);
  return index;
}

/// The sums at every stored element, zero or not.
std::map<Index, int64_t> elementsOf(const SparseModel &model, const int32_t *axes) {
  std::map<Index, int64_t> elements;
  for (const Entry &entry : model.entries)
    for (int64_t place = 0; place < std::ssize(entry.row); ++place)
      elements[permute(extend(entry.index, model.shape, place), axes)] += entry.row[place];
  return elements;
}

int64_t wrap(int64_t value, DLDataType dtype) {
  return value << (64 - dtype.bits) >> (64 - dtype.bits);
}

std::vector<int64_t> rowAt(const std::map<Index, int64_t> &elements, const Index &index,
                           const Index &shape, DLDataType dtype) {
  std::vector<int64_t> row(product(slice(shape, index.size(), shape.size())));
  for (int64_t place = 0; place < std::ssize(row); ++place)
    if (auto found = elements.find(extend(index, shape, place)); found != elements.end())
      row[place] = wrap(found->second, dtype);
  return row;
}

Tensor upload(Context &context, const std::vector<int64_t> &numbers, DLDataType dtype, Index shape,
              DLDevice device) {
  size_t bytes = dtype.bits / 8;
  std::vector<std::byte> packed(numbers.size() * bytes);
  for (size_t place = 0; place < numbers.size(); ++place)
    std::memcpy(&packed[place * bytes], &numbers[place], bytes);
  return context.copy(TensorView(packed.data(), dtype, std::move(shape)), device);
}

std::vector<int64_t> download(Context &context, const DLTensor &array) {
  Tensor copy = context.copy(array, cpuDevice);
  const auto *packed = static_cast<const std::byte *>(static_cast<const DLTensor &>(copy).data);
  size_t bytes = array.dtype.bits / 8;
  std::vector<int64_t> numbers(copy.size());
  for (size_t place = 0; place < numbers.size(); ++place) {
    std::memcpy(&numbers[place], packed + place * bytes, bytes);
    numbers[place] = wrap(numbers[place], array.dtype);
  }
  return numbers;
}

std::vector<int64_t> offsetsOf(const SparseModel &model) {
  bool isBatch = model.shape.size() == 3;
  int64_t length = inStorageOrder(model.layout, model.shape)[isBatch] + 1;
  std::vector<int64_t> offsets((isBatch ? model.shape[0] : 1) * length);
  for (const Entry &entry : model.entries)
    ++offsets[isBatch * entry.index[0] * length +
              inStorageOrder(model.layout, entry.index)[isBatch] + 1];
  for (auto first = offsets.begin(); first != offsets.end(); first += length)
    std::partial_sum(first, first + length, first);
  return offsets;
}

std::vector<std::vector<int64_t>> indicesOf(const SparseModel &model) {
  std::vector<std::vector<int64_t>> columns(hasOffsets(model.layout) ? 1 : model.sparseRank);
  for (const Entry &entry : model.entries)
    for (size_t column = 0; column < columns.size(); ++column)
      columns[column].push_back(
          inStorageOrder(model.layout, entry.index)[model.sparseRank - columns.size() + column]);
  return columns;
}

std::vector<int64_t> valuesOf(const SparseModel &model) {
  std::vector<int64_t> values;
  for (const Entry &entry : model.entries)
    values.insert(values.end(), entry.row.begin(), entry.row.end());
  return values;
}

size_t sparseRankFor(ew_layout layout, size_t rank, size_t inCoo) {
  if (layout == EW_LAYOUT_COO)
    return inCoo == 0 ? rank : inCoo;
  return hasOffsets(layout) ? rank : layout == EW_LAYOUT_ROW_SPARSE;
}

/// The entries of the converted model, with duplicates summed.
void addCoalesced(const SparseModel &model, const int32_t *axes, SparseModel &result) {
  // Zeros are dropped if an axis that was dense is sparse now.
  bool dropsZeros = false;
  for (size_t axis = 0; axis < model.shape.size(); ++axis) {
    bool wasDense = size_t(axes ? axes[axis] : axis) >= model.sparseRank;
    dropsZeros |= axis < result.sparseRank && wasDense;
  }
  std::map<Index, int64_t> elements = elementsOf(model, axes);
  std::map<Index, bool> stored;
  for (const auto &[index, value] : elements)
    stored[slice(index, 0, result.sparseRank)] |= !dropsZeros || wrap(value, model.dtype) != 0;
  for (const Entry &entry : model.entries)
    if (!dropsZeros)
      stored[slice(permute(extend(entry.index, Index(model.shape.size(), 1), 0), axes), 0,
                   result.sparseRank)] = true;
  if (result.layout == EW_LAYOUT_DENSE)
    stored[{}] = true;
  for (const auto &[index, isStored] : stored)
    if (isStored)
      result.entries.push_back({index, rowAt(elements, index, result.shape, model.dtype)});
}

void sortEntries(SparseModel &model, size_t numKeys) {
  std::multimap<Index, Entry> sorted;
  for (Entry &entry : model.entries)
    sorted.emplace(slice(inStorageOrder(model.layout, entry.index), 0, numKeys), std::move(entry));
  std::ranges::move(sorted | std::views::values, model.entries.begin());
}

ew_layout randomLayout(std::mt19937 &random, size_t rank) {
  for (;;)
    if (auto layout = ew_layout(random() % 5);
        !hasOffsets(layout) || rank == 2 || (rank == 3 && layout == EW_LAYOUT_CSR))
      return layout;
}

SparseModel smallModel(std::mt19937 &random, const Index &shape) {
  ew_layout layout = randomLayout(random, shape.size());
  size_t sparseRank = sparseRankFor(layout, shape.size(), 1 + random() % shape.size());
  int64_t count = random() % 150;
  count >>= random() % 6;
  SparseModel model = randomModel(random, layout, shape, sparseRank, count, random() % 3 == 0);
  model.indexBits = 32 << random() % 2;
  model.dtype.bits = 8 << random() % 4;
  return model;
}

} // namespace

SparseModel randomModel(std::mt19937 &random, ew_layout layout, const Index &shape,
                        size_t sparseRank, int64_t count, bool ordered) {
  SparseModel model{layout, shape, sparseRank, {}};
  Index outer = slice(shape, 0, sparseRank);
  model.entries.resize(layout == EW_LAYOUT_DENSE ? 1 : std::ranges::count(outer, 0) ? 0 : count);
  for (Entry &entry : model.entries) {
    for (int64_t extent : outer) {
      int64_t rank = std::uniform_int_distribution<int64_t>(0, extent - 1)(random);
      entry.index.push_back(random() % 2 ? rank : extent - 1 - (rank >> random() % 24));
    }
    entry.row.resize(product(slice(shape, sparseRank, shape.size())));
    for (int64_t &value : entry.row)
      value = random() % 2 ? 0 : int64_t(random() % 255) - 127;
  }
  if (ordered || hasOffsets(layout))
    sortEntries(model, sparseRank - !ordered);
  return model;
}

SparseArrays::SparseArrays(Context &context, const SparseModel &model, DLDevice device)
    : shape(model.shape) {
  auto add = [&](const std::vector<int64_t> &numbers, DLDataType dtype, Index extents) {
    return &static_cast<const DLTensor &>(
        arrays.emplace_back(upload(context, numbers, dtype, std::move(extents), device)));
  };
  auto addIds = [&](const std::vector<int64_t> &ids) {
    return add(ids, {kDLInt, uint8_t(model.indexBits), 1}, {std::ssize(ids)});
  };
  for (const std::vector<int64_t> &column : indicesOf(model))
    indices.push_back(*addIds(column));
  Index valuesShape = slice(shape, model.sparseRank, shape.size());
  if (model.layout != EW_LAYOUT_DENSE)
    valuesShape.insert(valuesShape.begin(), std::ssize(model.entries));
  view = {model.layout,
          int32_t(shape.size()),
          shape.data(),
          hasOffsets(model.layout) ? addIds(offsetsOf(model)) : nullptr,
          indices.data(),
          int32_t(indices.size()),
          add(valuesOf(model), model.dtype, valuesShape)};
}

void expectConversion(Context &context, DLDevice device, const SparseModel &model,
                      const ew_conversion &conversion) {
  SparseModel expected{conversion.layout,
                       permute(model.shape, conversion.axes),
                       sparseRankFor(conversion.layout, model.shape.size(), conversion.sparse_rank),
                       {}};
  if (conversion.keep_duplicates) {
    ASSERT_EQ(expected.sparseRank, model.sparseRank);
    for (const Entry &entry : model.entries)
      expected.entries.push_back({permute(entry.index, conversion.axes), entry.row});
  } else {
    addCoalesced(model, conversion.axes, expected);
  }
  sortEntries(expected, expected.sparseRank);

  ew_sparse_result *made = nullptr;
  SparseArrays input(context, model, device);
  check(ew_sparse_convert(context.get(), &input.view, &conversion, &made));
  detail::Handle<ew_sparse_result, ew_sparse_release> result(made);
  const ew_sparse &actual = result->tensor;
  ASSERT_EQ(actual.layout, expected.layout);
  ASSERT_EQ(Index(actual.shape, actual.shape + actual.rank), expected.shape);
  std::vector<std::vector<int64_t>> indices;
  for (const DLTensor &column : std::span(actual.indices, actual.num_indices))
    indices.push_back(download(context, column));
  ASSERT_EQ(indices, indicesOf(expected));
  ASSERT_EQ(download(context, *actual.values), valuesOf(expected));
  if (hasOffsets(expected.layout)) {
    ASSERT_EQ(download(context, *actual.offsets), offsetsOf(expected));
  }
  int32_t isCoalesced = -1;
  check(ew_sparse_check(context.get(), &actual, &isCoalesced));
  ASSERT_EQ(isCoalesced, std::ranges::adjacent_find(expected.entries, {}, &Entry::index) ==
                             expected.entries.end());
}

void expectMask(Context &context, DLDevice device, const SparseModel &model, const int32_t *axes,
                const SparseModel &pattern) {
  std::map<Index, int64_t> elements = elementsOf(model, axes);
  SparseModel expected = pattern;
  for (Entry &entry : expected.entries)
    entry.row = rowAt(elements, entry.index, pattern.shape, model.dtype);
  SparseArrays tensor(context, model, device), at(context, pattern, device);
  at.view.values = nullptr;
  DLManagedTensorVersioned *values = nullptr;
  check(ew_sparse_mask(context.get(), &tensor.view, axes, &at.view, &values));
  ASSERT_EQ(download(context, Tensor(values)), valuesOf(expected));
}

void expectRandomCases(Context &context, DLDevice device, std::mt19937 &random, int cases) {
  for (int number = 0; number < cases && !testing::Test::HasFailure(); ++number) {
    SCOPED_TRACE(number);
    Index shape(std::array{1, 2, 2, 2, 3, 3, 4}[random() % 7]);
    for (int64_t &extent : shape)
      extent = random() % 12 == 0 ? 0 : 1 + random() % (24 / shape.size());
    std::vector<int32_t> axes(shape.size());
    std::iota(axes.begin(), axes.end(), 0);
    if (random() % 2)
      std::ranges::shuffle(axes, random);
    SparseModel model = smallModel(random, shape);
    SparseModel other = smallModel(random, permute(shape, axes.data()));
    ew_conversion conversion = conversionTo(other.layout, axes.data());
    conversion.sparse_rank = int32_t(other.sparseRank);
    conversion.index_bits = int32_t(other.indexBits);
    conversion.keep_duplicates =
        model.sparseRank == shape.size() && other.sparseRank == shape.size() && random() % 2;
    expectConversion(context, device, model, conversion);
    expectMask(context, device, model, axes.data(), other);
  }
}

} // namespace edgewise::test
