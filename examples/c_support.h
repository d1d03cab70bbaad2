/* What the examples in C share. */
#ifndef EDGEWISE_EXAMPLES_C_SUPPORT_H
#define EDGEWISE_EXAMPLES_C_SUPPORT_H

#include "edgewise/runtime.h"

#include <stdio.h>
#include <stdlib.h>

static inline void check(ew_status status) {
  if (!status)
    return;
  fprintf(stderr, "%s\n", ew_status_message(status));
  ew_status_release(status);
  exit(EXIT_FAILURE);
}

/* Of a dense array of 32-bit elements on the CPU. */
static inline DLTensor view(void *data, DLDataTypeCode code, int32_t rank, int64_t *shape) {
  return (DLTensor){
      .data = data, .device = {kDLCPU, 0}, .ndim = rank, .dtype = {code, 32, 1}, .shape = shape};
}

#endif
