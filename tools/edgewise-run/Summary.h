#ifndef EDGEWISE_RUN_SUMMARY_H
#define EDGEWISE_RUN_SUMMARY_H

#include "edgewise/edgewise.hpp"

#include <ostream>

namespace edgewise::run {

std::string nameOf(DLDataType dtype);

/// Prints a tensor's dtype and shape, its range and mean, and its first values.
void printSummary(std::ostream &out, const Tensor &tensor);

} // namespace edgewise::run

#endif
