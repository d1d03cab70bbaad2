// Kernels with a thread for each element of an array.
#include "Warp.cuh"

namespace edgewise::cuda {

KERNEL(StoreWord) {
  if (threadIndex() == 0)
    *job.to = job.value;
}

template <typename Unit>
DEVICE void copyUnit(char *to, int64_t index, const char *from) {
  reinterpret_cast<Unit *>(to)[index] = *reinterpret_cast<const Unit *>(from);
}

KERNEL(CopyStrided) {
  int64_t index = threadIndex();
  if (index >= job.units)
    return;
  const char *from = job.from;
  uint64_t rest = index;
#pragma unroll
  for (int axis = 0; axis < CopyStrided::maxRank; ++axis) {
    if (axis >= job.rank)
      break;
    uint64_t outer = axis + 1 == job.rank ? 0 : rest / job.sizes[axis];
    from += int64_t(rest - outer * job.sizes[axis]) * job.steps[axis];
    rest = outer;
  }
  using Quad = uint32_t __attribute__((vector_size(16)));
  if (job.unitBytes == 16)
    copyUnit<Quad>(job.to, index, from);
  else if (job.unitBytes == 8)
    copyUnit<uint64_t>(job.to, index, from);
  else if (job.unitBytes == 4)
    copyUnit<uint32_t>(job.to, index, from);
  else if (job.unitBytes == 2)
    copyUnit<uint16_t>(job.to, index, from);
  else
    copyUnit<uint8_t>(job.to, index, from);
}

/// The sum of those of the arrays [first, first + count) that exist.
template <int count, typename Real>
DEVICE Real sumPairwise(const SumArrays &job, const Real *element, int64_t first) {
  if constexpr (count == 1)
    return first < job.arrays ? element[first * job.step] : 0;
  else
    return sumPairwise<count / 2>(job, element, first) +
           sumPairwise<count / 2>(job, element, first + count / 2);
}

template <typename Real>
DEVICE void sumGroup(const SumArrays &job, int64_t first, int64_t element) {
  static_cast<Real *>(job.to)[first * job.step + element] =
      sumPairwise<SumArrays::fan>(job, static_cast<const Real *>(job.from) + element, first);
}

KERNEL(SumArrays) {
  int64_t first = threadIndex() / job.elements * SumArrays::fan;
  int64_t element = threadIndex() % job.elements;
  if (first >= job.arrays)
    return;
  if (job.bits == 32)
    sumGroup<float>(job, first, element);
  else
    sumGroup<double>(job, first, element);
}

} // namespace edgewise::cuda
