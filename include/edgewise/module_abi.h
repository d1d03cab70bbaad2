/* The one contract between generated code and the runtime.
 *
 * Every field is 8 bytes wide, so the compiler lays these structs out as arrays of words. Within a
 * format version, `ew_host` and the enums only grow at their ends, and nothing else changes. */
#ifndef EDGEWISE_MODULE_ABI_H
#define EDGEWISE_MODULE_ABI_H

#include <dlpack/dlpack.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define EW_MODULE_VERSION 3
/** The `ew_module_info` that a compiled shared library exports. */
#define EW_MODULE_SYMBOL "ew_compiled_module"
/** Readable zero ids after every per-edge graph array, so that prefetching needs no bounds test. */
#define EW_INDEX_PADDING 256
/** Scratch, workspace and runtime-owned results are aligned to this many bytes. */
#define EW_ALIGNMENT 64

typedef struct ew_graph ew_graph;
typedef struct ew_host ew_host;
typedef struct ew_sparse_arrays ew_sparse_arrays;

/** A dense row-major tensor or, with `rows` 0, a `const ew_graph *`. The type gives the rest of the
 *  shape. `rows` is the dynamic first axis, and 1 for a tensor without one. */
typedef struct ew_buffer {
  void *data;
  int64_t rows;
} ew_buffer;

enum ew_count { EW_COUNT_SOURCES, EW_COUNT_DESTINATIONS, EW_COUNT_EDGES, EW_COUNT_ORIGIN_EDGES };

/** A graph's arrays. Offsets are int64; the others have the graph's id type. */
enum ew_array {
  EW_ARRAY_SOURCES,      /**< By edge id. */
  EW_ARRAY_DESTINATIONS, /**< By edge id. */
  EW_ARRAY_ORIGINS,      /**< By edge id: its id in the graph that it was selected from. */
  EW_ARRAY_CSC_OFFSETS,  /**< Destinations + 1 entries. */
  EW_ARRAY_CSC_SOURCES,  /**< By destination, then by ascending edge id. */
  EW_ARRAY_CSC_EDGE_IDS, /**< In the same order. */
  EW_ARRAY_SOURCE_IDS,   /**< 0, 1, 2 and so on, for each source. */
  EW_ARRAY_DESTINATION_IDS,
  EW_ARRAY_SOURCE_ORIGINS /**< By source: its id in the graph that a block was sampled from. */
};

/** How `derive_graph` makes one graph from another. A selection keeps both node sets, orders its
 *  edges by their id in the parent, and records those ids as its origins. */
enum ew_derivation {
  EW_DERIVE_REVERSE,    /**< Same edge ids, ends swapped. */
  EW_DERIVE_SELF_LOOPS, /**< One more edge per node, after the others. */
  EW_SELECT_IN_EDGES,   /**< Edges into the set of nodes `first`. */
  EW_SELECT_OUT_EDGES,  /**< Edges out of the set of nodes `first`. */
  EW_SELECT_EDGE_IDS,   /**< The edges `first`; a repeated id is selected again. */
  EW_SELECT_PAIRS,      /**< For each (`first`, `second`), the lowest edge id that joins them. */
  EW_DERIVE_BY_ORIGIN,  /**< Same edge ids, destinations and origins swapped. */
  EW_DERIVE_DISTINCT_PAIRS, /**< An edge from source to origin for each such pair, by origin. */
  EW_DERIVE_NUMBERED_PAIRS  /**< Same edges, whose origins are the ids of those pairs. */
};

enum ew_traversal {
  /** One call, on the calling thread. */
  EW_TRAVERSE_ONCE,
  /** Rows [0, count) in blocks of `block_rows`. */
  EW_TRAVERSE_ROWS,
  /** Edge ids [0, count) in blocks of `block_edges`. */
  EW_TRAVERSE_EDGES,
  /** The graph's destinations with their in-edges, as CSC positions; see `ew_block`. */
  EW_TRAVERSE_CSC
};

