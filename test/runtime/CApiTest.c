/* Uses the public headers from plain C99, with a module that is linked in. */
#include "Expect.h"
#include "edgewise/jit.h"
#include "edgewise/kv.h"
#include "edgewise/runtime.h"
#include "edgewise/sampling.h"
#include "edgewise/sparse.h"

#include <string.h>

extern const ew_module_info ew_compiled_module;

static int isRefused(ew_status status) {
  int namesIt = ew_status_code(status) == EW_INVALID_ARGUMENT &&
                strstr(ew_status_message(status), "300") != NULL;
  ew_status_release(status);
  return namesIt;
}

/* Under the sanitizers, this also shows that C++ may read such a value. */
static void passUnknownEnumerators(const ew_graph *graph, const DLTensor *ids, ew_sparse tensor) {
  int unknown = 300;
  DLTensor view;
  ew_tag_order *order = NULL;
  ew_kv *store = NULL;
  ew_optimizer optimizer = {.size = sizeof(ew_optimizer), .rule = (ew_rule)unknown};
  tensor.layout = (ew_layout)unknown;
  EXPECT(isRefused(ew_sparse_check(NULL, &tensor, NULL)));
  EXPECT(isRefused(ew_graph_compress(graph, (ew_format)unknown, NULL, NULL, NULL)));
  EXPECT(isRefused(ew_graph_ids(graph, (ew_ids)unknown, &view)));
  EXPECT(isRefused(ew_sort_by_tag(NULL, graph, (ew_direction)unknown, ids, 5, &order)));
  EXPECT(isRefused(ew_kv_create((ew_kv_kind)unknown, &store)));
  EXPECT(!ew_kv_create(EW_KV_LOCAL, &store) && isRefused(ew_kv_set_optimizer(store, &optimizer)));
  ew_kv_release(store);
}

int main(void) {
  ew_module *module = NULL;
  ew_context *context = NULL;
  const ew_function_info *function = NULL;
  EXPECT(!ew_module_wrap(&ew_compiled_module, NULL, NULL, &module));
  EXPECT(!ew_module_find(module, "scale", &function));
  EXPECT(!ew_context_create(&context));

  float values[] = {1, 2, 3};
  int64_t length = 3;
  DLTensor input = {values, {kDLCPU, 0}, 1, {kDLFloat, 32, 1}, &length, NULL, 0};
  ew_argument argument = {&input, NULL};
  DLManagedTensorVersioned *result = NULL;
  EXPECT(!ew_call(context, function, &argument, 1, &result, 1));
  const float *scaled = result->dl_tensor.data;
  EXPECT(result->dl_tensor.shape[0] == 3 && scaled[0] == 2 && scaled[1] == 4 && scaled[2] == 6);
  result->deleter(result);

  ew_graph *graph = NULL;
  ew_status status = ew_graph_create(&input, &input, 4, 4, &graph);
  EXPECT(ew_status_code(status) == EW_WRONG_TYPE && !graph);
  EXPECT(strstr(ew_status_message(status), "got float32") != NULL);
  ew_status_release(status);

  int32_t places[] = {4, 1, 4};
  int64_t extent = 5;
  DLTensor indices = {places, {kDLCPU, 0}, 1, {kDLInt, 32, 1}, &length, NULL, 0};
  ew_sparse vector = {EW_LAYOUT_COO, 1, &extent, NULL, &indices, 1, &input};
  ew_sparse_result *merged = NULL;
  EXPECT(!ew_sparse_coalesce(context, &vector, &merged));
  const float *sums = merged->tensor.values->data;
  EXPECT(merged->tensor.values->shape[0] == 2 && sums[0] == 2 && sums[1] == 4);
  ew_sparse_release(merged);

  int64_t one = 1;
  DLTensor seeds = {places, {kDLCPU, 0}, 1, {kDLInt, 32, 1}, &one, NULL, 0};
  ew_sampling sampling = {.size = sizeof(ew_sampling), .fanout = -1};
  ew_graph *block = NULL;
  EXPECT(!ew_graph_create(&indices, &indices, 5, 5, &graph));
  EXPECT(!ew_sample_block(NULL, graph, &seeds, &sampling, &block));
  EXPECT(ew_graph_num_sources(block) == 1 && ew_graph_num_edges(block) == 2);
  ew_graph_release(block);
  passUnknownEnumerators(graph, &indices, vector);
  ew_graph_release(graph);

  ew_kv *store = NULL;
  ew_kv_item item = {{"w", 0}, {EW_LAYOUT_DENSE, 1, &length, NULL, NULL, 0, &input}};
  ew_kv_item twice[] = {item, item};
  ew_kv_output output = {{"w", 0}, input};
  ew_optimizer sgd = {.size = sizeof(ew_optimizer), .rule = EW_RULE_SGD, .rate = 2};
  EXPECT(!ew_kv_create(EW_KV_LOCAL, &store) && !ew_kv_set_optimizer(store, &sgd));
  EXPECT(!ew_kv_init(NULL, store, &item, 1) && !ew_kv_push(NULL, store, twice, 2));
  EXPECT(!ew_kv_pull(NULL, store, &output, 1) && values[0] == -3 && values[2] == -9);
  ew_kv_release(store);

  ew_context_release(context);
  ew_module_release(module);
  return EXIT_SUCCESS;
}
