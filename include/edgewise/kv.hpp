// C++20 wrappers of kv.h, in the manner of edgewise.hpp.
#ifndef EDGEWISE_KV_HPP
#define EDGEWISE_KV_HPP

#include "edgewise/kv.h"
#include "edgewise/sparse.hpp"

namespace edgewise::kv {

/// A name must outlive its key.
inline ew_key key(const char *name) { return {name, 0}; }
inline ew_key key(std::integral auto number) { return {nullptr, int64_t(number)}; }

/// These point into their arguments.
inline ew_sparse dense(const DLTensor &value) {
  return {EW_LAYOUT_DENSE, value.ndim, value.shape, nullptr, nullptr, 0, &value};
}
inline ew_sparse rowSparse(std::span<const int64_t> shape, const DLTensor &ids,
                           const DLTensor &rows) {
  return {EW_LAYOUT_ROW_SPARSE, int32_t(shape.size()), shape.data(), nullptr, &ids, 1, &rows};
}

inline ew_optimizer optimizer(ew_rule rule, double rate, double beta1 = 0, double beta2 = 0,
                              double epsilon = 0) {
  return {sizeof(ew_optimizer), rule, 0, rate, beta1, beta2, epsilon, 1, 0};
}

inline sparse::Result sum(Context &context, std::span<const ew_sparse> values) {
  ew_sparse_result *made = nullptr;
  check(ew_kv_sum(context.get(), values.data(), values.size(), &made));
  return sparse::Result(made);
}

/// Any number of threads may call one store, each with its own context.
class Store {
public:
  using Items = std::vector<ew_kv_item>;
  using Outputs = std::vector<ew_kv_output>;

  explicit Store(ew_kv_kind kind = EW_KV_LOCAL) {
    ew_kv *store = nullptr;
    check(ew_kv_create(kind, &store));
    handle.reset(store);
  }

  void init(Context &context, const Items &items) {
    check(ew_kv_init(context.get(), get(), items.data(), items.size()));
  }
  void push(Context &context, const Items &items) {
    check(ew_kv_push(context.get(), get(), items.data(), items.size()));
  }
  void pull(Context &context, const Outputs &outputs) {
    check(ew_kv_pull(context.get(), get(), outputs.data(), outputs.size()));
  }
  void pushPull(Context &context, const Items &items, const Outputs &outputs) {
    check(ew_kv_pushpull(context.get(), get(), items.data(), items.size(), outputs.data(),
                         outputs.size()));
  }
  void broadcast(Context &context, const Items &items, const Outputs &outputs) {
    check(ew_kv_broadcast(context.get(), get(), items.data(), items.size(), outputs.data(),
                          outputs.size()));
  }

  sparse::Result rowSparsePull(Context &context, ew_key key, const DLTensor &rowIds) {
    ew_sparse_result *made = nullptr;
    check(ew_kv_row_sparse_pull(context.get(), get(), key, &rowIds, &made));
    return sparse::Result(made);
  }
  Tensor pullRows(Context &context, ew_key key, const DLTensor &rowIds) {
    DLManagedTensorVersioned *made = nullptr;
    check(ew_kv_pull_rows(context.get(), get(), key, &rowIds, &made));
    return Tensor(made);
  }

  /// The shape, dtype and device, without data.
  DLTensor describe(ew_key key) {
    DLTensor type;
    check(ew_kv_describe(get(), key, &type));
    return type;
  }

  /// The updater must not throw.
  void setUpdater(ew_updater_fn updater, void *user = nullptr) {
    check(ew_kv_set_updater(get(), updater, user));
  }
  void setOptimizer(const ew_optimizer &optimizer) {
    check(ew_kv_set_optimizer(get(), &optimizer));
  }

  ew_kv *get() const { return handle.get(); }

private:
  detail::Handle<ew_kv, ew_kv_release> handle;
};

} // namespace edgewise::kv

#endif