/** One call's share of a kernel.
 *
 *  Under EW_TRAVERSE_CSC, phase 0 runs consecutive whole rows: at most `block_rows` of them with at
 *  most `block_edges` edges together, or a single row of up to `segment_edges` edges. A longer row
 *  is cut every `segment_edges` edges and runs in phases 1 to 2 * `sweeps` + 1, each finished
 * before the next starts:
 *   - an odd phase is one call for the row, with all its edges. `partials` points to the
 *     `num_partials` records of its segments, in order;
 *   - an even phase is one call for each segment. `partials` points to that segment's record.
 *  A cut row has `row_scratch` of its own, with `row_capacity` 1, which lasts through its phases.
 */
typedef struct ew_block {
  int64_t phase;
  int64_t row_begin, row_end;
  int64_t edge_begin, edge_end;
  int64_t row_capacity; /**< `block_rows` in phase 0. */
  int64_t num_partials;
  void *row_scratch;  /**< `row_capacity` * `row_bytes` bytes. */
  void *edge_scratch; /**< `segment_edges` * `edge_bytes` + EW_ALIGNMENT bytes, for this call. */
  void *partials;     /**< Records of `partial_bytes` bytes. */
} ew_block;

typedef struct ew_kernel {
  void (*run)(const ew_buffer *buffers, const ew_block *block);
  int64_t traversal;
  int64_t sweeps;
  int64_t block_rows, block_edges, segment_edges; /**< `segment_edges` >= `block_edges`. */
  int64_t row_bytes, edge_bytes, partial_bytes;
} ew_kernel;

/** An output that sums over all blocks. The kernel adds to whatever the buffer holds. */
typedef struct ew_total {
  int64_t buffer; /**< Its place among the launch's buffers. */
  int64_t bits;   /**< Of its floats: 32 or 64. */
  int64_t elements;
} ew_total;

/** Device buffers that a kernel gets are aligned to this many bytes. */
#define EW_DEVICE_ALIGNMENT 16
#define EW_WARP_LANES 32

enum ew_image_format { EW_IMAGE_PTX, EW_IMAGE_CUBIN };

/** All of a module's kernels, for one architecture. PTX ends with a NUL, which `bytes` counts. */
typedef struct ew_device_image {
  int64_t format;
  int64_t architecture; /**< 90 for sm_90. */
  const void *data;
  int64_t bytes;
} ew_device_image;

typedef struct ew_device_code {
  int64_t num_images;
  const ew_device_image *images;
} ew_device_code;

/** A share of a row that has been cut. For a segment, `begin` and `end` are CSC positions. For the
 *  whole row, they are the numbers of its segments. `first` is the number of its first segment. */
typedef struct ew_piece {
  int64_t row, begin, end, first;
} ew_piece;

/** The first parameters of every CUDA kernel, each passed by itself. The `data` of each of the
 *  launch's buffers follows them. */
typedef struct ew_device_launch {
  int64_t phase;
  int64_t count; /**< Rows or edges; 0 after phase 0. */
  int64_t num_pieces;
  int64_t longest_row; /**< The kernel skips a row with more edges, since that has been cut. */
  const ew_piece *pieces;
  void *records; /**< `record_bytes` for each segment, which last through the phases. */
  void *scratch; /**< `scratch_bytes` for each warp of the grid. */
} ew_device_launch;

/** A CUDA kernel, whose blocks and grid have one dimension.
 *
 *  A phase has `num_pieces` + `count` items. It gets a warp for every `warp_items` of them, but at
 *  most `max_warps`, rounded up to whole blocks. A phase with no items is not launched.
 *
 *  Only EW_TRAVERSE_CSC has pieces and later phases. There `count` is the number of destinations.
 *  The runtime chooses `longest_row`, at least `segment_edges`, from the graph alone, and cuts each
 *  longer row into segments of at most that length. Even phases get all the segments, in order, and
 *  odd phases the rows that were cut. */
typedef struct ew_device_kernel {
  const char *name;
  int64_t traversal; /**< Not EW_TRAVERSE_ONCE. */
  int64_t threads;   /**< In a block; a multiple of EW_WARP_LANES. */
  int64_t warp_items, max_warps;
  int64_t phases, segment_edges;
  int64_t record_bytes, scratch_bytes; /**< Multiples of EW_DEVICE_ALIGNMENT. */
} ew_device_kernel;

