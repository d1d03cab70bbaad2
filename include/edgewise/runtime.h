/* The runtime's C API: graphs, compiled modules and calls. It needs no LLVM.
 *
 * No function ends the process or throws. One that fails returns a status and leaves its output
 * parameters as they were. Every `*_release` accepts NULL. */
#ifndef EDGEWISE_RUNTIME_H
#define EDGEWISE_RUNTIME_H

#include "edgewise/module_abi.h"

#include <stddef.h>

#define EW_API __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

/** NULL is success. Free any other with ew_status_release(). */
typedef struct ew_status_impl *ew_status;

typedef enum ew_code {
  EW_OK,
  EW_INVALID_ARGUMENT, /**< A wrong count, shape or device, or an id out of range. */
  EW_WRONG_TYPE,       /**< A wrong dtype, or a graph where a tensor belongs. */
  EW_NOT_FOUND,        /**< A file, a function or a library. */
  EW_BAD_MODULE,       /**< Not a module, a damaged one, or one for another version or CPU. */
  EW_COMPILE_ERROR,
  EW_OUT_OF_MEMORY,
  EW_INTERNAL
} ew_code;

/** Makes a status, for callbacks to return. Copies `message`. */
EW_API ew_status ew_status_create(ew_code code, const char *message);
EW_API ew_code ew_status_code(ew_status status);
/** Valid until the status is released; "" for success. */
EW_API const char *ew_status_message(ew_status status);
EW_API void ew_status_release(ew_status status);

/** Checks and copies an edge list: two vectors of one dtype, int32 or int64, with any stride. A
 *  graph never changes, and any number of threads may use it at once. */
EW_API ew_status ew_graph_create(const DLTensor *sources, const DLTensor *destinations,
                                 int64_t num_sources, int64_t num_destinations, ew_graph **out);
EW_API int64_t ew_graph_num_sources(const ew_graph *graph);
EW_API int64_t ew_graph_num_destinations(const ew_graph *graph);
EW_API int64_t ew_graph_num_edges(const ew_graph *graph);

typedef enum ew_format { EW_FORMAT_CSR, EW_FORMAT_CSC } ew_format;
/** Builds a compressed format now, where a call would build it on first use. Rows are sources in
 *  CSR and destinations in CSC; a row's edges ascend by id. Each non-NULL output gets a read-only
 *  view that lasts as long as the graph. */
EW_API ew_status ew_graph_compress(const ew_graph *graph, ew_format format, DLTensor *offsets,
                                   DLTensor *neighbors, DLTensor *edge_ids);
EW_API void ew_graph_release(ew_graph *graph);

/** Compiled functions. Any number of threads may call one module, each with its own context. */
typedef struct ew_module ew_module;

/** Loads a shared library that edgewise-compile wrote. That runs its code: trust the file. */
EW_API ew_status ew_module_load(const char *path, ew_module **out);
/** Wraps code that is already in the process, such as a linked object file. On success the module
 *  calls `unload(owner)`, unless that is NULL, when it is released. */
EW_API ew_status ew_module_wrap(const ew_module_info *info, void (*unload)(void *), void *owner,
                                ew_module **out);
/** The functions and their signatures; valid as long as the module. */
EW_API const ew_module_info *ew_module_describe(const ew_module *module);
/** With a NULL `name`, finds the module's only function. Valid as long as the module. */
EW_API ew_status ew_module_find(const ew_module *module, const char *name,
                                const ew_function_info **out);
EW_API void ew_module_release(ew_module *module);

/** A workspace that calls reuse, and their settings. One thread uses it at a time. */
typedef struct ew_context ew_context;

/** c = a b, all of rank 2 and of one dtype. `b` may have transposed strides. */
typedef ew_status (*ew_matmul_fn)(void *user, const DLTensor *a, const DLTensor *b, DLTensor *c);
/** Makes a dense row-major CPU tensor for a result. */
typedef ew_status (*ew_allocate_fn)(void *user, DLDataType dtype, int32_t rank,
                                    const int64_t *shape, DLManagedTensorVersioned **out);

EW_API ew_status ew_context_create(ew_context **out);
/** 0, the default, follows OpenMP's thread count, which is PyTorch's too. */
EW_API ew_status ew_context_set_threads(ew_context *context, int32_t threads);
/** NULL, the default, loads OpenBLAS on first use. */
EW_API void ew_context_set_matmul(ew_context *context, ew_matmul_fn matmul, void *user);
/** NULL, the default, takes results from the C heap. */
EW_API void ew_context_set_allocator(ew_context *context, ew_allocate_fn allocate, void *user);
/** The bytes that the context holds for intermediate values and scratch. */
EW_API int64_t ew_context_workspace_bytes(const ew_context *context);
EW_API void ew_context_release(ew_context *context);

/** Exactly one member is set, unless the argument is EW_KIND_UNUSED. A tensor may have any strides;
 * a scalar is a tensor of rank 0. */
typedef struct ew_argument {
  const DLTensor *tensor;
  const ew_graph *graph;
} ew_argument;

/** Calls a function with results from the context's allocator. The caller frees each through its
 *  `deleter`. */
EW_API ew_status ew_call(ew_context *context, const ew_function_info *function,
                         const ew_argument *arguments, size_t num_arguments,
                         DLManagedTensorVersioned **results, size_t num_results);
/** Calls a function with the caller's results, which must be dense and row-major, and overlap no
 *  argument and no other result. After a failure their contents are unspecified. */
EW_API ew_status ew_call_into(ew_context *context, const ew_function_info *function,
                              const ew_argument *arguments, size_t num_arguments,
                              const DLTensor *results, size_t num_results);

#ifdef __cplusplus
}
#endif
#endif
