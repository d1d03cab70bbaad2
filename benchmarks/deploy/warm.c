/* Times calls of the exported model "net".
 *
 *   warm WEIGHTS GRAPH THREADS CALLS
 *
 * It prints two medians in seconds, on a graph that is made for each call and on a kept one, and
 * then the result. */
#include "net.h"

#include "../../examples/c_support.h"
#include "../../examples/deploy/graph_file.h"

#include <time.h>

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static int compare(const void *left, const void *right) {
  return (*(const double *)left > *(const double *)right) -
         (*(const double *)left < *(const double *)right);
}

int main(int argc, char **argv) {
  if (argc != 5)
    return EXIT_FAILURE;
  GraphFile file = readGraphFile(argv[2]);
  DLTensor sources = view(file.sources, kDLInt, 1, &file.edges);
  DLTensor destinations = view(file.destinations, kDLInt, 1, &file.edges);
  DLTensor x = view(file.features, kDLFloat, 2, file.shape);
  ew_model *model = NULL;
  ew_context *context = NULL;
  ew_graph *graph = NULL;
  DLManagedTensorVersioned *result = NULL;
  check(net_load(argv[1], &model));
  check(ew_context_create(&context));
  check(ew_context_set_threads(context, (int32_t)strtol(argv[3], NULL, 10)));

  long calls = strtol(argv[4], NULL, 10);
  double *times = calloc(calls, sizeof(double));
  for (int keepsGraph = 0; keepsGraph < 2; ++keepsGraph) {
    for (long call = 0; call < calls; ++call) {
      double start = now();
      if (result)
        result->deleter(result);
      if (!keepsGraph) {
        ew_graph_release(graph);
        check(ew_graph_create(&sources, &destinations, file.shape[0], file.shape[0], &graph));
      }
      check(net_run(context, model, &x, graph, &result));
      times[call] = now() - start;
    }
    qsort(times, calls, sizeof(double), compare);
    printf("%g ", times[calls / 2]);
  }
  for (int64_t place = 0; result && place < file.shape[0] * result->dl_tensor.shape[1]; ++place)
    printf("%.9g ", ((const float *)result->dl_tensor.data)[place]);
  free(times);
  releaseGraphFile(file);
  return EXIT_SUCCESS;
}