/** The runtime, as generated code sees it. After a failure the call's status is set and every later
 *  function does nothing and returns zero, so generated code needs no branches. Pointers that these
 *  functions return are the runtime's, and last until the call ends. In a function with device
 * code, all tensors and graph arrays are in device memory, and all work is queued on `stream`. */
struct ew_host {
  int64_t size; /**< sizeof(ew_host) in the runtime. */
  DLDevice device;
  void *stream;

  /** Fails with "<rule>: expected <expected>, got <actual>" unless the two are equal. */
  void (*require_equal)(ew_host *, int64_t actual, int64_t expected, const char *rule);
  /** Workspace. Release hands it back for later allocations in the same call. */
  void *(*allocate)(ew_host *, int64_t rows, int64_t row_bytes);
  void (*release)(ew_host *, void *data);
  /** The memory of result `index`, asked for once. `rows` is 1 without a dynamic axis. */
  void *(*result)(ew_host *, int64_t index, int64_t rows);
  void (*copy)(ew_host *, void *to, const void *from, int64_t rows, int64_t row_bytes);

  /** The parallel loop. `graph` serves EW_TRAVERSE_CSC, and `count` the other traversals. */
  void (*launch)(ew_host *, const ew_kernel *, const ew_buffer *buffers, const ew_graph *graph,
                 int64_t count);
  /** Row-major c[m, n] = a[m, k] b[k, n], or with b[n, k] if `transpose_b`; `bits` is 32 or 64. */
  void (*matmul)(ew_host *, int64_t bits, int64_t m, int64_t n, int64_t k, const void *a,
                 const void *b, int64_t transpose_b, void *c);

  /** `what` is an `ew_count`. A graph that is no selection is its own origin. */
  int64_t (*graph_count)(ew_host *, const ew_graph *, int64_t what);
  /** `what` is an `ew_array`, built on first use and kept. */
  const void *(*graph_array)(ew_host *, const ew_graph *, int64_t what);
  /** Checks and copies `edges` pairs of ids that are `bits` wide. */
  const ew_graph *(*graph_from_coo)(ew_host *, int64_t bits, const void *sources,
                                    const void *destinations, int64_t edges, int64_t num_sources,
                                    int64_t num_destinations);
  /** `how` is an `ew_derivation`. `first` and `second` hold `count` unchecked ids of the graph's id
   *  type, or are null where `how` does not use them. */
  const ew_graph *(*derive_graph)(ew_host *, const ew_graph *, int64_t how, const void *first,
                                  const void *second, int64_t count);

  /** As `launch`, but the blocks form chunks that depend on the work alone. A chunk's blocks run in
   *  order, on zeroed totals of its own, and these are then summed in order. */
  void (*launch_with_totals)(ew_host *, const ew_kernel *, const ew_buffer *buffers,
                             const ew_graph *graph, int64_t count, int64_t num_buffers,
                             const ew_total *totals, int64_t num_totals);

  /* The next five serve only functions with device code, which launch in no other way. */

  /** In the place of a total, the kernel gets zeroed copies, one after another, for each warp of
   *  the largest phase's grid. All phases add to these, and the runtime sums them in a fixed order.
   */
  void (*launch_on_device)(ew_host *, const ew_device_kernel *, const ew_buffer *buffers,
                           const ew_graph *graph, int64_t count, int64_t num_buffers,
                           const ew_total *totals, int64_t num_totals);
  /** Row-major c[m, n] = the transpose of a[k, m], times b[k, n]. `k` may be 0. */
  void (*outer_total)(ew_host *, int64_t bits, int64_t m, int64_t n, int64_t k, const void *a,
                      const void *b, void *c);
  /** The device's copy of a constant in the module, made on first use and kept. */
  const void *(*device_constant)(ew_host *, const void *data, int64_t bytes);
  /** A number, as a tensor of one int64 on the device. */
  const void *(*device_word)(ew_host *, int64_t value);
  /** The value of an int64 argument of rank 0. It waits for the device only if the caller passed
   *  the argument in device memory. */
  int64_t (*read_word)(ew_host *, const void *data);

