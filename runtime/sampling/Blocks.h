// Blocks: graphs with only the nodes that their edges join, numbered afresh.
#ifndef EDGEWISE_RUNTIME_SAMPLING_BLOCKS_H
#define EDGEWISE_RUNTIME_SAMPLING_BLOCKS_H

#include "Sample.h"

namespace edgewise::runtime {

struct Blocks {
  Vector<OwnedGraph> relations;
  /// For each type; empty unless asked for.
  Vector<OwnedTensor> sources;
};

/// As `ew_to_block`.
Blocks makeBlocks(ew_context &context, std::span<const ew_node_type> types,
                  std::span<const ew_relation> relations, bool listsSources);

/// As `ew_sample_block`.
OwnedGraph sampleBlock(ew_context &context, const ew_graph *graph, const DLTensor *seeds,
                       const ew_sampling *sampling);

} // namespace edgewise::runtime

#endif
