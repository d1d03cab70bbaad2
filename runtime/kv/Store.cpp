#include "Store.h"

#include <algorithm>

namespace edgewise::runtime {
namespace {

/// The stores whose callbacks this thread is in.
thread_local std::vector<const Store *> callingBack;

/// Holds references for a callback, and afterwards frees those that it has not taken.
class Loans {
public:
  explicit Loans(const Store &store) { callingBack.push_back(&store); }
  Loans(const Loans &) = delete;
  Loans &operator=(const Loans &) = delete;
  ~Loans() {
    callingBack.pop_back();
    for (DLManagedTensorVersioned **member : members)
      OwnedTensor{*member}.reset();
  }

  /// `member` is null, and must outlive this.
  void lend(DLManagedTensorVersioned *&member, const SharedTensor &tensor) {
    if (!tensor)
      return;
    struct Reference : DLManagedTensorVersioned {
      SharedTensor owner;
    };
    members.push_back(&member);
    member = new Reference{*tensor, tensor};
    member->deleter = [](DLManagedTensorVersioned *self) { delete static_cast<Reference *>(self); };
  }

private:
  std::vector<DLManagedTensorVersioned **> members;
};

Key keyOf(ew_key key) { return key.name ? Key(key.name) : Key(key.number); }

ew_key viewOf(const Key &key) {
  const auto *name = std::get_if<std::string>(&key);
  return name ? ew_key{name->c_str(), 0} : ew_key{nullptr, std::get<int64_t>(key)};
}

} // namespace

struct Store::Push {
  ew_key key;
  Slot *slot;
  std::vector<ew_sparse> values;
  std::optional<Sum> sum;