  /* These are the functions of sparse.h. `axes` has the axis of `from` for each of `to`. They write
   * the buffers that they make into `to`, each as an allocation of workspace. */

  /** Checks the pattern alone. */
  void (*check_sparse)(ew_host *, const ew_sparse_arrays *tensor);
  /** Makes the pattern and the values of `to`. */
  void (*convert_sparse)(ew_host *, const ew_sparse_arrays *from, const int64_t *axes,
                         const ew_sparse_arrays *to, int64_t keep_duplicates);
  /** Makes values for the pattern of `to`. */
  void (*mask_sparse)(ew_host *, const ew_sparse_arrays *from, const int64_t *axes,
                      const ew_sparse_arrays *to);

  /** The graph's edges, with `count` unchecked rows of a table as their origins. Without a graph,
   *  it gives one on the table's rows, with a loop for each id. */
  const ew_graph *(*graph_with_origins)(ew_host *, const ew_graph *, int64_t bits, const void *ids,
                                        int64_t count, int64_t table_length);
  /** A block, as sampling.h makes them, for `count` unchecked destinations of the graph's id type.
   *  `weights` is null, or has a row for each edge: floats, or booleans if `weight_bits` is 8. */
  const ew_graph *(*sample_block)(ew_host *, const ew_graph *, const void *destinations,
                                  int64_t count, int64_t fanout, int64_t replace,
                                  const void *weights, int64_t weight_bits, int64_t seed,
                                  int64_t stream);
};

/** An unused argument only holds its place: the caller may pass anything, or nothing. */
enum ew_kind { EW_KIND_TENSOR, EW_KIND_GRAPH, EW_KIND_UNUSED };
/** A first axis whose length is known only at the call. */
#define EW_DYNAMIC (-1)

/** An argument or a result. A graph has its id type, and rank 0. */
typedef struct ew_type_info {
  int64_t kind;
  int64_t dtype_code, dtype_bits; /**< As in DLDataType; booleans are kDLBool, 8 bits. */
  int64_t rank;
  const int64_t *shape;
} ew_type_info;

/** An `ew_sparse` of sparse.h, made of buffers. */
struct ew_sparse_arrays {
  int64_t layout; /**< An `ew_layout`. */
  int64_t rank;
  const int64_t *shape;
  int64_t index_bits, pattern_size;
  ew_buffer *pattern; /**< The offsets, if the layout has them, then the vectors of indices. */
  const ew_type_info *values_type;
  ew_buffer *values;
};

typedef struct ew_function_info {
  const char *name;
  void (*entry)(ew_host *, const ew_buffer *arguments);
  int64_t num_arguments;
  const ew_type_info *arguments;
  int64_t num_results;
  const ew_type_info *results;       /**< All tensors. */
  const ew_device_code *device_code; /**< NULL for a function that runs on the CPU. */
} ew_function_info;

/** What an argument or a result is called, and what it holds. Either may be empty. */
typedef struct ew_label {
  const char *name, *description;
} ew_label;

typedef struct ew_function_labels {
  const ew_label *arguments, *results;
  /** The last arguments, which a model takes from its weight file by their names. */
  int64_t num_weights;
  /** Names that the file may have as well. */
  int64_t num_unread_weights;
  const char *const *unread_weights;
} ew_function_labels;

typedef struct ew_module_info {
  int64_t version;   /**< First in every version. */
  int64_t host_size; /**< sizeof(ew_host) in the compiler. */
  /** The instruction sets that the code may use, by LLVM's names, joined by commas. */
  const char *cpu_features;
  int64_t num_functions;
  const ew_function_info *functions;

  /* Version 2 ends here. Each of the rest may be NULL. */

  const char *cpu; /**< The name of the CPU that the code is for. */
  /** The same functions, for a CPU that lacks some of `cpu_features`. */
  const struct ew_module_info *fallback;
  const ew_function_labels *labels; /**< One for each function. */
} ew_module_info;

#ifdef __cplusplus
}
#endif
#endif
