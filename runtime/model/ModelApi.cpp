#include "edgewise/model.h"

#include "../Call.h"
#include "../Status.h"
#include "Weights.h"

using namespace edgewise::runtime;

using OwnedModule = std::unique_ptr<ew_module, decltype(&ew_module_release)>;

struct ew_model {
  ew_model(const ew_module &code, const char *name, const char *weightsPath) {
    throwIfFailed(ew_module_find(&code, name, &function));
    const ew_module_info &info = *ew_module_describe(&code);
    labels = info.labels ? &info.labels[function - info.functions] : nullptr;
    withoutWeights = *function;
    withoutWeights.entry = nullptr;
    withoutWeights.num_arguments -= labels ? labels->num_weights : 0;
    setWeights(weightsPath);
  }

  void setWeights(const char *path) {
    auto other = std::make_shared<const Weights>(path, *function, labels);
    std::scoped_lock lock(mutex);
    weights.swap(other);
  }

  /// With `into`, those are the results. Otherwise they go to `made`.
  void call(ew_context &context, std::span<const ew_argument> inputs,
            std::span<const DLTensor> into, DLManagedTensorVersioned **made) const {
    std::unique_lock lock(mutex);
    std::shared_ptr<const Weights> current = weights;
    lock.unlock();
    Call call(context, *function, /*isModel=*/true, labels);
    call.open(inputs, into);
    call.bindArguments(inputs);
    call.bindArguments(current->on(call.device));
    call.bindResults(inputs, into);
    call.run();
    if (made)
      call.takeResults(made);
  }

  OwnedModule module{nullptr, ew_module_release};
  const ew_function_info *function = nullptr;
  const ew_function_labels *labels;
  ew_function_info withoutWeights;
  mutable std::mutex mutex;
  std::shared_ptr<const Weights> weights;
};

ew_status ew_model_create(ew_module *module, const char *function, const char *weights,
                          ew_model **out) {
  return toStatus([&] {
    requireNonNull(module, "module");
    requireNonNull(out, "out");
    *out = new ew_model(*module, function, weights);
    (*out)->module.reset(module);
  });
}

static ew_status createOrRelease(ew_module *module, const char *function, const char *weights,
                                 ew_model **out) {
  ew_status status = ew_model_create(module, function, weights, out);
  if (status)
    ew_module_release(module);
  return status;
}

ew_status ew_model_load(const char *library, const char *weights, ew_model **out) {
  ew_module *module = nullptr;
  ew_status status = ew_module_load(library, &module);
  return status ? status : createOrRelease(module, nullptr, weights, out);
}

ew_status ew_model_wrap(const ew_module_info *info, const char *function, const char *weights,
                        ew_model **out) {
  ew_module *module = nullptr;
  ew_status status = ew_module_wrap(info, nullptr, nullptr, &module);
  return status ? status : createOrRelease(module, function, weights, out);
}

ew_status ew_model_set_weights(ew_model *model, const char *weights) {
  return toStatus([&] {
    requireNonNull(model, "model");
    model->setWeights(weights);
  });
}

const ew_function_info *ew_model_describe(const ew_model *model) {
  return model ? &model->withoutWeights : nullptr;
}

const ew_function_labels *ew_model_labels(const ew_model *model) {
  return model ? model->labels : nullptr;
}

ew_status ew_model_call(ew_context *context, const ew_model *model, const ew_argument *inputs,
                        size_t numInputs, DLManagedTensorVersioned **results, size_t numResults) {
  return toStatus([&] {
    requireNonNull(model, "model");
    checkCall(context, &model->withoutWeights, inputs, numInputs, static_cast<void *>(results),
              numResults);
    model->call(*context, {inputs, numInputs}, {}, results);
  });
}

ew_status ew_model_call_into(ew_context *context, const ew_model *model, const ew_argument *inputs,
                             size_t numInputs, const DLTensor *results, size_t numResults) {
  return toStatus([&] {
    requireNonNull(model, "model");
    checkCall(context, &model->withoutWeights, inputs, numInputs, results, numResults);
    model->call(*context, {inputs, numInputs}, {results, numResults}, nullptr);
  });
}

void ew_model_release(ew_model *model) { delete model; }
