// The caller's tensors, checked and read.
#ifndef EDGEWISE_RUNTIME_SAMPLING_INPUTS_H
#define EDGEWISE_RUNTIME_SAMPLING_INPUTS_H

#include "../Graph.h"
#include "../Ids.h"
#include "../Tensor.h"
#include "edgewise/sampling.h"

namespace edgewise::runtime {

/// The end of its edges that a seed is.
End seedEnd(ew_direction direction);
/// Fails unless the graph is there, and on the CPU.
const ew_graph &checkedGraph(const ew_graph *graph);
void checkFanout(int64_t fanout);
const ew_sampling &checkedSampling(const ew_sampling *sampling);

/// A tensor on the CPU, as dense elements.
class Numbers {
public:
  enum Kind { Ids, Any };
  Numbers(const DLTensor *tensor, const char *name, Kind kind, int32_t rank = 1);

  int64_t length(int axis = 0) const { return tensor.shape[axis]; }
  /// Fails unless it has an element for each edge.
  void requireOnePerEdge(const ew_graph &graph) const;
  /// Only for `Ids`.
  int64_t id(int64_t index) const {
    return tensor.dtype.bits == 32 ? as<int32_t>()[index] : as<int64_t>()[index];
  }

  /// Calls `body` with a pointer to the elements. A boolean is a byte.
  template <typename Body>
  void visit(Body body) const {
    if (tensor.dtype.code == kDLBool)
      return body(as<uint8_t>());
    if (tensor.dtype.code == kDLFloat)
      return tensor.dtype.bits == 32 ? body(as<float>()) : body(as<double>());
    return tensor.dtype.bits == 32 ? body(as<int32_t>()) : body(as<int64_t>());
  }

private:
  template <typename Element>
  const Element *as() const {
    return static_cast<const Element *>(elements);
  }

  DLTensor tensor;
  const char *name;
  Buffer spare;
  const void *elements;
};

/// The things that ids name, for checks and their messages.
struct Range {
  int64_t count;
  /// Such as "node".
  const char *noun;
  const char *type = nullptr;

  /// Such as " of type 'user'", or nothing.
  std::string ofType() const { return type ? " of type '" + std::string(type) + "'" : ""; }
};

/// A checked copy, of the given width.
IdArray readIds(const Numbers &ids, Range range, int64_t bits);

template <typename Id>
Id *idsOf(const IdSpan &ids) {
  return static_cast<Id *>(ids.data);
}

} // namespace edgewise::runtime

#endif
