// Arguments for the C API, chosen by a fuzzer's bytes. Most are right, so that a call gets far.
// A wrong one is still honest: every pointer that is not NULL has the memory that it claims.
#ifndef EDGEWISE_TEST_FUZZ_ARGUMENTS_H
#define EDGEWISE_TEST_FUZZ_ARGUMENTS_H

#include "Support.h"
#include "edgewise/sparse.h"

#include <fuzzer/FuzzedDataProvider.h>

#include <functional>
#include <memory>
#include <vector>

namespace edgewise::fuzz {

using Shape = std::vector<int64_t>;

class Arguments {
public:
  Arguments(const uint8_t *data, size_t size);

  bool hasMore() { return bytes.remaining_bytes() > 0; }
  bool flip() { return bytes.ConsumeBool(); }
  bool rarely() { return below(64) == 37; }
  /// 0 if there is no such number.
  int64_t below(int64_t limit);
  template <typename Item>
  Item oneOf(std::initializer_list<Item> items) {
    return items.begin()[below(std::ssize(items))];
  }

  /// Rarely another number, such as one at the end of a type's range.
  int64_t usually(int64_t number);
  template <typename Item>
  Item *orNull(Item *pointer) {
    return rarely() ? nullptr : pointer;
  }
  /// C lets a caller pass any int.
  template <typename Enum>
  Enum enumerator(int count) {
    return Enum(usually(below(count)));
  }

  /// Memory of just that size, which lasts as long as this object.
  template <typename Item>
  Item *keep(std::vector<Item> items) {
    items.shrink_to_fit();
    return own(std::make_shared<std::vector<Item>>(std::move(items)))->data();
  }
  template <typename Object>
  Object *own(Object *object, void (*release)(Object *)) {
    return own(std::shared_ptr<Object>(object, release));
  }

  DLDataType dtype();
  DLDataType idType() { return {kDLInt, uint8_t(flip() ? 32 : 64), 1}; }
  Shape shape(int64_t rank);
  /// With any strides, and rarely another type, shape or device. `element` gives them in order.
  DLTensor *tensor(DLDataType dtype, Shape shape, const std::function<int64_t()> &element = {});
  DLTensor *vector(DLDataType dtype, const std::vector<int64_t> &elements);
  DLTensor *ids(DLDataType dtype, int64_t count, int64_t limit);
  ew_sparse sparse(ew_layout layout, DLDataType dtype, const Shape &shape);
  /// NULL if it was refused.
  const ew_graph *graph(DLDataType idType);

  /// NULL, or one that lasts as long as this object.
  ew_context *anyContext() { return flip() ? nullptr : context; }
  ew_context *context = nullptr;

private:
  template <typename Object>
  Object *own(const std::shared_ptr<Object> &object) {
    owned.objects.push_back(object);
    return object.get();
  }
  void damage(DLDataType &dtype, Shape &shape);

  FuzzedDataProvider bytes;
  /// A later object may depend on an earlier one.
  struct Stack {
    ~Stack() {
      while (!objects.empty())
        objects.pop_back();
    }
    std::vector<std::shared_ptr<void>> objects;
  } owned;
};

void callSampling(Arguments &in);
void callSparse(Arguments &in);
void callStore(Arguments &in);
void callModule(Arguments &in);

/// Its ids are in range, and both compressed formats hold its edges. Frees it.
void checkGraph(ew_graph *graph);
/// It is well formed. Frees it, and gives the bytes of its values.
std::string take(ew_sparse_result *result);

} // namespace edgewise::fuzz

#endif
