// An owning wrapper of model.h.
#ifndef EDGEWISE_MODEL_HPP
#define EDGEWISE_MODEL_HPP

#include "edgewise/edgewise.hpp"
#include "edgewise/model.h"

namespace edgewise {

/// A function with its weights. Any number of threads may call it, each with its own context.
class Model {
public:
  explicit Model(ew_model *owned) : handle(owned) {}
  /// The module's only function.
  Model(Module code, const std::filesystem::path &weights) {
    ew_module *owned = code.release();
    ew_model *model = nullptr;
    ew_status status = ew_model_create(owned, nullptr, weights.c_str(), &model);
    if (status)
      ew_module_release(owned);
    check(status);
    handle.reset(model);
  }

  void setWeights(const std::filesystem::path &path) {
    check(ew_model_set_weights(handle.get(), path.c_str()));
  }
  const ew_function_info &signature() const { return *ew_model_describe(get()); }

  std::vector<Tensor> call(Context &context, std::span<const ew_argument> inputs) const {
    return detail::takeResults(signature().num_results, [&](auto *results, size_t count) {
      return ew_model_call(context.get(), get(), inputs.data(), inputs.size(), results, count);
    });
  }
  std::vector<Tensor> call(Context &context, std::initializer_list<Argument> inputs) const {
    return call(context, std::vector<ew_argument>(inputs.begin(), inputs.end()));
  }
  void callInto(Context &context, std::span<const ew_argument> inputs,
                std::span<const DLTensor> results) const {
    check(ew_model_call_into(context.get(), get(), inputs.data(), inputs.size(), results.data(),
                             results.size()));
  }

  const ew_model *get() const { return handle.get(); }

private:
  detail::Handle<ew_model, ew_model_release> handle;
};

} // namespace edgewise

#endif
