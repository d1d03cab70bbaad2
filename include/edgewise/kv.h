/* The key-value store, and optimisers that touch only the rows of their gradient.
 *
 * The rules of runtime.h apply. Any thread may call, with its own context or NULL. A call acts as
 * one step, has finished on return, and changes nothing if it fails. Its tensors may be on several
 * GPUs. Then the context's stream is that of its device, and the others use their default stream.
 */
#ifndef EDGEWISE_KV_H
#define EDGEWISE_KV_H

#include "edgewise/sparse.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct ew_kv ew_kv;

typedef enum ew_kv_kind EW_ANY_INT {
  /** Keeps and sums all values in host memory. */
  EW_KV_LOCAL,
  /** Keeps a key on the device of its first value, and sums there. For a key on the CPU, it sums on
   *  the first GPU among the pushed values. */
  EW_KV_DEVICE
} ew_kv_kind;

/** A string or, if `name` is NULL, an integer. All keys of a store are of one kind. */
typedef struct ew_key {
  const char *name;
  int64_t number;
} ew_key;

/** The value is dense or row-sparse, with any strides. */
typedef struct ew_kv_item {
  ew_key key;
  ew_sparse value;
} ew_kv_item;

/** The tensor is dense and row-major, on any device. */
typedef struct ew_kv_output {
  ew_key key;
  DLTensor tensor;
} ew_kv_output;

EW_API ew_status ew_kv_create(ew_kv_kind kind, ew_kv **out);
EW_API void ew_kv_release(ew_kv *store);

/** Adds keys, with dense copies of their values. */
EW_API ew_status ew_kv_init(ew_context *context, ew_kv *store, const ew_kv_item *items,
                            size_t num_items);
/** Sums each key's values as ew_kv_sum() does. The sum goes to the updater or the optimiser, or
 *  else replaces the value. Here and below, an unknown key gives EW_NOT_FOUND. */
EW_API ew_status ew_kv_push(ew_context *context, ew_kv *store, const ew_kv_item *items,
                            size_t num_items);
EW_API ew_status ew_kv_pull(ew_context *context, ew_kv *store, const ew_kv_output *outputs,
                            size_t num_outputs);
/** A push and a pull, or an init and a pull, with no other call between them. The outputs may be
 *  the values' own memory. */
EW_API ew_status ew_kv_pushpull(ew_context *context, ew_kv *store, const ew_kv_item *items,
                                size_t num_items, const ew_kv_output *outputs, size_t num_outputs);
EW_API ew_status ew_kv_broadcast(ew_context *context, ew_kv *store, const ew_kv_item *items,
                                 size_t num_items, const ew_kv_output *outputs, size_t num_outputs);

/** The ids are an int32 or int64 vector, in any order and with repeats. The result is on their
 *  device, and comes from the context's allocator. The first gives each row once, by ascending id,
 *  and the second a row for each id. */
EW_API ew_status ew_kv_row_sparse_pull(ew_context *context, ew_kv *store, ew_key key,
                                       const DLTensor *row_ids, ew_sparse_result **out);
EW_API ew_status ew_kv_pull_rows(ew_context *context, ew_kv *store, ew_key key,
                                 const DLTensor *row_ids, DLManagedTensorVersioned **out);

/** The shape, dtype and device of a key's value, without data. Valid as long as the store. */
EW_API ew_status ew_kv_describe(ew_kv *store, ew_key key, DLTensor *out);

/** Adds one or more values of one shape and dtype, in their order: booleans by `or`, integers
 *  modulo their width, and halves in float. The sum is row-sparse and coalesced if all of them are
 *  row-sparse, and otherwise dense. It is on the first GPU among them, or else on the CPU. */
EW_API ew_status ew_kv_sum(ew_context *context, const ew_sparse *values, size_t num_values,
                           ew_sparse_result **out);

/** Dense tensors on the key's device. To keep one after the callback, set its member to NULL, and
 *  free it through its `deleter`. */
typedef struct ew_update {
  ew_key key;
  /** The ascending ids of the sum's rows, or NULL if the sum is dense. */
  DLManagedTensorVersioned *row_ids;
  DLManagedTensorVersioned *sum;
  /** A copy of the value to change. It is stored once all the push's updates have succeeded. */
  DLManagedTensorVersioned *stored;
} ew_update;

/** Runs once for each key of a push, on the pushing thread, and must finish its work on a GPU.
 *  Several threads may run it at once, for different keys. It cannot call the store. */
typedef ew_status (*ew_updater_fn)(void *user, ew_update *update);

/** Replaces the updater or the optimiser, and drops the optimiser's state. NULL sets neither. */
EW_API ew_status ew_kv_set_updater(ew_kv *store, ew_updater_fn updater, void *user);

/** For an element `w` with the gradient `g`, in a row that is updated for the `t`-th time. */
typedef enum ew_rule EW_ANY_INT {
  /** mean = beta1 mean + g;  w -= rate mean. With a beta1 of 0 there is no state. */
  EW_RULE_SGD,
  /** squares += g^2;  w -= rate g / sqrt(squares + epsilon) */
  EW_RULE_ADAGRAD,
  /** mean = beta1 mean + (1 - beta1) g;  squares = beta2 squares + (1 - beta2) g^2;
   *  w -= rate (mean / (1 - beta1^t)) / (sqrt(squares / (1 - beta2^t)) + epsilon) */
  EW_RULE_ADAM
} ew_rule;

/** Zero-initialise it, then set `size`. Later releases only append members. */
typedef struct ew_optimizer {
  size_t size; /**< sizeof(ew_optimizer) */
  ew_rule rule;
  /** Divides each row's sum by the number of rows that went into it. */
  int32_t averages;
  double rate, beta1, beta2, epsilon;
  /** g = gradient_scale sum + weight_decay w. A scale of 0 stands for 1. */
  double gradient_scale, weight_decay;
} ew_optimizer;

/** Replaces the updater or the optimiser. The state stays if the rule does. */
EW_API ew_status ew_kv_set_optimizer(ew_kv *store, const ew_optimizer *optimizer);

/** Dense arrays on the value's device, which start as zeros. Those that the rule lacks may be NULL.
 *  `steps` is an int32 for each row. The others have the value's shape, in float32 or, for a
 *  float64 value, in float64. */
typedef struct ew_optimizer_state {
  const DLTensor *steps, *mean, *squares;
} ew_optimizer_state;

/** Updates the caller's dense value and state with the sum of the gradients, without a store. */
EW_API ew_status ew_optimizer_apply(ew_context *context, const ew_optimizer *optimizer,
                                    const ew_sparse *gradients, size_t num_gradients,
                                    const DLTensor *value, const ew_optimizer_state *state);

/** Makes a key's state now, where a push would make it on first use. */
EW_API ew_status ew_kv_prepare_state(ew_context *context, ew_kv *store, ew_key key);

/** The store's own arrays, NULL where there is no such state. Keep one as in `ew_update`. */
typedef struct ew_kv_entry {
  ew_key key;
  DLManagedTensorVersioned *value, *steps, *mean, *squares;
} ew_kv_entry;

typedef ew_status (*ew_kv_visit_fn)(void *user, ew_kv_entry *entries, size_t num_entries);

/** For checkpoints: holds off all other calls while `visit` reads or writes the entries, which
 *  ascend by key. What it has written stays if it fails. It cannot call the store. */
EW_API ew_status ew_kv_visit(ew_kv *store, ew_kv_visit_fn visit, void *user);

#ifdef __cplusplus
}
#endif
#endif
