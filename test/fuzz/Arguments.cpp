#include "Arguments.h"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace edgewise::fuzz {

constexpr int64_t mostElements = 1 << 14;

Arguments::Arguments(const uint8_t *data, size_t size) : bytes(data, size) {
  require(succeeds(ew_context_create(&context)), "a context can be made");
  own(context, ew_context_release);
}

int64_t Arguments::below(int64_t limit) {
  return limit > 0 ? bytes.ConsumeIntegralInRange<int64_t>(0, limit - 1) : 0;
}

int64_t Arguments::usually(int64_t number) {
  if (!rarely())
    return number;
  auto near = [&](int64_t step) { return int64_t(uint64_t(number) + step); };
  return oneOf<int64_t>({near(1), near(-1), 0, -1, -2, 65, 300, INT32_MAX, 1L << 31, (1L << 32) + 1,
                         1L << 40, 1L << 61, INT64_MAX - 1, INT64_MAX, INT32_MIN, INT64_MIN});
}

DLDataType Arguments::dtype() {
  if (rarely())
    return {uint8_t(below(9)), oneOf<uint8_t>({0, 1, 4, 8, 24, 64, 128}), uint16_t(below(3))};
  return oneOf<DLDataType>({{kDLFloat, 32, 1},
                            {kDLInt, 64, 1},
                            {kDLFloat, 64, 1},
                            {kDLFloat, 16, 1},
                            {kDLBfloat, 16, 1},
                            {kDLInt, 32, 1},
                            {kDLInt, 8, 1},
                            {kDLUInt, 16, 1},
                            {kDLBool, 8, 1}});
}

Shape Arguments::shape(int64_t rank) {
  Shape shape(rank);
  for (int64_t &length : shape)
    length = usually(oneOf<int64_t>({3, 1, 2, 2, 4, 5, 0, 17}));
  return shape;
}

void Arguments::damage(DLDataType &type, Shape &shape) {
  switch (below(4)) {
  case 0:
    type = dtype();
    return;
  case 1:
    return shape.push_back(below(3));
  case 2:
    return shape.resize(below(std::ssize(shape)));
  default:
    if (!shape.empty())
      shape[below(std::ssize(shape))] = below(6) - 1;
  }
}

static void store(std::byte *to, DLDataType dtype, int64_t number) {
  double real = number == INT64_MAX ? INFINITY : number == INT64_MIN ? NAN : double(number);
  auto single = float(real);
  if (dtype.code == kDLBool)
    number = number != 0;
  const void *from = dtype.code != kDLFloat || dtype.bits < 32 ? static_cast<void *>(&number)
                     : dtype.bits == 32                        ? static_cast<void *>(&single)
                                                               : &real;
  std::memcpy(to, from, std::min(dtype.bits / 8, 8));
}

/// Shortens axes until the elements fit in memory. An empty shape may keep huge ones.
static int64_t countElements(Shape &shape) {
  if (std::ranges::any_of(shape, [](int64_t length) { return length <= 0; }))
    return 0;
  int64_t count = 1;
  for (int64_t &length : shape)
    count *= length = length > mostElements / count ? 1 : length;
  return count;
}

DLTensor *Arguments::tensor(DLDataType dtype, Shape shape,
                            const std::function<int64_t()> &element) {
  if (rarely())
    damage(dtype, shape);
  int64_t count = countElements(shape), rank = std::ssize(shape);
  int64_t width = std::max((dtype.bits + 7) / 8, 1) * std::max<int>(dtype.lanes, 1);
  int64_t step = oneOf<int64_t>({1, 1, 1, 1, 1, 2, -1, 0});
  bool isTransposed = below(8) == 7;
  Shape strides(rank, step);
  for (int64_t done = 0, stride = step; count && done < rank; ++done) {
    int64_t axis = isTransposed ? done : rank - 1 - done;
    strides[axis] = stride;
    stride *= shape[axis];
  }
  int64_t reach = std::max<int64_t>(count - 1, 0) * std::abs(step) * width;
  int64_t skipped = oneOf<int64_t>({0, 0, 0, 0, 0, 0, width, 1});
  int64_t first = skipped + (step < 0 ? reach : 0);
  std::byte *data = keep(std::vector<std::byte>(count ? skipped + reach + width : 0));
  for (int64_t index = 0, varied = below(7); index < count; ++index) {
    int64_t offset = 0;
    for (int64_t axis = rank - 1, rest = index; axis >= 0; rest /= shape[axis--])
      offset += rest % shape[axis] * strides[axis];
    store(data + first + offset * width, dtype, element ? element() : index * varied % 5);
  }

  bool needsStrides = step != 1 || isTransposed || flip();
  DLTensor tensor{data,
                  {kDLCPU, 0},
                  int32_t(rank),
                  dtype,
                  keep(shape),
                  needsStrides ? keep(strides) : nullptr,
                  uint64_t(count ? first : 0)};
  if (rarely())
    switch (below(4)) {
    case 0:
      tensor.data = nullptr;
      break;
    case 1:
      tensor.shape = nullptr;
      break;
    case 2:
      tensor.ndim = -1;
      break;
    default:
      tensor.device = {oneOf({kDLCUDA, kDLCUDAHost, kDLOpenCL}), int32_t(usually(0))};
    }
  return keep(std::vector{tensor});
}

