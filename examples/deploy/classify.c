/* Prints the class of each node, by the GAT that train.py exported.
 *
 *   classify gat.safetensors graph.bin */
#include "gat.h"

#include "../c_support.h"
#include "graph_file.h"

static void printClasses(const DLTensor *scores) {
  const float *row = scores->data;
  for (int64_t node = 0; node < scores->shape[0]; ++node, row += scores->shape[1]) {
    int best = 0;
    for (int other = 1; other < scores->shape[1]; ++other)
      best = row[other] > row[best] ? other : best;
    printf("%d\n", best);
  }
}

int main(int argc, char **argv) {
  if (argc != 3) {
    fprintf(stderr, "usage: classify gat.safetensors graph.bin\n");
    return EXIT_FAILURE;
  }
  GraphFile file = readGraphFile(argv[2]);
  int64_t nodes = file.shape[0];
  DLTensor sources = view(file.sources, kDLInt, 1, &file.edges);
  DLTensor destinations = view(file.destinations, kDLInt, 1, &file.edges);
  DLTensor x = view(file.features, kDLFloat, 2, file.shape);

  ew_model *model = NULL;
  ew_context *context = NULL;
  ew_graph *graph = NULL;
  DLManagedTensorVersioned *scores = NULL;
  check(gat_load(argv[1], &model));
  check(ew_context_create(&context));
  check(ew_graph_create(&sources, &destinations, nodes, nodes, &graph));
  check(gat_run(context, model, &x, graph, &scores));
  printClasses(&scores->dl_tensor);

  scores->deleter(scores);
  ew_graph_release(graph);
  ew_context_release(context);
  ew_model_release(model);
  releaseGraphFile(file);
  return EXIT_SUCCESS;
}
