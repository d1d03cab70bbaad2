/* Runs the exported model "net" on each file of inputs, and appends its result to that file.
 *
 *   driver WEIGHTS INPUTS...
 *
 * An input is three int64s (rows, sources, destinations) and its elements; a graph's are the
 * sources and then the destinations. For each call, it prints how often memory was allocated. */
#include "net.h"

#include <stdio.h>
#include <stdlib.h>

enum { kMostInputs = 8, kMostAxes = 4 };

static long allocations;

/* NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming) */
void *__libc_malloc(size_t);
void *__libc_calloc(size_t, size_t);
void *__libc_realloc(void *, size_t);
void *__libc_memalign(size_t, size_t);
#define COUNTED(call) (__atomic_fetch_add(&allocations, 1, __ATOMIC_RELAXED), call)
void *malloc(size_t size) { return COUNTED(__libc_malloc(size)); }
void *calloc(size_t count, size_t size) { return COUNTED(__libc_calloc(count, size)); }
void *realloc(void *old, size_t size) { return COUNTED(__libc_realloc(old, size)); }
void *aligned_alloc(size_t alignment, size_t size) {
  return COUNTED(__libc_memalign(alignment, size));
}
int posix_memalign(void **out, size_t alignment, size_t size) {
  *out = aligned_alloc(alignment, size);
  return *out == NULL;
}
/* NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming) */

static void check(ew_status status) {
  if (status) {
    fprintf(stderr, "%s\n", ew_status_message(status));
    exit(1);
  }
}

static void *readBytes(FILE *file, size_t bytes) {
  void *data = malloc(bytes + 1);
  if (fread(data, 1, bytes, file) != bytes)
    exit(2);
  return data;
}

static int64_t countElements(const DLTensor *tensor) {
  int64_t count = 1;
  for (int axis = 0; axis < tensor->ndim; ++axis)
    count *= tensor->shape[axis];
  return count;
}

#ifdef WITHOUT_BLAS
static ew_status multiply(void *user, const DLTensor *a, const DLTensor *b, DLTensor *c) {
  const float *left = a->data, *right = b->data;
  for (int64_t place = 0; place < countElements(c); ++place) {
    int64_t row = place / c->shape[1], column = place % c->shape[1];
    float sum = 0;
    for (int64_t k = 0; k < a->shape[1]; ++k)
      sum += left[row * a->shape[1] + k] * right[k * b->strides[0] + column * b->strides[1]];
    ((float *)c->data)[place] = sum;
  }
  return NULL;
}
#endif

static void runFile(ew_context *context, const ew_model *model, const char *path) {
  const ew_function_info *signature = ew_model_describe(model);
  ew_argument inputs[kMostInputs] = {{NULL, NULL}};
  ew_graph *graphs[kMostInputs] = {NULL};
  DLTensor tensors[kMostInputs];
  int64_t shapes[kMostInputs][kMostAxes];
  FILE *file = fopen(path, "r+b");
  if (!file)
    exit(2);
  for (int64_t index = 0; index < signature->num_arguments; ++index) {
    ew_type_info type = signature->arguments[index];
    int64_t *counts = readBytes(file, 3 * sizeof(int64_t)), *shape = shapes[index];
    if (type.kind == EW_KIND_GRAPH) {
      DLTensor sources = ew_tensor_view(readBytes(file, 4 * counts[0]), kDLInt, 32, 1, counts);
      DLTensor destinations = ew_tensor_view(readBytes(file, 4 * counts[0]), kDLInt, 32, 1, counts);
      check(ew_graph_create(&sources, &destinations, counts[1], counts[2], &graphs[index]));
      inputs[index].graph = graphs[index];
      continue;
    }
    for (int axis = 0; axis < type.rank; ++axis)
      shape[axis] = axis == 0 ? counts[0] : type.shape[axis];
    DLTensor *tensor = &tensors[index];
    *tensor = ew_tensor_view(NULL, (DLDataTypeCode)type.dtype_code, (uint8_t)type.dtype_bits,
                             (int32_t)type.rank, shape);
    tensor->data = readBytes(file, countElements(tensor) * type.dtype_bits / 8);
    inputs[index].tensor = tensor;
  }
  DLManagedTensorVersioned *result = NULL;
  long before = allocations;
  check(ew_model_call(context, model, inputs, signature->num_arguments, &result, 1));
  printf("%ld\n", allocations - before);
  fseek(file, 0, SEEK_END);
  fwrite(result->dl_tensor.data, sizeof(float), countElements(&result->dl_tensor), file);
  fclose(file);
  result->deleter(result);
  for (int index = 0; index < kMostInputs; ++index)
    ew_graph_release(graphs[index]);
}

int main(int argc, char **argv) {
  ew_model *model = NULL;
  ew_context *context = NULL;
  check(net_load(argv[1], &model));
  check(ew_context_create(&context));
#ifdef WITHOUT_BLAS
  ew_context_set_matmul(context, multiply, NULL);
#endif
  for (int index = 2; index < argc; ++index)
    runFile(context, model, argv[index]);
  ew_context_release(context);
  ew_model_release(model);
  return 0;
}
