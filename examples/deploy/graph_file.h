/* Reads what `write_graph` in train.py writes. */
#ifndef EDGEWISE_EXAMPLES_GRAPH_FILE_H
#define EDGEWISE_EXAMPLES_GRAPH_FILE_H

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct GraphFile {
  int64_t edges, shape[2];
  int32_t *sources, *destinations;
  float *features;
} GraphFile;

static inline void *readArray(FILE *file, int64_t count, size_t elementBytes) {
  void *data = count >= 0 ? calloc((size_t)count + 1, elementBytes) : NULL;
  if (!data || fread(data, elementBytes, (size_t)count, file) != (size_t)count) {
    fprintf(stderr, "the graph's file is damaged\n");
    exit(EXIT_FAILURE);
  }
  return data;
}

static inline GraphFile readGraphFile(const char *path) {
  FILE *file = fopen(path, "rb");
  if (!file) {
    perror(path);
    exit(EXIT_FAILURE);
  }
  int64_t *counts = readArray(file, 3, sizeof(int64_t));
  GraphFile graph = {.edges = counts[1], .shape = {counts[0], counts[2]}};
  graph.sources = readArray(file, graph.edges, sizeof(int32_t));
  graph.destinations = readArray(file, graph.edges, sizeof(int32_t));
  graph.features = readArray(file, counts[0], (size_t)counts[2] * sizeof(float));
  free(counts);
  fclose(file);
  return graph;
}

static inline void releaseGraphFile(GraphFile graph) {
  free(graph.sources);
  free(graph.destinations);
  free(graph.features);
}

#endif
