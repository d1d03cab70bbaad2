// The sum of dense and row-sparse values. Making one does all that can fail.
#ifndef EDGEWISE_RUNTIME_KV_SUM_H
#define EDGEWISE_RUNTIME_KV_SUM_H

#include "../sparse/Entries.h"
#include "../steps/StoreSteps.h"
#include "Devices.h"
#include "edgewise/sparse.h"

namespace edgewise::runtime {

/// Checks all but the ids' range, and that the value has the shape and dtype of `like`.
void checkValue(const ew_sparse &value, const DLTensor &like);
/// A value's shape, dtype and device, without data. It checks the value.
DLTensor typeOf(const ew_sparse &value);
/// The first GPU among checked values, or else the CPU.
DLDevice firstGpuOf(std::span<const ew_sparse> values);

/// The equal ones among ids that are in [0, limit).
struct RowGroups {
  RowGroups() = default;
  RowGroups(Processor &processor, IdSpan all, int64_t limit);

  /// Each id once, ascending, and the runs of `order` that have its positions.
  IdArray ids{}, starts{}, order{};
};

/// It may point into the values, and is added up only when it is used.
class Sum {
public:
  /// Of one or more checked values on any devices.
  Sum(Devices &devices, DLDevice device, std::span<const ew_sparse> values);
  /// Adds up on one device, and copies only the result to the other.
  static Sum arrivingAt(Devices &devices, DLDevice summedOn, std::span<const ew_sparse> values,
                        DLDevice target);

  bool isDense() const { return !arrays.empty(); }
  int64_t numRows() const { return rows; }
  Terms terms() const;

  /// To a dense tensor of the whole shape, on the sum's device.
  void writeDense(Devices &devices, const DLTensor &to) const;

  /// Only the rows that it has. `ids` is null if that is all of them.
  struct Arrays {
    OwnedTensor ids, values;
  };
  Arrays materialize(Devices &devices) const;
  /// The same, into arrays on the sum's device.
  void writeRows(Processor &processor, IdSpan ids, void *to) const;

  const DLDevice device;

private:
  void addDense(Devices &devices, std::span<const ew_sparse> values);
  void addRowSparse(Devices &devices, std::span<const ew_sparse> values);
  /// The tensor, or a copy if it is on another device.
  const DLTensor *fetch(Devices &devices, const DLTensor *tensor);
  void write(Processor &processor, void *to, bool scatters) const;

  std::vector<int64_t> shape;
  DLDataType dtype;
  int64_t rows, width;

  std::vector<const void *> arrays;
  /// `arrays`, in a GPU's memory.
  Buffer arraysOnGpu;
  const void *rowValues = nullptr;
  RowGroups groups;

  std::vector<OwnedTensor> heldTensors;
  Entries heldEntries{};
};

} // namespace edgewise::runtime

#endif
