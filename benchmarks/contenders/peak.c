// Arithmetic without memory traffic: independent multiply-adds in the widest registers.

#include <stdint.h>

#ifdef __AVX512F__
enum { lanes = 16 };
#elif defined(__AVX__)
enum { lanes = 8 };
#else
enum { lanes = 4 };
#endif
// Enough to hide the latency of each, and few enough for 16 registers.
enum { chains = 12 };

typedef float Vector __attribute__((vector_size(4 * lanes)));

float multiplyAdd(int64_t count, int threads, float factor) {
  float digest = 0;
#pragma omp parallel num_threads(threads) reduction(+ : digest)
  {
    Vector sums[chains];
    for (int chain = 0; chain < chains; ++chain)
      sums[chain] = (Vector){0} + (float)chain;
    for (int64_t left = count / threads / lanes / chains; left > 0; --left) {
#pragma GCC unroll 16
      for (int chain = 0; chain < chains; ++chain)
        sums[chain] = sums[chain] * factor + factor;
    }
    for (int chain = 1; chain < chains; ++chain)
      sums[0] += sums[chain];
    for (int lane = 0; lane < lanes; ++lane)
      digest += sums[0][lane];
  }
  return digest;
}
