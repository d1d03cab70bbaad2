// What the native fuzzers share.
#ifndef EDGEWISE_TEST_FUZZ_SUPPORT_H
#define EDGEWISE_TEST_FUZZ_SUPPORT_H

#include "edgewise/runtime.h"

#include <string>
#include <string_view>

namespace edgewise::fuzz {

/// Ends the process, so that libFuzzer keeps the input.
void require(bool holds, std::string_view rule, std::string_view detail = {});

/// Releases the status. A refusal must have a message, and must not be an internal error.
bool succeeds(ew_status status);

/// Reads every byte, for the sanitizer to see.
std::string bytesAt(const void *data, int64_t count);
/// The same for a dense tensor on the CPU.
std::string bytesOf(const DLTensor &tensor);
/// The same, and frees it.
std::string take(DLManagedTensorVersioned *tensor);

/// The path of a file in memory that has these contents, until the next call.
std::string fileWith(std::string_view contents);

} // namespace edgewise::fuzz

#endif
