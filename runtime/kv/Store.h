// The key-value store. A call checks and allocates first, and only then changes anything.
#ifndef EDGEWISE_RUNTIME_KV_STORE_H
#define EDGEWISE_RUNTIME_KV_STORE_H

#include "../Status.h"
#include "FairMutex.h"
#include "Optimizer.h"

#include <map>
#include <optional>
#include <variant>

namespace edgewise::runtime {

/// Callbacks may keep the arrays that they are shown.
using SharedTensor = std::shared_ptr<DLManagedTensorVersioned>;

using Key = std::variant<int64_t, std::string>;
std::string describe(ew_key key);

/// Runs `body`, and names the key in a failure.
template <typename Body>
auto forKey(ew_key key, Body body) {
  try {
    return body();
  } catch (const Failure &failure) {
    fail(failure.code, "key ", describe(key), ": ", failure.what());
  }
}

class Store {
public:
  using Items = std::span<const ew_kv_item>;
  using Outputs = std::span<const ew_kv_output>;

  explicit Store(ew_kv_kind kind) : kind(kind) {}

  void broadcast(Devices &devices, Items items, Outputs outputs);
  void pushPull(Devices &devices, Items items, Outputs outputs);
  /// Calls `body` with a value that nobody changes meanwhile.
  void read(ew_key key, const std::function<void(const DLTensor &)> &body);
  DLTensor typeOf(ew_key key);

  struct Callback {
    ew_updater_fn function;
    void *user;
  };
  using Updater = std::variant<std::monostate, Callback, Optimizer>;
  void setUpdater(const Updater &next);

  void prepareState(Devices &devices, ew_key key);
  void visit(ew_kv_visit_fn visitor, void *user);

private:
  struct Slot {
    /// Its shape, dtype, device and address never change.
    SharedTensor value;
    std::array<SharedTensor, stateParts.size()> state;
    /// Guards the elements and the state.
    FairMutex mutex;
  };
  using Slots = std::map<Key, Slot>;
  struct Push;

  /// Fails inside one of this store's callbacks, which would wait for itself.
  FairMutex &guard();
  Slot &find(ew_key key, Slots *added = nullptr);
  void requireKindOf(ew_key key, const Slots &others) const;
  std::vector<Slot *> checkOutputs(Outputs outputs, Slots *added = nullptr);
  std::vector<Push> addUp(Devices &devices, Items items);
  void makeState(Devices &devices, Slot &slot) const;
  void runCallback(Devices &devices, std::span<const Push> pushes);
  void update(Devices &devices, std::span<const Push> pushes);

  const ew_kv_kind kind;
  /// Guards the set of keys and the updater. It is taken first, and then slots by address.
  FairMutex mutex;
  Slots slots;
  Updater updater;
};

} // namespace edgewise::runtime

struct ew_kv : edgewise::runtime::Store {
  using Store::Store;
};

#endif
