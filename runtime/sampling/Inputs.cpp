#include "Inputs.h"

#include "../Transfer.h"

namespace edgewise::runtime {

End seedEnd(ew_direction direction) {
  if (direction != EW_IN_EDGES && direction != EW_OUT_EDGES)
    fail(EW_INVALID_ARGUMENT, "expected EW_IN_EDGES or EW_OUT_EDGES, got ", int(direction));
  return direction == EW_IN_EDGES ? Destination : Source;
}

const ew_graph &checkedGraph(const ew_graph *graph) {
  requireNonNull(graph, "graph");
  if (isGpu(graph->device()))
    fail(EW_INVALID_ARGUMENT, "sampling needs a graph on the CPU, got one on ",
         describe(graph->device()));
  return *graph;
}

void checkFanout(int64_t fanout) {
  if (fanout < -1)
    fail(EW_INVALID_ARGUMENT, "a fanout must be -1 or more, got ", fanout);
}

const ew_sampling &checkedSampling(const ew_sampling *sampling) {
  requireNonNull(sampling, "sampling");
  if (sampling->size != sizeof(ew_sampling))
    fail(EW_INVALID_ARGUMENT, "the sampling's size must be sizeof(ew_sampling), ",
         sizeof(ew_sampling), ", got ", sampling->size);
  checkFanout(sampling->fanout);
  if (sampling->cumulative && !sampling->weights)
    fail(EW_INVALID_ARGUMENT, "cumulative weights need the weights that they were made from");
  return *sampling;
}

Numbers::Numbers(const DLTensor *given, const char *name, Kind kind, int32_t rank) : name(name) {
  requireNonNull(given, name);
  tensor = *given;
  checkTensor(tensor, {name});
  auto is = [&](uint8_t code, uint8_t bits) { return sameDtype(tensor.dtype, {code, bits, 1}); };
  if (!is(kDLInt, 32) && !is(kDLInt, 64) &&
      (kind == Ids || !(is(kDLFloat, 32) || is(kDLFloat, 64) || is(kDLBool, 8))))
    fail(EW_WRONG_TYPE, name, ": expected dtype ", kind == Ids ? "" : "float32, float64, bool, ",
         "int32 or int64, got ", describe(tensor.dtype));
  if (tensor.ndim != rank)
    fail(EW_INVALID_ARGUMENT, name, ": expected a ", rank == 1 ? "vector" : "matrix",
         ", got shape ", describe(shapeOf(tensor)));
  if (isGpu(deviceOf(tensor)))
    fail(EW_INVALID_ARGUMENT, name, ": expected a CPU tensor, got one on ",
         describe(deviceOf(tensor)));
  elements = denseElements(cpu(), tensor, spare);
}

void Numbers::requireOnePerEdge(const ew_graph &graph) const {
  if (length() != graph.numEdges())
    fail(EW_INVALID_ARGUMENT, name, ": expected one for each of the ", graph.numEdges(),
         " edges, got ", length());
}

IdArray readIds(const Numbers &ids, Range range, int64_t bits) {
  int64_t count = ids.length();
  requireCountFits(bits, count, "ids in a list");
  IdArray copy = allocateIds(cpu(), bits, count);
  withIdType(bits, [&]<typename Id>(Id) {
    for (int64_t position = 0; position < count; ++position) {
      int64_t id = ids.id(position);
      if (id < 0 || id >= range.count)
        fail(EW_INVALID_ARGUMENT, range.noun, " id ", id, " at position ", position,
             " is out of range: the graph has ", range.count, " ", range.noun,
             range.count == 1 ? "" : "s", range.ofType());
      idsOf<Id>(copy)[position] = Id(id);
    }
  });
  return copy;
}

} // namespace edgewise::runtime
