#include "Store.h"

#include "Input.h"
#include "Results.h"
#include "edgewise/kv.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <deque>

using namespace nanobind::literals;

namespace edgewise::python {
namespace {

/// Keys, each with a value or an output.
using Pairs = std::vector<std::pair<nb::object, nb::object>>;
/// The members of `ew_optimizer` after its size.
using Settings = std::tuple<int, bool, double, double, double, double, double, double>;

/// Points into the object.
ew_key keyOf(nb::handle key) {
  return nb::isinstance<nb::str>(key) ? kv::key(nb::borrow<nb::str>(key).c_str())
                                      : kv::key(nb::cast<int64_t>(key));
}

nb::object toObject(ew_key key) { return key.name ? nb::str(key.name) : nb::cast(key.number); }

/// Takes a tensor that a callback was lent.
nb::object keep(DLManagedTensorVersioned *&member) {
  return member ? toPython(Tensor(std::exchange(member, nullptr)), Framework::PyTorch) : nb::none();
}

ew_optimizer optimizerOf(const Settings &settings) {
  auto [rule, averages, rate, beta1, beta2, epsilon, scale, decay] = settings;
  return {sizeof(ew_optimizer), ew_rule(rule), averages, rate, beta1, beta2, epsilon, scale, decay};
}

/// The tensors of one call, which stay valid without the GIL.
class StoreCall {
public:
  const DLTensor &tensor(nb::handle array, const char *name) {
    Placement found = inputs.emplace_back().requireArray(array, name);
    if (!placement.isGpu())
      placement.device = found.device;
    else if (found.isGpu() && found.device.device_id != placement.device.device_id)
      // The runtime follows PyTorch's stream on one GPU only.
      PyTorch::getIfImported()->cuda.attr("synchronize")(found.device.device_id);
    return inputs.back().tensor();
  }

  /// A tensor, or the shape, the ids and the rows of a row-sparse one.
  ew_sparse value(nb::handle given) {
    if (!nb::isinstance<nb::tuple>(given))
      return kv::dense(tensor(given, "a value"));
    const std::vector<int64_t> &shape =
        shapes.emplace_back(nb::cast<std::vector<int64_t>>(given[0]));
    return kv::rowSparse(shape, tensor(given[1], "the row ids"), tensor(given[2], "a value"));
  }

  std::vector<ew_sparse> values(const nb::list &given) {
    std::vector<ew_sparse> all;
    for (nb::handle each : given)
      all.push_back(value(each));
    return all;
  }

  kv::Store::Items items(const Pairs &pairs) {
    kv::Store::Items all;
    for (const auto &[key, given] : pairs)
      all.push_back({keyOf(key), value(given)});
    return all;
  }

  kv::Store::Outputs outputs(const Pairs &pairs) {
    kv::Store::Outputs all;
    for (const auto &[key, given] : pairs)
      all.push_back({keyOf(key), tensor(given, "an output")});
    return all;
  }

  void run(const std::function<void(Context &)> &work) {
    try {
      results.emplace(placement).produce([&](Context &context) {
        if (!placement
                 .isGpu()) { // The key may be on a GPU, where an earlier call's stream is stale.
          context.setStream(nullptr);
          setDeviceAllocator(context, Framework::DLPack);
        }
        work(context);
      });
    } catch (const Error &error) {
      if (error.code() == EW_NOT_FOUND)
        throw nb::key_error(error.what());
      throw;
    }
  }

  nb::object runForTensor(const std::function<Tensor(Context &)> &work) {
    std::optional<Tensor> made;
    run([&](Context &context) { made = work(context); });
    return results->toObject(std::move(*made));
  }

