#include "Rows.h"
#include "Store.h"

using namespace edgewise::runtime;

template <typename Element>
static std::span<const Element> listOf(const Element *first, size_t count, const char *name) {
  if (count > 0)
    requireNonNull(first, name);
  return {first, count};
}

/// Calls `body(store, devices)`.
template <typename Body>
static ew_status withStore(const ew_context *context, ew_kv *store, Body body) {
  return toStatus([&] {
    requireNonNull(store, "store");
    Devices devices(context);
    body(*store, devices);
  });
}

ew_status ew_kv_create(ew_kv_kind kind, ew_kv **out) {
  return toStatus([&] {
    requireNonNull(out, "out");
    if (unsigned(kind) > EW_KV_DEVICE)
      fail(EW_INVALID_ARGUMENT, "expected an ew_kv_kind, got ", int(kind));
    *out = new ew_kv(kind);
  });
}

void ew_kv_release(ew_kv *store) { delete store; }

ew_status ew_kv_broadcast(ew_context *context, ew_kv *store, const ew_kv_item *items,
                          size_t numItems, const ew_kv_output *outputs, size_t numOutputs) {
  return withStore(context, store, [&](Store &self, Devices &devices) {
    self.broadcast(devices, listOf(items, numItems, "items"),
                   listOf(outputs, numOutputs, "outputs"));
  });
}

ew_status ew_kv_pushpull(ew_context *context, ew_kv *store, const ew_kv_item *items,
                         size_t numItems, const ew_kv_output *outputs, size_t numOutputs) {
  return withStore(context, store, [&](Store &self, Devices &devices) {
    self.pushPull(devices, listOf(items, numItems, "items"),
                  listOf(outputs, numOutputs, "outputs"));
  });
}

ew_status ew_kv_init(ew_context *context, ew_kv *store, const ew_kv_item *items, size_t numItems) {
  return ew_kv_broadcast(context, store, items, numItems, nullptr, 0);
}

ew_status ew_kv_push(ew_context *context, ew_kv *store, const ew_kv_item *items, size_t numItems) {
  return ew_kv_pushpull(context, store, items, numItems, nullptr, 0);
}

ew_status ew_kv_pull(ew_context *context, ew_kv *store, const ew_kv_output *outputs,
                     size_t numOutputs) {
  return ew_kv_pushpull(context, store, nullptr, 0, outputs, numOutputs);
}

template <typename Result, typename Take>
static ew_status pullRows(ew_context *context, ew_kv *store, ew_key key, const DLTensor *ids,
                          Result **out, Take take) {
  return withStore(context, store, [&](Store &self, Devices &devices) {
    requireNonNull(ids, "row_ids");
    requireNonNull(out, "out");
    self.read(key, [&](const DLTensor &table) { *out = take(devices, table, *ids).release(); });
  });
}

ew_status ew_kv_row_sparse_pull(ew_context *context, ew_kv *store, ew_key key,
                                const DLTensor *rowIds, ew_sparse_result **out) {
  return pullRows(context, store, key, rowIds, out, takeDistinctRows);
}

ew_status ew_kv_pull_rows(ew_context *context, ew_kv *store, ew_key key, const DLTensor *rowIds,
                          DLManagedTensorVersioned **out) {
  return pullRows(context, store, key, rowIds, out, takeRows);
}

ew_status ew_kv_describe(ew_kv *store, ew_key key, DLTensor *out) {
  return withStore(nullptr, store, [&](Store &self, Devices &) {
    requireNonNull(out, "out");
    *out = self.typeOf(key);
  });
}

ew_status ew_kv_sum(ew_context *context, const ew_sparse *values, size_t numValues,
                    ew_sparse_result **out) {
  return toStatus([&] {
    requireNonNull(out, "out");
    std::span terms = listOf(values, numValues, "values");
    if (terms.empty())
      fail(EW_INVALID_ARGUMENT, "a sum needs at least one value");
    DLTensor type = typeOf(terms[0]);
    for (const ew_sparse &term : terms)
      checkValue(term, type);
    type.device = firstGpuOf(terms);
    Devices devices(context);
    Sum sum(devices, type.device, terms);
    *out = makeResult(devices, type, sum.isDense() ? EW_LAYOUT_DENSE : EW_LAYOUT_ROW_SPARSE, 64,
                      sum.numRows(), std::bind_front(&Sum::writeRows, &sum))
               .release();
  });
}

ew_status ew_kv_set_updater(ew_kv *store, ew_updater_fn updater, void *user) {
  return withStore(nullptr, store, [&](Store &self, Devices &) {
    self.setUpdater(updater ? Store::Callback{updater, user} : Store::Updater());
  });
}

ew_status ew_kv_set_optimizer(ew_kv *store, const ew_optimizer *optimizer) {
  return withStore(nullptr, store,
                   [&](Store &self, Devices &) { self.setUpdater(Optimizer(optimizer)); });
}

static void checkUpdated(const DLTensor *array, const DLTensor &type, const char *name) {
  requireNonNull(array, name);
  checkTensor(*array, {EW_KIND_TENSOR, type.dtype.code, type.dtype.bits, type.ndim, type.shape},
              {name});
  if (!sameDevice(deviceOf(*array), deviceOf(type)) || !isDense(*array))
    fail(EW_INVALID_ARGUMENT, name, " must be dense, row-major and on ", describe(deviceOf(type)));
}

ew_status ew_optimizer_apply(ew_context *context, const ew_optimizer *settings,
                             const ew_sparse *gradients, size_t numGradients, const DLTensor *value,
                             const ew_optimizer_state *state) {
  return toStatus([&] {
    Optimizer optimizer(settings);
    std::span terms = listOf(gradients, numGradients, "gradients");
    requireNonNull(value, "value");
    if (terms.empty())
      return;
    checkTensor(*value, {"value"});
    for (const ew_sparse &term : terms)
      checkValue(term, *value);
    checkUpdated(value, *value, "value");
    StateArrays arrays =
        state ? StateArrays{state->steps, state->mean, state->squares} : StateArrays{};
    constexpr const char *names[] = {"steps", "mean", "squares"};
    for (StatePart part : stateParts)
      if (optimizer.needs(part))
        checkUpdated(arrays[part], Optimizer::typeOf(part, *value), names[part]);
    Devices devices(context);
    optimizer.apply(devices, optimizer.add(devices, deviceOf(*value), terms, *value), *value,
                    arrays);
  });
}

ew_status ew_kv_prepare_state(ew_context *context, ew_kv *store, ew_key key) {
  return withStore(context, store,
                   [&](Store &self, Devices &devices) { self.prepareState(devices, key); });
}

ew_status ew_kv_visit(ew_kv *store, ew_kv_visit_fn visit, void *user) {
  return withStore(nullptr, store, [&](Store &self, Devices &) {
    requireNonNull(visit, "visit");
    self.visit(visit, user);
  });
}
