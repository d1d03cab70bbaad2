/* A module written by hand. Its one function multiplies a vector by FACTOR. */
#include "edgewise/runtime.h"

#ifndef VERSION
#define VERSION EW_MODULE_VERSION
#endif

static void scaleRows(const ew_buffer *buffers, const ew_block *block) {
  const float *input = buffers[0].data;
  float *output = buffers[1].data;
  for (int64_t row = block->row_begin; row < block->row_end; ++row)
    output[row] = FACTOR * input[row];
}

static void scale(ew_host *host, const ew_buffer *arguments) {
  static const ew_kernel kernel = {
      .run = scaleRows, .traversal = EW_TRAVERSE_ROWS, .block_rows = 16};
  int64_t rows = arguments[0].rows;
  ew_buffer buffers[] = {arguments[0], {host->result(host, 0, rows), rows}};
  host->launch(host, &kernel, buffers, NULL, rows);
}

static const int64_t shape[] = {EW_DYNAMIC};
static const ew_type_info vector = {EW_KIND_TENSOR, kDLFloat, 32, 1, shape};
static const ew_function_info function = {"scale", scale, 1, &vector, 1, &vector, NULL};

EW_API const ew_module_info ew_compiled_module = {
    VERSION, sizeof(ew_host), "", 1, &function, NULL, NULL, NULL};
