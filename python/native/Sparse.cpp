#include "Sparse.h"

#include "Input.h"
#include "Results.h"
#include "edgewise/sparse.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <deque>

using namespace nanobind::literals;

namespace edgewise::python {
namespace {

/// The layout, the shape, the offsets, the indices and the values.
using Description = std::tuple<std::string, std::vector<int64_t>, std::optional<nb::object>,
                               nb::object, std::optional<nb::object>>;
using Axes = std::optional<std::vector<int32_t>>;

ew_layout parseLayout(const std::string &name) {
  for (auto [known, layout] : {std::pair{"dense", EW_LAYOUT_DENSE},
                               {"coo", EW_LAYOUT_COO},
                               {"csr", EW_LAYOUT_CSR},
                               {"csc", EW_LAYOUT_CSC},
                               {"row_sparse", EW_LAYOUT_ROW_SPARSE}})
    if (name == known)
      return layout;
  throw Error(EW_INVALID_ARGUMENT,
              "the layout must be 'dense', 'coo', 'csr', 'csc' or 'row_sparse', got '" + name +
                  "'");
}

void appendRows(const DLTensor &matrix, std::vector<DLTensor> &rows) {
  int64_t length = matrix.shape[1];
  int64_t rowBytes = (matrix.strides ? matrix.strides[0] : length) * (matrix.dtype.bits / 8);
  // One too many is enough for the runtime to refuse them.
  for (int64_t row = 0; row < std::min<int64_t>(matrix.shape[0], EW_SPARSE_MAX_RANK + 1); ++row) {
    DLTensor &vector = rows.emplace_back(matrix);
    vector.ndim = 1;
    ++vector.shape;
    if (vector.strides)
      ++vector.strides;
    if (length > 0)
      vector.data = static_cast<std::byte *>(vector.data) + row * rowBytes;
  }
}

/// The sparse tensors of one call, which stay valid without the GIL.
class Operands {
public:
  Operands(std::initializer_list<const Description *> descriptions) {
    std::vector<Bound> tensors;
    for (const Description *description : descriptions)
      tensors.push_back(bind(*description));
    Vote vote(std::ranges::any_of(places, &Placement::isGpu));
    for (const Placement &place : places)
      vote.addArray(place);
    chosen = vote.outcome();
    for (Input &input : inputs)
      input.prepareFor(chosen);
    for (const Bound &tensor : tensors)
      views.push_back(viewOf(tensor));
  }

  ew_sparse operator[](size_t index) const { return views[index]; }
  const Placement &placement() const { return chosen; }

private:
  struct Bound {
    sparse::View view;
    const Input *offsets = nullptr, *indexMatrix = nullptr, *values = nullptr;
    std::vector<const Input *> indexVectors = {};
  };

  Bound bind(const Description &description) {
    const auto &[layout, shape, offsets, indices, values] = description;
    Bound bound{.view = {.layout = parseLayout(layout), .shape = shape}};
    if (offsets)
      bound.offsets = bindArray(*offsets, "the offsets");
    if (nb::isinstance<nb::tuple>(indices))
      for (nb::handle vector : indices)
        bound.indexVectors.push_back(bindArray(vector, "the indices"));
    else
      bound.indexMatrix = bindArray(indices, "the indices");
    if (values)
      bound.values = bindArray(*values, "the values");
    return bound;
  }

  const Input *bindArray(nb::handle array, const char *name) {
    places.push_back(inputs.emplace_back().requireArray(array, name));
    return &inputs.back();
  }

  static sparse::View viewOf(const Bound &bound) {
    sparse::View view = bound.view;
    if (bound.offsets)
      view.offsets = bound.offsets->tensor();
    if (bound.values)
      view.values = bound.values->tensor();
    for (const Input *vector : bound.indexVectors)
      view.indices.push_back(vector->tensor());
    if (!bound.indexMatrix)
      return view;
    const DLTensor &indices = bound.indexMatrix->tensor();
    if (view.layout == EW_LAYOUT_COO && indices.ndim == 2)
      appendRows(indices, view.indices);
    else
      view.indices.push_back(indices);
    return view;
  }

  std::deque<Input> inputs;
  std::vector<Placement> places;
  std::vector<sparse::View> views;
  Placement chosen{cpuDevice, Framework::NumPy};
};

bool checkTensor(const Description &tensor) {
  Operands operands{&tensor};
  bool isCoalesced = false;
  runInContext(operands.placement(),
               [&](Context &context) { isCoalesced = sparse::validate(context, operands[0]); });
  return isCoalesced;
}

std::vector<int64_t> inferShape(const Description &tensor) {
  Operands operands{&tensor};
  std::vector<int64_t> shape;
  runInContext(operands.placement(),
               [&](Context &context) { shape = sparse::inferShape(context, operands[0]); });
  return shape;
}

nb::tuple convert(const Description &tensor, const std::string &layout, int32_t sparseRank,
                  int32_t indexBits, bool keepDuplicates, const Axes &axes) {
  Operands operands{&tensor};
  sparse::Conversion conversion{parseLayout(layout), sparseRank, indexBits, keepDuplicates,
                                axes.value_or(std::vector<int32_t>())};
  Results results(operands.placement());
  std::vector<int64_t> shape;
  sparse::Result::Arrays arrays;
  results.produce([&](Context &context) {
    sparse::Result result = sparse::convert(context, operands[0], conversion);
    shape.assign(result.shape().begin(), result.shape().end());
    arrays = std::move(result).takeArrays();
  });
  auto toObject = [&](std::optional<Tensor> &array) {
    return array ? results.toObject(std::move(*array)) : nb::none();
  };
  return nb::make_tuple(shape, toObject(arrays.offsets),
                        arrays.indices ? toObject(arrays.indices) : nb::tuple(),
                        toObject(arrays.values));
}

nb::object mask(const Description &tensor, const Description &pattern, const Axes &axes) {
  Operands operands{&tensor, &pattern};
  Results results(operands.placement());
  std::optional<Tensor> values;
  results.produce([&](Context &context) {
    values = sparse::mask(context, operands[0], operands[1], axes.value_or(std::vector<int32_t>()));
  });
  return results.toObject(std::move(*values));
}

} // namespace

void defineSparse(nb::module_ &scope) {
  scope.def("sparse_check", checkTensor, "tensor"_a,
            R"(Whether a tensor is coalesced. Raises TypeError or ValueError if it is malformed.

A tensor is a tuple of its layout, shape, offsets, indices and values. The indices are an array,
which in COO is a matrix, or a tuple of vectors. Any other missing array is None.)");
  scope.def("sparse_infer_shape", inferShape, "tensor"_a,
            "The smallest shape that holds the entries.");
  scope.def("sparse_convert", convert, "tensor"_a, "layout"_a, nb::kw_only(), "sparse_rank"_a = 0,
            "index_bits"_a = 0, "keep_duplicates"_a = false, "axes"_a = nb::none(),
            "The shape, offsets, indices and values in that layout, as ew_sparse_convert gives.");
  scope.def("sparse_mask", mask, "tensor"_a, "pattern"_a, "axes"_a = nb::none(),
            "The tensor's elements at each of the pattern's entries.");
}

} // namespace edgewise::python
