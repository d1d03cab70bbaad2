/* The compiler's C API: `graph` dialect text in, a module for the runtime out. */
#ifndef EDGEWISE_JIT_H
#define EDGEWISE_JIT_H

#include "edgewise/runtime.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum ew_lowering {
  EW_LOWERING_FUSED,     /**< Reordered, fused, vectorised and threaded. */
  EW_LOWERING_REFERENCE, /**< One plain loop nest for each op: the oracle. */
  EW_LOWERING_SPARSIFIER /**< Weighted sums through upstream's sparsifier, the rest fused. */
} ew_lowering;

/** One reverse-mode derivative. An empty list stands for all floating-point ones. */
typedef struct ew_gradient {
  const int64_t *arguments; /**< Whose gradients to return, in this order. */
  size_t num_arguments;
  const int64_t *results; /**< Which have cotangents. */
  size_t num_results;
} ew_gradient;

typedef enum ew_severity { EW_SEVERITY_ERROR, EW_SEVERITY_WARNING, EW_SEVERITY_NOTE } ew_severity;

/** Its strings last until the callback returns. A note belongs to the diagnostic before it. */
typedef struct ew_diagnostic {
  ew_severity severity;
  const char *file; /**< "", with line and column 0, if it has no position. */
  int32_t line, column;
  const char *message;
} ew_diagnostic;

/** Zero-initialise it, then set `size`. Later releases only append members. */
typedef struct ew_compile_options {
  size_t size; /**< sizeof(ew_compile_options) */
  ew_lowering lowering;
  /** The file name in diagnostics; NULL for "<source>". */
  const char *source_name;
  /** An LLVM CPU name, such as "x86-64-v3", or several joined by commas; NULL for this machine's.
   */
  const char *cpu;
  /** Gets each reordering and fusion decision as "file:line:column: text", on the calling thread.
   */
  void (*on_remark)(void *user, const char *remark);
  void *user;
  /** Each replaces every function `f` by `f_gradient`, which takes the arguments and a cotangent
   * for each result. With `split_gradient`, the last makes `f_forward` and `f_backward` instead. */
  const ew_gradient *gradients;
  size_t num_gradients;
  int32_t split_gradient;
  /** A folder that keeps compiled code between processes, or NULL. Its files are run: trust it. One
   *  that is damaged, or made by another build or for another CPU, is compiled again. */
  const char *cache_folder;
  /** Compiles for an NVIDIA GPU, to PTX: "sm_80", "sm_90" or "sm_100". NULL is the CPU. */
  const char *gpu;
  /** The options of --convert-graph-to-gpu, such as "threads=256 in-flight=2"; may be NULL. */
  const char *gpu_schedule;
  /** Gets each error, warning and note, with `user`, on the calling thread. */
  void (*on_diagnostic)(void *user, const ew_diagnostic *diagnostic);
  /** Tunes a CPU's kernels, as in "prefetch-bytes=0 fused-matrix=4096"; may be NULL. */
  const char *cpu_schedule;
} ew_compile_options;

/** Compiles `length` bytes of IR. Every public function becomes one of the module's. `options` may
 *  be NULL. Thread-safe. On EW_COMPILE_ERROR the message holds the located diagnostics. */
EW_API ew_status ew_compile(const char *source, size_t length, const ew_compile_options *options,
                            ew_module **out);

/** Compiles ahead of time, and writes NAME.h, libNAME.so and libNAME.a into an existing folder.
 *  `name` is a C identifier. Here `cpu` may name another architecture, and `gpu` may be a list,
 *  joined by commas. It runs `cc`, or a cross compiler, to link. */
EW_API ew_status ew_compile_to_folder(const char *source, size_t length,
                                      const ew_compile_options *options, const char *folder,
                                      const char *name);

#ifdef __cplusplus
}
#endif
#endif
