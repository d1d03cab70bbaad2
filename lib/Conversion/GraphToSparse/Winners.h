// Recognises the search for the edge that attains a maximum or a minimum.
#ifndef EDGEWISE_LIB_CONVERSION_GRAPHTOSPARSE_WINNERS_H
#define EDGEWISE_LIB_CONVERSION_GRAPHTOSPARSE_WINNERS_H

#include "lib/Dense/DenseOp.h"

namespace edgewise::cpu {

/// A mailbox's ids ascend, so the sweep of `extreme` can find the least of those that attain it.
struct Winner {
  OpResult extreme;
  /// Each edge's id, in the shape of the extreme.
  Access ids;

  /// Matches the minimum of `s == extreme(s) or s is NaN ? id : none`.
  static std::optional<Winner> match(OpResult reduction);
};

} // namespace edgewise::cpu

#endif