DLTensor *Arguments::vector(DLDataType dtype, const std::vector<int64_t> &elements) {
  Shape all = elements;
  if (!all.empty()) {
    int64_t &chosen = all[below(std::ssize(all))];
    chosen = usually(chosen);
  }
  size_t next = 0;
  return tensor(dtype, {std::ssize(all)}, [&] { return next < all.size() ? all[next++] : 0; });
}

DLTensor *Arguments::ids(DLDataType dtype, int64_t count, int64_t limit) {
  // A long list is made from a few bytes.
  uint64_t start = below(limit), step = below(8), modulus = std::max<int64_t>(limit, 1);
  bool isFree = count < 32 && flip();
  std::vector<int64_t> ids(count);
  for (int64_t index = 0; index < count; ++index)
    ids[index] = isFree ? below(limit) : int64_t((start + index * step) % modulus);
  return vector(dtype, ids);
}

ew_sparse Arguments::sparse(ew_layout layout, DLDataType dtype, const Shape &shape) {
  auto rank = int32_t(shape.size());
  auto length = [&](int64_t axis) { return axis >= 0 && axis < rank ? shape[axis] : 1; };
  ew_sparse result{layout, rarely() ? -1 : rank, orNull(keep(shape)), nullptr, nullptr, 0, nullptr};
  int64_t entries = rarely() ? 3000 : below(12), sparseRank = rank;
  DLDataType type = idType();
  std::vector<DLTensor> indices;
  if (layout == EW_LAYOUT_CSR || layout == EW_LAYOUT_CSC) {
    int64_t major = rank - (layout == EW_LAYOUT_CSR ? 2 : 1);
    int64_t minor = rank - (layout == EW_LAYOUT_CSR ? 1 : 2);
    std::vector<int64_t> offsets;
    entries = 0;
    for (int64_t batch = 0; batch < std::min<int64_t>(length(rank - 3), 20); ++batch) {
      offsets.push_back(0);
      for (int64_t row = 0; row < std::min<int64_t>(length(major), 300); ++row)
        offsets.push_back(offsets.back() + below(4));
      entries += offsets.back();
    }
    result.offsets = orNull(vector(type, offsets));
    indices.push_back(*ids(type, entries, length(minor)));
  } else if (layout != EW_LAYOUT_DENSE) {
    sparseRank = layout == EW_LAYOUT_COO && rank > 0 ? rank - below(rank) : 1;
    for (int64_t axis = 0; axis < sparseRank; ++axis)
      indices.push_back(*ids(type, entries, length(axis)));
  }
  Shape values{entries};
  values.insert(values.end(), shape.begin() + std::min<int64_t>(sparseRank, rank), shape.end());
  result.values = orNull(tensor(dtype, layout == EW_LAYOUT_DENSE ? shape : values));
  result.indices = orNull(keep(indices));
  result.num_indices = int32_t(indices.size()) - rarely();
  return result;
}

const ew_graph *Arguments::graph(DLDataType idType) {
  int64_t sources = oneOf<int64_t>({6, 1, 2, 12, 40, 0});
  int64_t destinations = below(4) == 3 ? below(12) : sources;
  int64_t edges = rarely() ? 5000 : below(4) == 3 ? below(200) : below(24);
  const DLTensor *from = ids(idType, edges, sources), *to = ids(idType, edges, destinations);
  ew_graph *graph = nullptr;
  int64_t claimed = usually(sources);
  succeeds(ew_graph_create_in(anyContext(), orNull(from), orNull(to), claimed,
                              destinations == sources ? claimed : usually(destinations),
                              orNull(&graph)));
  return own(graph, ew_graph_release);
}

} // namespace edgewise::fuzz
