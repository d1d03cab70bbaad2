// The samplers, and the edges that they leave in a context's scratch.
#ifndef EDGEWISE_RUNTIME_SAMPLING_SAMPLE_H
#define EDGEWISE_RUNTIME_SAMPLING_SAMPLE_H

#include "../CpuProcessor.h"
#include "IdTable.h"
#include "Inputs.h"
#include "Scratch.h"

/// A compressed format's places, ordered within each row by tag, and their tags.
struct ew_tag_order {
  const edgewise::runtime::Compressed *rows;
  int64_t numTags;
  edgewise::runtime::IdArray places, tags;
};

namespace edgewise::runtime {

/// What every sampler is given, checked.
struct Task {
  /// `type` names the seeds' type in messages.
  Task(ew_context &context, const ew_graph *graph, const DLTensor *seeds,
       const ew_sampling *sampling, const char *type = nullptr);

  const ew_graph &graph;
  const ew_sampling &sampling;
  SamplingScratch &scratch;
  CpuProcessor processor;
  /// The end that the seeds are, and the edges grouped by it.
  End end;
  const Compressed &rows;
  IdArray seeds;
  /// The edges to exclude, and the nodes whose rows hold them.
  IdTable excluded, rowsWithExcluded;
};

/// Chosen edges, seed by seed. They last until the context's next sample.
struct Sample {
  /// Where each seed's edges start, as in a compressed format.
  Buffer offsets;
  int64_t numEdges = 0;

  /// The edges of consecutive seeds, which lie in one lane.
  struct Run {
    const Lane *lane;
    int64_t first, count;
  };
  Vector<Run> runs;
};

Sample sampleNeighbors(Task &task);
/// One of `offsets` and `order` is null.
Sample sampleByType(Task &task, std::span<const int64_t> fanouts, const int64_t *offsets,
                    const ew_tag_order *order);
Sample sampleByBias(Task &task, const ew_tag_order &order, const Numbers &tagOffsets,
                    const Numbers &bias);
Sample selectTop(Task &task, bool ascending);

ew_tag_order sortByTag(Processor &processor, const ew_graph &graph, End end, const Numbers &tags,
                       int64_t numTags);
OwnedTensor edgesOf(const ew_tag_order &order);
OwnedTensor offsetsOf(const ew_tag_order &order);
/// Fails unless it was made for the task's graph and direction.
void requireFits(const ew_tag_order &order, const Task &task);

} // namespace edgewise::runtime

#endif
