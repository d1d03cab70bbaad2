// The adjoint of reading a tensor through an affine map.
#ifndef EDGEWISE_LIB_TRANSFORMS_DIFFERENTIATE_SCATTER_H
#define EDGEWISE_LIB_TRANSFORMS_DIFFERENTIATE_SCATTER_H

#include "lib/Dense/Terms.h"

namespace edgewise {

/// Sums `term` along the loops that `access` ignores, which are left with extent 1.
Term sumAlongIgnoredLoops(TermBuilder &terms, const Term &term, const Access &access);

/// `term` has an element for each iteration of the loops. The result has the shape of the accessed
/// tensor, and each of its elements is the sum over the iterations that read it.
Term scatter(TermBuilder &terms, const Term &term, const Access &access);

} // namespace edgewise

#endif
