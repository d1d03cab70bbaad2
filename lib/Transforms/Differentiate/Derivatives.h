// The derivatives of scalar ops and of combiners. At a kink or a tie they are PyTorch's.
#ifndef EDGEWISE_LIB_TRANSFORMS_DIFFERENTIATE_DERIVATIVES_H
#define EDGEWISE_LIB_TRANSFORMS_DIFFERENTIATE_DERIVATIVES_H

#include "lib/Dense/Terms.h"

namespace edgewise {

/// One op at a point. All terms have one shape.
struct Derivation {
  SmallVector<Term> operands;
  Term result, cotangent;
};

/// Whether the scalar op's result changes smoothly with its floating-point operands anywhere.
bool hasDerivative(Operation *scalar);
/// The cotangent of one operand, or nothing if the op has no rule.
std::optional<Term> operandCotangent(TermBuilder &terms, Operation *scalar, const Derivation &at,
                                     unsigned operand);

/// The cotangent of `y` in `numerator / (1 + exp(y))`, whose operands are the numerator and that
/// sum. The chain rule would multiply 0 by infinity once `exp` overflows.
Term logisticCotangent(TermBuilder &terms, const Derivation &at);

/// Reduces a term as the op being differentiated does, and gives each element its group's result.
using GroupReducer = function_ref<Term(Combiner, const Term &)>;
/// The cotangent of a reduction's input. Elements that tie for an extreme share it evenly.
Term reducedCotangent(TermBuilder &terms, Combiner combiner, const Derivation &at,
                      GroupReducer reduceGroups);

} // namespace edgewise

#endif
