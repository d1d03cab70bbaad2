/* The runtime's C API: graphs, compiled modules and calls. It needs no LLVM.
 *
 * No function ends the process or throws. One that fails returns a status and leaves its output
 * parameters as they were. Every `*_release` accepts NULL. */
#ifndef EDGEWISE_RUNTIME_H
#define EDGEWISE_RUNTIME_H

#include "edgewise/module_abi.h"

#include <stddef.h>

#define EW_API __attribute__((visibility("default")))

/* C lets an enum hold any int, so the runtime must be able to read one in order to refuse it. */
#if defined(__cplusplus) && __cplusplus >= 201103L
#define EW_ANY_INT : int
#else
#define EW_ANY_INT
#endif

#ifdef __cplusplus
extern "C" {
#endif

/** NULL is success. Free any other with ew_status_release(). */
typedef struct ew_status_impl *ew_status;

typedef enum ew_code EW_ANY_INT {
  EW_OK,
  EW_INVALID_ARGUMENT, /**< A wrong count, shape or device, or an id out of range. */
  EW_WRONG_TYPE,       /**< A wrong dtype, or a graph where a tensor belongs. */
  EW_NOT_FOUND,        /**< A file, a function or a library. */
  EW_BAD_MODULE,       /**< Not a module, a damaged one, or one for another version or CPU. */
  EW_COMPILE_ERROR,
  EW_OUT_OF_MEMORY,
  EW_INTERNAL,
  EW_DEVICE_ERROR, /**< No usable CUDA driver or GPU, or a failure that the driver reported. */
  EW_BAD_WEIGHTS   /**< A weight file that is damaged, or belongs to another model. */
} ew_code;

/** Makes a status, for callbacks to return. Copies `message`. */
EW_API ew_status ew_status_create(ew_code code, const char *message);
EW_API ew_code ew_status_code(ew_status status);
/** Valid until the status is released; "" for success. */
EW_API const char *ew_status_message(ew_status status);
EW_API void ew_status_release(ew_status status);

/** The compute capability of a GPU: 90 for sm_90. It loads the CUDA driver. */
EW_API ew_status ew_device_architecture(int32_t device, int32_t *out);

/** A workspace that calls reuse, and their settings. One thread uses it at a time. */
typedef struct ew_context ew_context;

/** Checks and copies an edge list: two vectors of one dtype, int32 or int64, with any stride. The
 *  graph is on their device. It never changes, and any number of threads and streams may use it at
 *  once. */
EW_API ew_status ew_graph_create(const DLTensor *sources, const DLTensor *destinations,
                                 int64_t num_sources, int64_t num_destinations, ew_graph **out);
/** The same, with the stream and the device allocator of `context`. Here and below, a NULL context
 *  means the default stream and the driver's memory, and the work is finished on return. */
EW_API ew_status ew_graph_create_in(ew_context *context, const DLTensor *sources,
                                    const DLTensor *destinations, int64_t num_sources,
                                    int64_t num_destinations, ew_graph **out);
/** Copies the edge list to the CPU or a GPU. Formats are built again there. */
EW_API ew_status ew_graph_copy(ew_context *context, const ew_graph *graph, DLDevice device,
                               ew_graph **out);
EW_API DLDevice ew_graph_device(const ew_graph *graph);
EW_API int64_t ew_graph_num_sources(const ew_graph *graph);
EW_API int64_t ew_graph_num_destinations(const ew_graph *graph);
EW_API int64_t ew_graph_num_edges(const ew_graph *graph);

typedef enum ew_format EW_ANY_INT { EW_FORMAT_CSR, EW_FORMAT_CSC } ew_format;
/** Builds a compressed format now, where a call would build it on first use. Rows are sources in
 *  CSR and destinations in CSC; a row's edges ascend by id. Each non-NULL output gets a read-only
 *  view, on the graph's device, that lasts as long as the graph. */
EW_API ew_status ew_graph_compress(const ew_graph *graph, ew_format format, DLTensor *offsets,
                                   DLTensor *neighbors, DLTensor *edge_ids);
EW_API ew_status ew_graph_compress_in(ew_context *context, const ew_graph *graph, ew_format format,
                                      DLTensor *offsets, DLTensor *neighbors, DLTensor *edge_ids);
/** Kernels that use the graph may still be running, as for a module and a context. */
EW_API void ew_graph_release(ew_graph *graph);

/** Makes a dense copy of a tensor, on the CPU or a GPU. Free it through its `deleter`. */
EW_API ew_status ew_tensor_copy(ew_context *context, const DLTensor *tensor, DLDevice device,
                                DLManagedTensorVersioned **out);

/** Compiled functions. Any number of threads may call one module, each with its own context. */
typedef struct ew_module ew_module;

/** Loads a shared library that edgewise-compile wrote. That runs its code: trust the file. */
EW_API ew_status ew_module_load(const char *path, ew_module **out);
/** Wraps code that is already in the process, such as a linked object file. On success the module
 *  calls `unload(owner)`, unless that is NULL, when it is released. */
EW_API ew_status ew_module_wrap(const ew_module_info *info, void (*unload)(void *), void *owner,
                                ew_module **out);
/** The functions and their signatures, in the code for this CPU; valid as long as the module. */
EW_API const ew_module_info *ew_module_describe(const ew_module *module);
/** Calls `visit` with the code for each CPU that a library has, the most demanding first. It need
 *  not be runnable here, but the library must be of this machine's architecture. */
EW_API ew_status ew_module_inspect(const char *path,
                                   void (*visit)(void *user, const ew_module_info *info,
                                                 int32_t is_runnable),
                                   void *user);
/** With a NULL `name`, finds the module's only function. Valid as long as the module. */
EW_API ew_status ew_module_find(const ew_module *module, const char *name,
                                const ew_function_info **out);
EW_API void ew_module_release(ew_module *module);

/** c = a b, all of rank 2 and of one dtype. `b` may have transposed strides, and on a GPU so may
 *  `a`. There the callback queues its work on the context's stream. */
typedef ew_status (*ew_matmul_fn)(void *user, const DLTensor *a, const DLTensor *b, DLTensor *c);
/** Makes a dense row-major tensor for a result, on the device that runs the call. */
typedef ew_status (*ew_allocate_fn)(void *user, DLDataType dtype, int32_t rank,
                                    const int64_t *shape, DLManagedTensorVersioned **out);
/** Memory on the CPU with that alignment, a power of two; NULL if there is none. */
typedef void *(*ew_host_allocate_fn)(void *user, size_t bytes, size_t alignment);
/** Takes it back, on any thread. */
typedef void (*ew_host_free_fn)(void *user, void *data, size_t bytes);
/** Memory on a GPU, aligned to EW_DEVICE_ALIGNMENT, that work queued on `stream` from now on may
 *  use. `bytes` is positive. */
typedef ew_status (*ew_device_allocate_fn)(void *user, int32_t device, void *stream, int64_t bytes,
                                           void **out);
/** Takes memory back, on any thread. Work that is already queued on `stream`, which is the one that
 *  it was allocated for, may still use it. */
typedef void (*ew_device_free_fn)(void *user, int32_t device, void *stream, void *data);
/** NULL lets a call go on. Any other status ends it, and is what the call returns. */
typedef ew_status (*ew_interrupt_fn)(void *user);

EW_API ew_status ew_context_create(ew_context **out);
/** 0, the default, follows OpenMP's thread count, which is PyTorch's too. */
EW_API ew_status ew_context_set_threads(ew_context *context, int32_t threads);
/** NULL, the default, loads OpenBLAS or cuBLAS on first use. */
EW_API void ew_context_set_matmul(ew_context *context, ew_matmul_fn matmul, void *user);
/** NULL, the default, takes results from the host allocator, or the device allocator. */
EW_API void ew_context_set_allocator(ew_context *context, ew_allocate_fn allocate, void *user);
/** Asked on the calling thread, about ten times a second, while a call runs fused kernels on the
 *  CPU. The context and the arguments stay usable after an interruption. The default is NULL. */
EW_API void ew_context_set_interrupt(ew_context *context, ew_interrupt_fn interrupt, void *user);
/** The source of what later calls need on the CPU: the workspace, what they build for graphs, and
 *  results. `user` must outlive all that memory. NULL for both, the default, is the C heap. */
EW_API ew_status ew_context_set_host_allocator(ew_context *context, ew_host_allocate_fn allocate,
                                               ew_host_free_fn free, void *user);
/** The GPU for functions with device code. -1, the default, is that of a call's first argument on a
 *  GPU, or else GPU 0. */
EW_API ew_status ew_context_set_device(ew_context *context, int32_t device);
/** The `CUstream` or `cudaStream_t` for later work, of that GPU's primary context. NULL, the
 *  default, is the legacy default stream. */
EW_API void ew_context_set_stream(ew_context *context, void *stream);
/** A stream-ordered allocator, such as PyTorch's, for the workspace, results and graph arrays. Each
 *  call then returns its workspace when it ends. `user` must outlive all that memory. With NULL for
 *  both, the default, memory is the driver's and the context keeps its workspace. */
EW_API ew_status ew_context_set_device_allocator(ew_context *context,
                                                 ew_device_allocate_fn allocate,
                                                 ew_device_free_fn free, void *user);
/** Waits for the context's last call on a GPU, and reports a fault in its kernels. */
EW_API ew_status ew_context_synchronize(ew_context *context);
/** The bytes that the context holds for intermediate values and scratch, on all devices. */
EW_API int64_t ew_context_workspace_bytes(const ew_context *context);
EW_API void ew_context_release(ew_context *context);

/** Exactly one member is set, unless the argument is EW_KIND_UNUSED. A tensor may have any strides;
 *  a scalar is a tensor of rank 0. All are on the device that runs the call, but a scalar may
 * always be on the CPU. */
typedef struct ew_argument {
  const DLTensor *tensor;
  const ew_graph *graph;
} ew_argument;

/** Calls a function with results from the context's allocator. The caller frees each through its
 *  `deleter`. A function with device code returns once its work is queued on the context's stream.
 */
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
