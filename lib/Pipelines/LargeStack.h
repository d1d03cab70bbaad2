#ifndef EDGEWISE_LIB_PIPELINES_LARGESTACK_H
#define EDGEWISE_LIB_PIPELINES_LARGESTACK_H

#include "llvm/ADT/STLFunctionalExtras.h"

namespace edgewise {

/// Passes recurse along chains of ops, which can take more stack than a thread usually has. Throws
/// what `body` throws, and `std::bad_alloc` if there is no room to compile.
void runWithLargeStack(llvm::function_ref<void()> body);

template <typename Body>
auto withLargeStack(Body body) {
  decltype(body()) result{};
  runWithLargeStack([&] { result = body(); });
  return result;
}

} // namespace edgewise

#endif
