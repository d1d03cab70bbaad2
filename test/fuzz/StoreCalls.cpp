// Sequences of calls on a key-value store, and the optimisers without one.
#include "Arguments.h"
#include "edgewise/kv.h"

#include <cmath>

namespace edgewise::fuzz {
namespace {

ew_status record(void *user, ew_kv_entry *entries, size_t count) {
  for (size_t index = 0; index < count; ++index)
    *static_cast<std::string *>(user) += bytesOf(entries[index].value->dl_tensor) + ';';
  return nullptr;
}

ew_status update(void *refuses, ew_update *update) {
  if (update->row_ids)
    bytesOf(update->row_ids->dl_tensor);
  bytesOf(update->sum->dl_tensor);
  if (!bytesOf(update->stored->dl_tensor).empty())
    *static_cast<char *>(update->stored->dl_tensor.data) ^= 1;
  return refuses && update->key.number == 1 ? ew_status_create(EW_WRONG_TYPE, "refused") : nullptr;
}

class Caller {
public:
  explicit Caller(Arguments &in) : in(in), hasNames(in.flip()) {
    for (Type &type : types)
      type = {in.flip() ? in.dtype() : DLDataType{kDLFloat, 32, 1},
              in.shape(in.oneOf({2, 1, 0, 3}))};
    succeeds(ew_kv_create(in.enumerator<ew_kv_kind>(2), in.orNull(&store)));
    in.own(store, ew_kv_release);
  }

  void run() {
    for (int64_t index = 0; index < 2; ++index) {
      ew_kv_item item{keyOf(index), valueOf(index)};
      succeeds(ew_kv_init(in.anyContext(), store, &item, 1));
    }
    for (int step = 0; step < 12 && in.hasMore(); ++step) {
      std::string before = contents();
      require(succeeds(callOnce()) || contents() == before, "a call that fails changes nothing");
    }
  }

private:
  struct Type {
    DLDataType dtype;
    Shape shape;
  };

  std::string contents() {
    std::string bytes;
    succeeds(ew_kv_visit(store, record, &bytes));
    return bytes;
  }

  ew_key keyOf(int64_t index) {
    static constexpr const char *names[] = {"a", "", "c"};
    return {hasNames != in.rarely() ? names[index] : nullptr, in.usually(index)};
  }

  ew_sparse valueOf(int64_t index) {
    ew_layout layout = in.rarely() ? in.enumerator<ew_layout>(5)
                       : in.flip() ? EW_LAYOUT_ROW_SPARSE
                                   : EW_LAYOUT_DENSE;
    return in.sparse(layout, types[index].dtype, types[index].shape);
  }

  std::vector<ew_sparse> valuesOf(int64_t index) {
    std::vector<ew_sparse> values(in.oneOf({1, 2, 3, 0}));
    for (ew_sparse &value : values)
      value = valueOf(in.rarely() ? 0 : index);
    return values;
  }

  ew_optimizer *optimizer() {
    auto real = [&](double usual) {
      return in.rarely() ? in.oneOf<double>({0, -1, 1, 1e308, INFINITY, NAN}) : usual;
    };
    ew_optimizer made{in.rarely() ? size_t(in.below(sizeof made)) : sizeof made,
                      in.enumerator<ew_rule>(3),
                      in.flip(),
                      real(0.1),
                      real(in.flip() ? 0.9 : 0),
                      real(0.99),
                      real(1e-8),
                      real(0),
                      real(0.01)};
    return in.orNull(in.keep(std::vector{made}));
  }

  ew_status optimize(int64_t index) {
    auto [dtype, shape] = types[index];
    DLDataType stateType{kDLFloat, uint8_t(dtype.bits == 64 ? 64 : 32), 1};
    int64_t steps = in.usually(0);
    ew_optimizer_state state{in.orNull(in.tensor({kDLInt, 32, 1}, {shape.empty() ? 1 : shape[0]},
                                                 [&] { return steps; })),
                             in.orNull(in.tensor(stateType, shape)),
                             in.orNull(in.tensor(stateType, shape))};
    std::vector<ew_sparse> gradients = valuesOf(index);
    return ew_optimizer_apply(in.anyContext(), optimizer(), in.orNull(gradients.data()),
                              gradients.size(), in.orNull(in.tensor(dtype, shape)),
                              in.orNull(&state));
  }

  ew_status exchange() {
    std::vector<ew_kv_item> items(in.oneOf({1, 2, 3, 0}));
    for (ew_kv_item &item : items) {
      int64_t index = in.oneOf({0, 1, 0, 1, 2});
      item = {keyOf(index), valueOf(index)};
    }
    std::vector<ew_kv_output> outputs(in.below(3));
    for (ew_kv_output &output : outputs) {
      int64_t index = in.oneOf({0, 1, 0, 1, 2});
      output = {keyOf(index), *in.tensor(types[index].dtype, types[index].shape)};
    }
    ew_context *context = in.anyContext();
    if (in.flip())
      return in.oneOf({ew_kv_push, ew_kv_push, ew_kv_init})(context, store, in.orNull(items.data()),
                                                            items.size());
    if (in.below(4) == 3)
      return ew_kv_pull(context, store, in.orNull(outputs.data()), outputs.size());
    return in.oneOf({ew_kv_pushpull, ew_kv_broadcast})(context, store, in.orNull(items.data()),
                                                       items.size(), in.orNull(outputs.data()),
                                                       outputs.size());
  }

  ew_status pullRows(int64_t index) {
    const Shape &shape = types[index].shape;
    const DLTensor *ids = in.orNull(in.ids(in.idType(), in.below(9), shape.empty() ? 1 : shape[0]));
    ew_sparse_result *once = nullptr;
    DLManagedTensorVersioned *each = nullptr;
    ew_status status =
        in.flip() ? ew_kv_row_sparse_pull(in.context, store, keyOf(index), ids, in.orNull(&once))
                  : ew_kv_pull_rows(in.context, store, keyOf(index), ids, in.orNull(&each));
    if (!status)
      once ? take(once) : take(each);
    return status;
  }

  ew_status callOnce() {
    int64_t index = in.below(3);
    switch (in.below(10)) {
    case 0:
      return ew_kv_set_optimizer(store, optimizer());
    case 1:
      return ew_kv_set_updater(store, in.flip() ? nullptr : update, in.flip() ? this : nullptr);
    case 2:
      return pullRows(index);
    case 3:
      return optimize(index);
    case 4: {
      std::vector<ew_sparse> values = valuesOf(index);
      ew_sparse_result *sum = nullptr;
      ew_status status =
          ew_kv_sum(in.anyContext(), in.orNull(values.data()), values.size(), in.orNull(&sum));
      if (!status)
        take(sum);
      return status;
    }
    case 5: {
      DLTensor type;
      succeeds(ew_kv_describe(store, keyOf(index), in.orNull(&type)));
      return ew_kv_prepare_state(in.anyContext(), store, keyOf(index));
    }
    default:
      return exchange();
    }
  }

  Arguments &in;
  bool hasNames;
  Type types[3];
  ew_kv *store = nullptr;
};

} // namespace

void callStore(Arguments &in) { Caller(in).run(); }

} // namespace edgewise::fuzz
