// What --describe prints.
#ifndef EDGEWISE_RUN_DESCRIPTION_H
#define EDGEWISE_RUN_DESCRIPTION_H

#include "edgewise/module_abi.h"

#include <ostream>
#include <string>

namespace edgewise::run {

/// Code that is loaded.
void printDescription(std::ostream &out, const ew_module_info &info);
/// A library, whether or not this CPU can run it.
void printDescription(std::ostream &out, const std::string &path);

} // namespace edgewise::run

#endif
