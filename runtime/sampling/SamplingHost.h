// Sampling for compiled code.
#ifndef EDGEWISE_RUNTIME_SAMPLING_SAMPLINGHOST_H
#define EDGEWISE_RUNTIME_SAMPLING_SAMPLINGHOST_H

#include "../Graph.h"

namespace edgewise::runtime {

/// As `ew_host::sample_block`.
OwnedGraph sampleArrays(ew_context &context, const ew_graph &graph, const void *destinations,
                        int64_t count, int64_t fanout, bool replace, const void *weights,
                        int64_t weightBits, uint64_t seed, uint64_t stream);

} // namespace edgewise::runtime

#endif
