/* Neighbour sampling, and the blocks that carry samples to compiled layers.
 *
 * The rules of runtime.h apply. Graphs and tensors are on the CPU. Ids are vectors of int32 or
 * int64, whichever the graph has, and tensors may have any strides. Each function uses the threads
 * of `context` and keeps its scratch there; a NULL context is allowed, and slower. No result
 * depends on the number of threads. Free graphs with ew_graph_release(), and tensors, which are on
 * the C heap, through their `deleter`. */
#ifndef EDGEWISE_SAMPLING_H
#define EDGEWISE_SAMPLING_H

#include "edgewise/runtime.h"

#ifdef __cplusplus
extern "C" {
#endif

/** The edges of a seed node that are candidates. */
typedef enum ew_direction EW_ANY_INT { EW_IN_EDGES, EW_OUT_EDGES } ew_direction;

/** Running sums of every node's weights. With them a seed costs O(fanout log degree) rather than
 *  O(degree), and the sample is the same. Any number of threads may use them at once. */
typedef struct ew_cumulative_weights ew_cumulative_weights;

/** Checks all the weights. The result serves while they keep their values, and the graph lasts. */
EW_API ew_status ew_cumulative_weights_create(ew_context *context, const ew_graph *graph,
                                              ew_direction direction, const DLTensor *weights,
                                              ew_cumulative_weights **out);
EW_API void ew_cumulative_weights_release(ew_cumulative_weights *cumulative);

/** Zero-initialise it, then set `size`. Later releases only append members. */
typedef struct ew_sampling {
  size_t size; /**< sizeof(ew_sampling) */
  ew_direction direction;
  /** Draws exactly `fanout` edges, with repeats, for each seed that has a candidate. */
  int32_t replace;
  /** The most edges for a seed, or -1 for each candidate once. */
  int64_t fanout;
  /** NULL, or a vector by edge id of float32, float64, int32, int64 or bool. A draw takes a
   *  remaining edge in proportion to its weight, to within 2^-32, and an edge of weight 0 is no
   *  candidate. A negative, infinite or NaN weight among a seed's edges is an error. */
  const DLTensor *weights;
  /** NULL, or made from this graph, direction and weights. */
  const ew_cumulative_weights *cumulative;
  /** NULL, or the ids of edges to drop from the sample. */
  const DLTensor *excluded;
  /** Drops them from the candidates instead, so that others take their place. */
  int32_t exclude_first;
  /** Each random number is a hash of these, the seed node's position, and the draw's number. */
  uint64_t seed, stream;
} ew_sampling;

/* These four give a graph with all the nodes of `graph`, and the chosen edges seed by seed. Its
 * origins are their ids in `graph`. A repeated seed is sampled once for each occurrence. */

/** Without weights, a seed costs O(fanout) whatever its degree. */
EW_API ew_status ew_sample_neighbors(ew_context *context, const ew_graph *graph,
                                     const DLTensor *seeds, const ew_sampling *sampling,
                                     ew_graph **out);

/** Takes each seed's `fanout` edges of the largest weights, or of the smallest, in that order. On a
 *  tie the lowest id comes first. Any weight but NaN is allowed. `exclude_first` is refused. */
EW_API ew_status ew_select_topk(ew_context *context, const ew_graph *graph, const DLTensor *seeds,
                                const ew_sampling *sampling, int32_t ascending, ew_graph **out);

/** Every node's edges, ordered by a tag and then by id. It serves while the graph lasts, and any
 *  number of threads may use it at once. */
typedef struct ew_tag_order ew_tag_order;

/** Samples each type of a seed's edges apart, with `fanouts[type]` in place of `fanout`. Give one
 * of two: `type_offsets`, the first edge id of each type and then the number of edges, or an
 *  `order` whose tags are the types. */
EW_API ew_status ew_sample_etype_neighbors(ew_context *context, const ew_graph *graph,
                                           const DLTensor *seeds, const ew_sampling *sampling,
                                           const int64_t *fanouts, int64_t num_types,
                                           const int64_t *type_offsets, const ew_tag_order *order,
                                           ew_graph **out);

/** Each draw takes a remaining edge in proportion to its tag's `bias`, a vector like `weights`.
 *  `tag_offsets` is as ew_tag_order_offsets() gives it, and the seeds' rows are checked. `weights`
 *  and `exclude_first` are refused. */
EW_API ew_status ew_sample_neighbors_biased(ew_context *context, const ew_graph *graph,
                                            const DLTensor *seeds, const ew_sampling *sampling,
                                            const ew_tag_order *order, const DLTensor *tag_offsets,
                                            const DLTensor *bias, ew_graph **out);

/** `tags` has an id below `num_tags` for each edge. EW_IN_EDGES sorts the CSC, and EW_OUT_EDGES the
 *  CSR. The graph itself stays as it is. */
EW_API ew_status ew_sort_by_tag(ew_context *context, const ew_graph *graph, ew_direction direction,
                                const DLTensor *tags, int64_t num_tags, ew_tag_order **out);
/** The edge ids in that order. The offsets of ew_graph_compress() apply. */
EW_API ew_status ew_tag_order_edges(const ew_tag_order *order, DLManagedTensorVersioned **out);
/** Where each tag starts among each node's edges: a matrix of (nodes, num_tags + 1). */
EW_API ew_status ew_tag_order_offsets(const ew_tag_order *order, DLManagedTensorVersioned **out);
EW_API void ew_tag_order_release(ew_tag_order *order);

/** Samples as ew_sample_neighbors() does, and numbers the nodes afresh in the same pass. The
 *  block's destinations are the seeds, which must be distinct. Its sources are the seeds and then
 *  the neighbours, by first appearance. So with EW_OUT_EDGES its edges are reversed. It has its CSC
 *  already. `graph` has as many sources as destinations. */
EW_API ew_status ew_sample_block(ew_context *context, const ew_graph *graph, const DLTensor *seeds,
                                 const ew_sampling *sampling, ew_graph **out);

/** One type of the nodes of a block. */
typedef struct ew_node_type {
  /** For messages; may be NULL. */
  const char *name;
  int64_t num_nodes;
  /** The block's destinations, which must be distinct. */
  const DLTensor *destinations;
  /** The block's first sources, which must be distinct. NULL stands for the destinations. */
  const DLTensor *sources;
  /** Makes it an error for an edge to have any other source. */
  int32_t has_all_sources;
} ew_node_type;

/** One type of its edges. */
typedef struct ew_relation {
  const ew_graph *graph;
  /** The positions of the types of the graph's two ends. */
  int32_t source_type, destination_type;
  /** How to sample the edges of the destinations. NULL keeps every edge, in its order and with its
   *  origin, and makes it an error for one to end elsewhere. */
  const ew_sampling *sampling;
} ew_relation;

/** The general form of ew_sample_block(), for any number of types, and with or without sampling.
 *  `blocks` gets a graph for each relation. `sources` gets each type's sources, as int32 if the
 *  destinations are and all its nodes fit, and otherwise as int64. */
EW_API ew_status ew_to_block(ew_context *context, const ew_node_type *types, size_t num_types,
                             const ew_relation *relations, size_t num_relations, ew_graph **blocks,
                             DLManagedTensorVersioned **sources);

typedef enum ew_ids EW_ANY_INT {
  EW_IDS_SOURCES,      /**< Of each edge. */
  EW_IDS_DESTINATIONS, /**< Of each edge. */
  EW_IDS_EDGE_ORIGINS, /**< Each edge's id in the graph that was sampled, or else its own. */
  EW_IDS_NODE_ORIGINS  /**< The same for each source. */
} ew_ids;

/** A read-only view that lasts as long as the graph. */
EW_API ew_status ew_graph_ids(const ew_graph *graph, ew_ids which, DLTensor *out);

#ifdef __cplusplus
}
#endif
#endif