  const DLTensor &stored() const { return slot->value->dl_tensor; }
};

std::string describe(ew_key key) {
  return key.name ? "'" + std::string(key.name) + "'" : std::to_string(key.number);
}

FairMutex &Store::guard() {
  if (std::ranges::count(callingBack, this) > 0)
    fail(EW_INVALID_ARGUMENT, "a store cannot be called from its own updater");
  return mutex;
}

void Store::requireKindOf(ew_key key, const Slots &others) const {
  if (others.empty())
    return;
  if (ew_key other = viewOf(others.begin()->first); !other.name != !key.name)
    fail(EW_WRONG_TYPE, "string and integer keys cannot be mixed, got ", describe(key), " after ",
         describe(other));
}

Store::Slot &Store::find(ew_key key, Slots *added) {
  for (Slots *among : {&slots, added})
    if (among) {
      if (auto found = among->find(keyOf(key)); found != among->end())
        return found->second;
      requireKindOf(key, *among);
    }
  fail(EW_NOT_FOUND, "the key ", describe(key), " has not been initialised");
}

std::vector<Store::Slot *> Store::checkOutputs(Outputs outputs, Slots *added) {
  std::vector<Slot *> sources;
  for (const ew_kv_output &output : outputs) {
    Slot *slot = sources.emplace_back(&find(output.key, added));
    forKey(output.key, [&] {
      checkTensor(output.tensor, {"an output"});
      requireAlike(output.tensor, slot->value->dl_tensor);
      if (!isDense(output.tensor))
        fail(EW_INVALID_ARGUMENT, "an output must be dense and row-major");
      if (DLDevice device = deviceOf(output.tensor); isGpu(device))
        cuda::Device::get(device.device_id); // Fails now if there is no such GPU.
    });
  }
  return sources;
}

void Store::broadcast(Devices &devices, Items items, Outputs outputs) {
  auto lock = guard().write();
  Slots added;
  for (const auto &[key, value] : items) {
    requireKindOf(key, slots);
    requireKindOf(key, added);
    if (slots.contains(keyOf(key)) || added.contains(keyOf(key)))
      fail(EW_INVALID_ARGUMENT, "the key ", describe(key), " cannot be initialised twice");
    added[keyOf(key)].value = forKey(key, [&] {
      DLTensor type = runtime::typeOf(value);
      DLDevice home = kind == EW_KV_LOCAL ? cpuDevice : type.device;
      OwnedTensor copy = Devices::allocateKept(home, type.dtype, shapeOf(type));
      if (value.layout == EW_LAYOUT_DENSE)
        devices.copy(copy->dl_tensor, *value.values);
      else
        Sum(devices, home, {&value, 1}).writeDense(devices, copy->dl_tensor);
      return copy;
    });
  }
  std::vector<Slot *> sources = checkOutputs(outputs, &added);
  for (size_t index = 0; index < outputs.size(); ++index)
    devices.copy(outputs[index].tensor, sources[index]->value->dl_tensor);
  slots.merge(added);
}

/// In the order in which the keys first appear.
std::vector<Store::Push> Store::addUp(Devices &devices, Items items) {
  std::vector<Push> pushes;
  std::map<Slot *, size_t> places;
  for (const auto &[key, value] : items) {
    Slot &slot = find(key);
    forKey(key, [&] { checkValue(value, slot.value->dl_tensor); });
    auto [place, isNew] = places.emplace(&slot, pushes.size());
    if (isNew)
      pushes.push_back({key, &slot, {}, {}});
    pushes[place->second].values.push_back(value);
  }
  const auto *optimizer = std::get_if<Optimizer>(&updater);
  for (Push &push : pushes) {
    DLDevice home = push.stored().device;
    DLDevice summedOn = kind == EW_KV_LOCAL || isGpu(home) ? home : firstGpuOf(push.values);
    push.sum.emplace(forKey(push.key, [&] {
      return optimizer ? optimizer->add(devices, summedOn, push.values, push.stored())
                       : Sum::arrivingAt(devices, summedOn, push.values, home);
    }));
  }
  return pushes;
}

void Store::makeState(Devices &devices, Slot &slot) const {
  const auto *optimizer = std::get_if<Optimizer>(&updater);
  for (StatePart part : stateParts)
    if (optimizer && optimizer->needs(part) && !slot.state[part]) {
      DLTensor type = Optimizer::typeOf(part, slot.value->dl_tensor);
      OwnedTensor zeros = Devices::allocateKept(type.device, type.dtype, shapeOf(type));
      devices.zero(zeros->dl_tensor);
      slot.state[part] = std::move(zeros);
    }
}

void Store::runCallback(Devices &devices, std::span<const Push> pushes) {
  auto [function, user] = std::get<Callback>(updater);
  std::vector<SharedTensor> drafts;
  for (const Push &push : pushes) {
    auto [ids, sum] = push.sum->materialize(devices);
    ew_update update{push.key, nullptr, nullptr, nullptr};
    Loans loans(*this);
    loans.lend(update.row_ids, std::move(ids));
    loans.lend(update.sum, std::move(sum));
    loans.lend(update.stored, drafts.emplace_back(devices.copy(push.sum->device, push.stored())));
    throwIfFailed(function(user, &update));
  }
  for (size_t index = 0; index < pushes.size(); ++index)
    devices.copy(pushes[index].stored(), drafts[index]->dl_tensor);
}

void Store::update(Devices &devices, std::span<const Push> pushes) {
  if (std::holds_alternative<Callback>(updater))
    return runCallback(devices, pushes);
  for (const Push &push : pushes)
    makeState(devices, *push.slot);
  const auto *optimizer = std::get_if<Optimizer>(&updater);
  for (const Push &push : pushes) {
    StateArrays state{};
    for (StatePart part : stateParts)
      state[part] = push.slot->state[part] ? &push.slot->state[part]->dl_tensor : nullptr;
    if (optimizer)
      optimizer->apply(devices, *push.sum, push.stored(), state);
    else
      push.sum->writeDense(devices, push.stored());
  }
}

void Store::pushPull(Devices &devices, Items items, Outputs outputs) {
  auto lock = guard().read();
  std::vector<Slot *> sources = checkOutputs(outputs);
  std::vector<Push> pushes = addUp(devices, items);

  std::map<Slot *, bool> isWritten;
  for (Slot *slot : sources)
    isWritten[slot] = false;
  for (const Push &push : pushes)
    isWritten[push.slot] = true;
  std::vector<std::unique_lock<std::shared_mutex>> writeLocks;
  std::vector<std::shared_lock<std::shared_mutex>> readLocks;
  for (auto [slot, written] : isWritten)
    if (written)
      writeLocks.push_back(slot->mutex.write());
    else
      readLocks.push_back(slot->mutex.read());

  update(devices, pushes);
  for (size_t index = 0; index < outputs.size(); ++index)
    devices.copy(outputs[index].tensor, sources[index]->value->dl_tensor);
}

void Store::read(ew_key key, const std::function<void(const DLTensor &)> &body) {
  auto lock = guard().read();
  Slot &slot = find(key);
  auto slotLock = slot.mutex.read();
  forKey(key, [&] { body(slot.value->dl_tensor); });
}

DLTensor Store::typeOf(ew_key key) {
  auto lock = guard().read();
  DLTensor type = find(key).value->dl_tensor;
  type.data = nullptr;
  return type;
}

void Store::setUpdater(const Updater &next) {
  auto lock = guard().write();
  const auto *before = std::get_if<Optimizer>(&updater), *after = std::get_if<Optimizer>(&next);
  bool keepsRule = before && after && before->rule() == after->rule();
  for (auto &[key, slot] : slots)
    for (StatePart part : stateParts)
      if (!keepsRule || !after->needs(part))
        slot.state[part].reset();
  updater = next;
}

void Store::prepareState(Devices &devices, ew_key key) {
  auto lock = guard().read();
  Slot &slot = find(key);
  forKey(key, [&] { Optimizer::requireFloats(slot.value->dl_tensor); });
  auto slotLock = slot.mutex.write();
  makeState(devices, slot);
}

void Store::visit(ew_kv_visit_fn visitor, void *user) {
  auto lock = guard().write();
  std::vector<ew_kv_entry> entries(slots.size());
  Loans loans(*this);
  for (auto entry = entries.begin(); const auto &[key, slot] : slots) {
    entry->key = viewOf(key);
    loans.lend(entry->value, slot.value);
    loans.lend(entry->steps, slot.state[Steps]);
    loans.lend(entry->mean, slot.state[Mean]);
    loans.lend(entry->squares, slot.state[Squares]);
    ++entry;
  }
  throwIfFailed(visitor(user, entries.data(), entries.size()));
}

} // namespace edgewise::runtime
