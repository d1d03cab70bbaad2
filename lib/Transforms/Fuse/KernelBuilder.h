#ifndef EDGEWISE_LIB_TRANSFORMS_FUSE_KERNELBUILDER_H
#define EDGEWISE_LIB_TRANSFORMS_FUSE_KERNELBUILDER_H

#include "lib/Transforms/Fuse/Partition.h"

namespace edgewise {

/// Builds the kernel that computes `plan.results`, and leaves the dataflow ops as they are.
graph::KernelOp buildKernel(OpBuilder &builder, const Partition &partition, const KernelPlan &plan,
                            bool remarks);

} // namespace edgewise

#endif
