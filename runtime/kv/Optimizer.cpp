#include "Optimizer.h"

#include "../Status.h"
#include "../steps/Run.h"

#include <cmath>

namespace edgewise::runtime {

static const ew_optimizer &checked(const ew_optimizer *settings) {
  requireNonNull(settings, "optimizer");
  if (settings->size != sizeof(ew_optimizer))
    fail(EW_INVALID_ARGUMENT, "the optimizer's size must be sizeof(ew_optimizer), ",
         sizeof(ew_optimizer), ", got ", settings->size);
  if (unsigned(settings->rule) > EW_RULE_ADAM)
    fail(EW_INVALID_ARGUMENT, "expected an ew_rule, got ", int(settings->rule));
  for (auto [name, number] : {std::pair{"rate", settings->rate},
                              {"epsilon", settings->epsilon},
                              {"gradient_scale", settings->gradient_scale},
                              {"weight_decay", settings->weight_decay}})
    if (!std::isfinite(number) || number < 0)
      fail(EW_INVALID_ARGUMENT, name, " must be finite and not negative, got ", number);
  for (auto [name, beta] : {std::pair{"beta1", settings->beta1}, {"beta2", settings->beta2}})
    if (std::isnan(beta) || beta < 0 || beta >= 1)
      fail(EW_INVALID_ARGUMENT, name, " must be at least 0 and below 1, got ", beta);
  return *settings;
}

Optimizer::Optimizer(const ew_optimizer *settings) : settings(checked(settings)) {}

bool Optimizer::needs(StatePart part) const {
  if (rule() == EW_RULE_SGD)
    return part == Mean && settings.beta1 != 0;
  return rule() == EW_RULE_ADAM || part == Squares;
}

DLTensor Optimizer::typeOf(StatePart part, const DLTensor &value) {
  DLDataType real{kDLFloat, std::max<uint8_t>(value.dtype.bits, 32), 1};
  return {nullptr,
          deviceOf(value),
          part == Steps ? std::min(value.ndim, 1) : value.ndim,
          part == Steps ? integerType(32) : real,
          value.shape,
          nullptr,
          0};
}

void Optimizer::requireFloats(const DLTensor &value) {
  if (value.dtype.code != kDLFloat && value.dtype.code != kDLBfloat)
    fail(EW_WRONG_TYPE, "an optimizer updates floats, got ", describe(value.dtype));
}

Sum Optimizer::add(Devices &devices, DLDevice summedOn, std::span<const ew_sparse> gradients,
                   const DLTensor &value) const {
  requireFloats(value);
  // A sum that has moved no longer knows how many rows went into it.
  return Sum::arrivingAt(devices, settings.averages ? deviceOf(value) : summedOn, gradients,
                         deviceOf(value));
}

void Optimizer::apply(Devices &devices, const Sum &gradient, const DLTensor &value,
                      StateArrays state) const {
  auto dataOf = [&](StatePart part) -> void * {
    return needs(part) ? firstElement(*state[part]) : nullptr;
  };
  Terms terms = gradient.terms();
  UpdateRows update{firstElement(value),
                    static_cast<int32_t *>(dataOf(Steps)),
                    dataOf(Mean),
                    dataOf(Squares),
                    terms,
                    value.dtype.code,
                    value.dtype.bits / 8,
                    settings.averages != 0,
                    settings.rate,
                    settings.beta1,
                    settings.beta2,
                    settings.epsilon,
                    settings.gradient_scale == 0 ? 1 : settings.gradient_scale,
                    settings.weight_decay};
  constexpr int64_t arraysTouched = 4;
  devices.on(gradient.device, [&](Processor &processor) {
    if (needs(Steps))
      run(processor, gradient.numRows(),
          CountUpdates{static_cast<int32_t *>(dataOf(Steps)), terms});
    run(processor, gradient.numRows() * terms.width, update, arraysTouched);
  });
}

} // namespace edgewise::runtime
