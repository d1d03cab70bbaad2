// What the Toolkit's headers would give a kernel, from Clang's builtins.
#ifndef EDGEWISE_RUNTIME_CUDA_WARP_CUH
#define EDGEWISE_RUNTIME_CUDA_WARP_CUH

#include "Kernels.h"

#define DEVICE ANYWHERE
#define SHARED __attribute__((shared))
#define KERNEL(Name) extern "C" __attribute__((global)) void edgewise##Name(const Name job)

namespace edgewise::cuda {

using runtime::lowerAtomically;
using runtime::partitionPoint;

constexpr int lanes = EW_WARP_LANES;
constexpr unsigned wholeWarp = ~0U;

DEVICE int threadInBlock() { return __nvvm_read_ptx_sreg_tid_x(); }
DEVICE int laneIndex() { return threadInBlock() % lanes; }
DEVICE int64_t threadIndex() {
  return int64_t{__nvvm_read_ptx_sreg_ctaid_x()} * blockThreads + threadInBlock();
}

/// Also orders the warp's memory accesses.
DEVICE void syncWarp() { __nvvm_bar_warp_sync(wholeWarp); }
DEVICE unsigned lanesWhere(bool condition) { return __nvvm_vote_ballot_sync(wholeWarp, condition); }

/// `lane` counts modulo the warp's size.
DEVICE int64_t valueInLane(int64_t value, int lane) {
  auto half = [&](int shift) {
    return uint64_t{unsigned(
        __nvvm_shfl_sync_idx_i32(wholeWarp, int(value >> shift), lane & (lanes - 1), lanes - 1))};
  };
  return int64_t(half(32) << 32 | half(0));
}

} // namespace edgewise::cuda

#endif
