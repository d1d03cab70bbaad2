/* Runs edge_list.mlir, compiled ahead of time, with the runtime alone. Prints a line for each
 * result.
 *
 *   edgewise-compile examples/edge_list.mlir -o edge_list.so
 *   edgewise-edge-list ./edge_list.so
 */
#include "c_support.h"

enum { NODES = 5, EDGES = 9, WIDTH = 4, ARGUMENTS = 4, RESULTS = 4 };

static void print(const DLTensor *tensor) {
  int64_t count = tensor->shape[0] * (tensor->ndim == 2 ? tensor->shape[1] : 1);
  for (int64_t index = 0; index < count; ++index)
    printf("%.9g ", tensor->dtype.code == kDLInt ? (double)((const int32_t *)tensor->data)[index]
                                                 : ((const float *)tensor->data)[index]);
  printf("\n");
}

int main(int argc, char **argv) {
  if (argc != 2) {
    fprintf(stderr, "usage: edgewise-edge-list edge_list.so\n");
    return 2;
  }
  int32_t sources[EDGES] = {4, 1, 0, 4, 2, 1, 0, 1, 2};
  int32_t destinations[EDGES] = {2, 0, 1, 2, 0, 3, 2, 0, 2};
  float weights[EDGES] = {1, 2, -1, 0.5F, 3, 4, 2, 1.5F, -2};
  float features[NODES * WIDTH];
  for (int index = 0; index < NODES * WIDTH; ++index)
    features[index] = (float)(index * 3 % 11 - 4) / 4;

  int64_t edges[] = {EDGES}, rows[] = {NODES, WIDTH};
  DLTensor tensors[ARGUMENTS] = {
      view(sources, kDLInt, 1, edges), view(destinations, kDLInt, 1, edges),
      view(weights, kDLFloat, 1, edges), view(features, kDLFloat, 2, rows)};
  ew_argument arguments[ARGUMENTS];
  for (int index = 0; index < ARGUMENTS; ++index)
    arguments[index] = (ew_argument){.tensor = &tensors[index]};

  ew_module *module = NULL;
  const ew_function_info *function = NULL;
  ew_context *context = NULL;
  DLManagedTensorVersioned *results[RESULTS];
  check(ew_module_load(argv[1], &module));
  check(ew_module_find(module, "aggregate", &function));
  check(ew_context_create(&context));
  check(ew_call(context, function, arguments, ARGUMENTS, results, RESULTS));

  for (int index = 0; index < RESULTS; ++index) {
    print(&results[index]->dl_tensor);
    results[index]->deleter(results[index]);
  }
  ew_context_release(context);
  ew_module_release(module);
  return 0;
}
