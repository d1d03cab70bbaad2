// The memory traffic of a workload without its arithmetic: read the indices and each operand's
// rows, and write the results. The harness defines these macros, so that every loop unrolls:
//   SRC_WIDTHS, DST_WIDTHS, EDGE_WIDTHS   floats per row of each operand, each followed by a comma
//   NODE_RESULTS, EDGE_RESULTS            the same for each result

#include <stdint.h>
#include <string.h>
#ifdef __AVX__
#include <immintrin.h>
#endif

#define INLINE static inline __attribute__((always_inline))
#define COUNT(widths) ((int)(sizeof(widths) / sizeof(int)) - 1)
#define UNROLLED _Pragma("GCC unroll 64")

#ifdef __AVX512F__
enum { lanes = 16 };
#else
enum { lanes = 8 };
#endif
enum { wordsPerLine = 16, wordsInFlight = 1024, chunksPerThread = 16, streamingWords = 2 << 20 };

typedef uint32_t Vector __attribute__((vector_size(4 * lanes)));

// Everything read is folded into a digest, so that the compiler cannot drop a load.
typedef struct {
  Vector wide;
  uint32_t narrow;
} Digest;

typedef struct {
  const int32_t *offsets, *sources;
  const uint32_t *const *srcRows, *const *dstRows, *const *edgeRows;
  uint32_t *const *nodeResults, *const *edgeResults;
  int64_t numNodes;
} Problem;

static const int srcWidths[] = {SRC_WIDTHS 0};
static const int dstWidths[] = {DST_WIDTHS 0};
static const int edgeWidths[] = {EDGE_WIDTHS 0};
static const int nodeResultWidths[] = {NODE_RESULTS 0};
static const int edgeResultWidths[] = {EDGE_RESULTS 0};

// The last vector of an odd width overlaps the one before it.
INLINE int vectorStart(int column, int width) {
  return column + lanes <= width ? column : width - lanes;
}

INLINE void readRow(Digest *digest, const uint32_t *row, int width) {
  if (width < lanes) {
    for (int column = 0; column < width; ++column)
      digest->narrow ^= row[column];
    return;
  }
  UNROLLED for (int column = 0; column < width; column += lanes) {
    Vector vector;
    memcpy(&vector, row + vectorStart(column, width), sizeof vector);
    digest->wide ^= vector;
  }
}

INLINE void readRows(Digest *digest, const uint32_t *const *operands, const int *widths, int count,
                     int64_t row) {
  UNROLLED for (int i = 0; i < count; ++i) {
    readRow(digest, operands[i] + row * widths[i], widths[i]);
  }
}

INLINE void prefetchRows(const uint32_t *const *operands, const int *widths, int count,
                         int64_t row) {
  UNROLLED for (int i = 0; i < count; ++i) {
    const uint32_t *start = operands[i] + row * widths[i];
    UNROLLED for (int column = 0; column < widths[i]; column += wordsPerLine) {
      __builtin_prefetch(start + column);
    }
    if (widths[i] % wordsPerLine && wordsPerLine % widths[i])
      __builtin_prefetch(start + widths[i] - 1);
  }
}

INLINE void stream(uint32_t *to, Vector vector) {
#if defined(__AVX512F__)
  _mm512_stream_si512((void *)to, (__m512i)vector);
#elif defined(__AVX__)
  _mm256_stream_si256((void *)to, (__m256i)vector);
#else
  memcpy(to, &vector, sizeof vector);
#endif
}

INLINE void writeRows(const Digest *digest, uint32_t *const *results, const int *widths, int count,
                      int64_t row, int streams) {
  UNROLLED for (int i = 0; i < count; ++i) {
    const int width = widths[i];
    uint32_t *start = results[i] + row * width;
    if (width < lanes) {
      for (int column = 0; column < width; ++column)
        start[column] = digest->wide[0];
      continue;
    }
    UNROLLED for (int column = 0; column < width; column += lanes) {
      if (streams && width % wordsPerLine == 0)
        stream(start + column, digest->wide);
      else
        memcpy(start + vectorStart(column, width), &digest->wide, sizeof digest->wide);
    }
  }
}

INLINE int64_t wordsInWholeLines(const int *widths, int count) {
  int64_t words = 0;
  for (int i = 0; i < count; ++i)
    words += widths[i] % wordsPerLine == 0 ? widths[i] : 0;
  return words;
}

static uint32_t sweep(const Problem problem, int64_t firstNode, int64_t endNode) {
  const int64_t lastEdge = problem.offsets[problem.numNodes] - 1;
  const int prefetchDistance =
      srcWidths[0] > wordsInFlight / 8
          ? 8
          : wordsInFlight / (srcWidths[0] < wordsPerLine ? wordsPerLine : srcWidths[0]);
  // As Edgewise does, large results of whole cache lines bypass the caches.
  const int streams =
      problem.numNodes * wordsInWholeLines(nodeResultWidths, COUNT(nodeResultWidths)) +
          (lastEdge + 1) * wordsInWholeLines(edgeResultWidths, COUNT(edgeResultWidths)) >=
      streamingWords;
  Digest digest = {{0}, 0};
  for (int64_t node = firstNode; node < endNode; ++node) {
    readRows(&digest, problem.dstRows, dstWidths, COUNT(dstWidths), node);
    for (int64_t edge = problem.offsets[node], end = problem.offsets[node + 1]; edge < end;
         ++edge) {
      const int64_t ahead = edge + prefetchDistance < lastEdge ? edge + prefetchDistance : lastEdge;
      prefetchRows(problem.srcRows, srcWidths, COUNT(srcWidths), problem.sources[ahead]);
      readRows(&digest, problem.srcRows, srcWidths, COUNT(srcWidths), problem.sources[edge]);
      readRows(&digest, problem.edgeRows, edgeWidths, COUNT(edgeWidths), edge);
      writeRows(&digest, problem.edgeResults, edgeResultWidths, COUNT(edgeResultWidths), edge,
                streams);
    }
    writeRows(&digest, problem.nodeResults, nodeResultWidths, COUNT(nodeResultWidths), node,
              streams);
  }
  for (int lane = 0; lane < lanes; ++lane)
    digest.narrow ^= digest.wide[lane];
  return digest.narrow;
}

// Chunks hold equal numbers of edges plus nodes.
static int64_t chunkStart(const Problem *problem, int64_t chunk, int64_t chunks) {
  const int64_t work = (problem->offsets[problem->numNodes] + problem->numNodes) * chunk / chunks;
  int64_t low = 0, high = problem->numNodes;
  while (low < high) {
    const int64_t middle = (low + high) / 2;
    if (problem->offsets[middle] + middle < work)
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

uint32_t touchRows(const int32_t *offsets, const int32_t *sources, const uint32_t *const *srcRows,
                   const uint32_t *const *dstRows, const uint32_t *const *edgeRows,
                   uint32_t *const *nodeResults, uint32_t *const *edgeResults, int numNodes,
                   int threads) {
  const Problem problem = {offsets,  sources,     srcRows,     dstRows,
                           edgeRows, nodeResults, edgeResults, numNodes};
  const int chunks = threads * chunksPerThread;
  uint32_t digest = 0;
#pragma omp parallel for num_threads(threads) schedule(dynamic) reduction(^ : digest)
  for (int chunk = 0; chunk < chunks; ++chunk)
    digest ^= sweep(problem, chunkStart(&problem, chunk, chunks),
                    chunkStart(&problem, chunk + 1, chunks));
  return digest;
}