  /// The ids, or None, and the values.
  nb::tuple runForRows(const std::function<sparse::Result(Context &)> &work) {
    sparse::Result::Arrays arrays;
    run([&](Context &context) { arrays = work(context).takeArrays(); });
    return nb::make_tuple(arrays.indices ? results->toObject(std::move(*arrays.indices))
                                         : nb::none(),
                          results->toObject(std::move(*arrays.values)));
  }

private:
  std::deque<Input> inputs;
  std::deque<std::vector<int64_t>> shapes;
  Placement placement{cpuDevice, Framework::PyTorch};
  std::optional<Results> results;
};

/// The updater of the innermost push on this thread. A store that held it could form a cycle that
/// the garbage collector does not see.
thread_local nb::handle currentUpdater;

ew_status callUpdater(void *, ew_update *update) {
  return runCallback([&] {
    nb::handle updater = currentUpdater;
    updater(toObject(update->key), keep(update->row_ids), keep(update->sum), keep(update->stored));
    currentUpdater = updater; // It may have pushed to another store.
  });
}

void pushPull(kv::Store &store, const Pairs &values, const Pairs &outs, nb::handle updater) {
  StoreCall call;
  auto items = call.items(values);
  auto outputs = call.outputs(outs);
  currentUpdater = updater;
  call.run([&](Context &context) { store.pushPull(context, items, outputs); });
}

void broadcast(kv::Store &store, const Pairs &values, const Pairs &outs) {
  StoreCall call;
  auto items = call.items(values);
  auto outputs = call.outputs(outs);
  call.run([&](Context &context) { store.broadcast(context, items, outputs); });
}

nb::tuple rowSparsePull(kv::Store &store, nb::handle name, nb::handle rowIds) {
  StoreCall call;
  ew_key key = keyOf(name);
  const DLTensor &ids = call.tensor(rowIds, "row_ids");
  return call.runForRows([&](Context &context) { return store.rowSparsePull(context, key, ids); });
}

nb::object pullRows(kv::Store &store, nb::handle name, nb::handle rowIds) {
  StoreCall call;
  ew_key key = keyOf(name);
  const DLTensor &ids = call.tensor(rowIds, "row_ids");
  return call.runForTensor([&](Context &context) { return store.pullRows(context, key, ids); });
}

nb::tuple describe(kv::Store &store, nb::handle name) {
  ew_key key = keyOf(name);
  DLTensor type;
  StoreCall().run([&](Context &) { type = store.describe(key); });
  return nb::make_tuple(std::vector(type.shape, type.shape + type.ndim), dtypeName(type.dtype),
                        Placement{type.device, Framework::PyTorch}.deviceName());
}

void setUpdater(kv::Store &store, bool isFunction, const std::optional<Settings> &settings) {
  StoreCall().run([&](Context &) {
    if (settings)
      store.setOptimizer(optimizerOf(*settings));
    else
      store.setUpdater(isFunction ? callUpdater : nullptr);
  });
}

void prepareState(kv::Store &store, nb::handle name) {
  ew_key key = keyOf(name);
  StoreCall().run(
      [&](Context &context) { check(ew_kv_prepare_state(context.get(), store.get(), key)); });
}

void visit(kv::Store &store, nb::handle visitor) {
  auto show = [](void *user, ew_kv_entry *entries, size_t count) {
    return runCallback([&] {
      nb::dict all;
      for (ew_kv_entry &entry : std::span(entries, count))
        all[toObject(entry.key)] = nb::make_tuple(keep(entry.value), keep(entry.steps),
                                                  keep(entry.mean), keep(entry.squares));
      nb::handle(static_cast<PyObject *>(user))(all);
    });
  };
  StoreCall().run([&](Context &) { check(ew_kv_visit(store.get(), show, visitor.ptr())); });
}

nb::tuple sum(const nb::list &given) {
  StoreCall call;
  std::vector<ew_sparse> values = call.values(given);
  return call.runForRows([&](Context &context) { return kv::sum(context, values); });
}

void applyOptimizer(const Settings &settings, const nb::list &given, nb::handle updated,
                    nb::handle steps, nb::handle mean, nb::handle squares) {
  StoreCall call;
  auto part = [&](nb::handle array) {
    return array.is_none() ? nullptr : &call.tensor(array, "the state");
  };
  const DLTensor &value = call.tensor(updated, "the value");
  ew_optimizer_state state{part(steps), part(mean), part(squares)};
  std::vector<ew_sparse> gradients = call.values(given);
  ew_optimizer optimizer = optimizerOf(settings);
  call.run([&](Context &context) {
    check(ew_optimizer_apply(context.get(), &optimizer, gradients.data(), gradients.size(), &value,
                             &state));
  });
}

} // namespace

void defineStore(nb::module_ &scope) {
  nb::class_<kv::Store>(scope, "Store", R"(The runtime's key-value store, as in kv.h.

A value is a tensor, or the shape, the ids and the rows of a row-sparse one.)")
      .def(
          "__init__",
          [](kv::Store *self, bool isLocal) {
            new (self) kv::Store(isLocal ? EW_KV_LOCAL : EW_KV_DEVICE);
          },
          "is_local"_a)
      .def("broadcast", broadcast, "values"_a, "outputs"_a)
      .def("pushpull", pushPull, "values"_a, "outputs"_a, "updater"_a,
           "If the store calls a function, that is ``updater(key, ids, sum, stored)``.")
      .def("row_sparse_pull", rowSparsePull, "key"_a, "row_ids"_a)
      .def("pull_rows", pullRows, "key"_a, "row_ids"_a)
      .def("describe", describe, "key"_a, "The shape, and the names of the dtype and the device.")
      .def("set_updater", setUpdater, "is_function"_a, "optimizer"_a.none())
      .def("prepare_state", prepareState, "key"_a)
      .def("visit", visit, "visitor"_a,
           "Calls it with each key's value, steps, mean and squares, while all other calls wait.");
  scope.def("kv_sum", sum, "values"_a,
            "The sum's row ids, or None if it is dense, and its values.");
  scope.def("optimizer_apply", applyOptimizer, "optimizer"_a, "gradients"_a, "value"_a,
            "steps"_a.none(), "mean"_a.none(), "squares"_a.none());
}

} // namespace edgewise::python
