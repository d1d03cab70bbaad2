#ifndef EDGEWISE_RUNTIME_MATMUL_H
#define EDGEWISE_RUNTIME_MATMUL_H

#include "edgewise/runtime.h"

namespace edgewise::runtime {

/// The operands of `ew_host::matmul`.
struct Product {
  int64_t bits, m, n, k;
  const void *a, *b;
  bool transposeB;
  void *c;
};

/// Uses the context's callback, or else OpenBLAS.
void multiply(const ew_context &context, const Product &product);

} // namespace edgewise::runtime

#endif
