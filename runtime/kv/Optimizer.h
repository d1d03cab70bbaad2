// The built-in updaters.
#ifndef EDGEWISE_RUNTIME_KV_OPTIMIZER_H
#define EDGEWISE_RUNTIME_KV_OPTIMIZER_H

#include "Sum.h"
#include "edgewise/kv.h"

#include <array>

namespace edgewise::runtime {

/// The members of `ew_optimizer_state`.
enum StatePart { Steps, Mean, Squares };
constexpr std::array stateParts{Steps, Mean, Squares};
using StateArrays = std::array<const DLTensor *, stateParts.size()>;

class Optimizer {
public:
  /// Checks the settings.
  explicit Optimizer(const ew_optimizer *settings);

  ew_rule rule() const { return settings.rule; }
  bool needs(StatePart part) const;
  /// That part's shape, dtype and device, without data. It points into `value`.
  static DLTensor typeOf(StatePart part, const DLTensor &value);
  static void requireFloats(const DLTensor &value);

  /// The sum of checked gradients, on the value's device.
  Sum add(Devices &devices, DLDevice summedOn, std::span<const ew_sparse> gradients,
          const DLTensor &value) const;
  /// For a dense value and state that fit the sum.
  void apply(Devices &devices, const Sum &gradient, const DLTensor &value, StateArrays state) const;

private:
  ew_optimizer settings;
};

} // namespace edgewise::runtime

#endif
