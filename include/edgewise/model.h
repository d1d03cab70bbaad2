/* Models: a compiled function together with its weights. It is part of the runtime. */
#ifndef EDGEWISE_MODEL_H
#define EDGEWISE_MODEL_H

#include "edgewise/runtime.h"

#ifdef __cplusplus
extern "C" {
#endif

/** Any number of threads may call one model, each with its own context. */
typedef struct ew_model ew_model;

/** Takes a function of a module: with a NULL `function`, its only one. On success the model owns
 *  the module. `weights` is the path of a safetensors file, or NULL if the function has none. */
EW_API ew_status ew_model_create(ew_module *module, const char *function, const char *weights,
                                 ew_model **out);
/** The same, for a shared library with one function. That runs its code: trust the file. */
EW_API ew_status ew_model_load(const char *library, const char *weights, ew_model **out);
/** The same, for code that is linked into the program. */
EW_API ew_status ew_model_wrap(const ew_module_info *info, const char *function,
                               const char *weights, ew_model **out);
/** Reads another file, which has the same names, dtypes and shapes. Calls that have begun finish
 *  with the old weights, and after a failure those stay. */
EW_API ew_status ew_model_set_weights(ew_model *model, const char *weights);

/** The inputs and results, without the weights; valid as long as the model. It is not callable. */
EW_API const ew_function_info *ew_model_describe(const ew_model *model);
/** Their names; valid as long as the model. NULL for a module that has none. */
EW_API const ew_function_labels *ew_model_labels(const ew_model *model);

/** As ew_call() and ew_call_into(). The context keeps all memory that a call has used, so that a
 *  call on an input no larger than before allocates none. */
EW_API ew_status ew_model_call(ew_context *context, const ew_model *model,
                               const ew_argument *inputs, size_t num_inputs,
                               DLManagedTensorVersioned **results, size_t num_results);
EW_API ew_status ew_model_call_into(ew_context *context, const ew_model *model,
                                    const ew_argument *inputs, size_t num_inputs,
                                    const DLTensor *results, size_t num_results);
EW_API void ew_model_release(ew_model *model);

/** A dense row-major tensor on the CPU. It points to `data` and `shape`, and copies neither. */
static inline DLTensor ew_tensor_view(const void *data, DLDataTypeCode code, uint8_t bits,
                                      int32_t rank, const int64_t *shape) {
  /* NOLINTBEGIN(modernize-use-nullptr): this is C too. */
  DLTensor tensor = {(void *)data,     {kDLCPU, 0}, rank, {(uint8_t)code, bits, 1},
                     (int64_t *)shape, NULL,        0};
  /* NOLINTEND(modernize-use-nullptr) */
  return tensor;
}

#ifdef __cplusplus
}
#endif
#endif
