/* Runs sampled_sage.mlir, compiled ahead of time, with the runtime alone. Prints each node's
 * logits.
 *
 *   edgewise-compile examples/sampled_sage.mlir -o sage.so
 *   edgewise-sampled-sage ./sage.so SEED SOURCES DESTINATIONS NODES FEATURES PARAMETER...
 *
 * Each name after SEED is a file of bare int32 or float32 values, as NumPy's tofile() writes it.
 * The six parameters are in the order of the function's arguments.
 */
#include "c_support.h"

#include <sys/stat.h>

enum { ARGUMENTS = 10, FIRST_ARRAY = 2, FEATURES = 3, MAX_RANK = 2 };

typedef struct {
  DLTensor tensor;
  int64_t shape[MAX_RANK];
} Array;

static void fail(const char *path, const char *problem) {
  fprintf(stderr, "%s: %s\n", path, problem);
  exit(EXIT_FAILURE);
}

/* The type gives the shape, and the file's size the number of rows. */
static void readArray(const char *path, const ew_type_info *type, Array *array) {
  struct stat status;
  FILE *file = fopen(path, "rb");
  if (!file || stat(path, &status) != 0)
    fail(path, "cannot be read");
  int64_t rowBytes = type->dtype_bits / 8;
  for (int64_t axis = 1; axis < type->rank; ++axis)
    rowBytes *= array->shape[axis] = type->shape[axis];
  array->shape[0] = status.st_size / rowBytes;
  void *data = malloc((size_t)status.st_size + 1);
  if (!data || status.st_size % rowBytes != 0 ||
      fread(data, 1, (size_t)status.st_size, file) != (size_t)status.st_size)
    fail(path, "does not hold whole rows");
  fclose(file);
  array->tensor = view(data, (DLDataTypeCode)type->dtype_code, (int32_t)type->rank, array->shape);
}

int main(int argc, char **argv) {
  char *end = NULL;
  int64_t seed = argc == ARGUMENTS + 3 ? (int64_t)strtoull(argv[2], &end, 10) : 0;
  if (!end || end == argv[2] || *end) {
    fprintf(stderr, "usage: edgewise-sampled-sage sage.so SEED SOURCES DESTINATIONS NODES FEATURES "
                    "PARAMETER...\n");
    return 2;
  }
  ew_module *module = NULL;
  const ew_function_info *function = NULL;
  check(ew_module_load(argv[1], &module));
  check(ew_module_find(module, "classify", &function));

  /* The two ends of the edges are ids like the nodes, and take the first two places. */
  Array arrays[ARGUMENTS];
  ew_argument arguments[ARGUMENTS];
  for (int index = 0; index < ARGUMENTS; ++index) {
    readArray(argv[3 + index], &function->arguments[index < FIRST_ARRAY ? FIRST_ARRAY : index],
              &arrays[index]);
    arguments[index] = (ew_argument){.tensor = &arrays[index].tensor};
  }
  ew_graph *graph = NULL;
  int64_t nodes = arrays[FEATURES].shape[0];
  check(ew_graph_create(&arrays[0].tensor, &arrays[1].tensor, nodes, nodes, &graph));
  DLTensor seedValue = {.data = &seed, .device = {kDLCPU, 0}, .dtype = {kDLInt, 64, 1}};
  arguments[0] = (ew_argument){.graph = graph};
  arguments[1] = (ew_argument){.tensor = &seedValue};

  ew_context *context = NULL;
  DLManagedTensorVersioned *result = NULL;
  check(ew_context_create(&context));
  check(ew_call(context, function, arguments, ARGUMENTS, &result, 1));
  const float *logits = result->dl_tensor.data;
  int64_t classes = result->dl_tensor.shape[1];
  for (int64_t index = 0; index < result->dl_tensor.shape[0] * classes; ++index)
    printf("%.9g%c", logits[index], (index + 1) % classes ? ' ' : '\n');

  result->deleter(result);
  ew_context_release(context);
  ew_graph_release(graph);
  ew_module_release(module);
  for (int index = 0; index < ARGUMENTS; ++index)
    free(arrays[index].tensor.data);
  return 0;
}
