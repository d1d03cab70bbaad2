#ifndef EDGEWISE_RUNTIME_LAUNCH_H
#define EDGEWISE_RUNTIME_LAUNCH_H

#include "Interrupt.h"
#include "Totals.h"

namespace edgewise::runtime {

/// Runs every block of a kernel, as `ew_block` describes, on up to `threads` threads.
void launch(const ew_kernel &kernel, const ew_buffer *buffers, const ew_graph *graph, int64_t count,
            Workspace &workspace, int threads, Interrupt &interrupt, Totals *totals = nullptr);

} // namespace edgewise::runtime

#endif
