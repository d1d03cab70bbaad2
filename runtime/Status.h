// Failures are exceptions inside the runtime, and statuses at its edges.
#ifndef EDGEWISE_RUNTIME_STATUS_H
#define EDGEWISE_RUNTIME_STATUS_H

#include "edgewise/runtime.h"

#include <sstream>
#include <stdexcept>
#include <string>

namespace edgewise::runtime {

class Failure : public std::runtime_error {
public:
  Failure(ew_code code, const std::string &message) : std::runtime_error(message), code(code) {}
  ew_code code;
};

template <typename... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(ew_code code, const Parts &...parts) {
  std::ostringstream message;
  message.imbue(std::locale::classic());
  (message << ... << parts);
  throw Failure(code, message.str());
}

template <typename Pointer>
void requireNonNull(Pointer pointer, const char *parameter) {
  if (!pointer)
    fail(EW_INVALID_ARGUMENT, "'", parameter, "' must not be NULL");
}

/// Takes a callback's status, and throws unless it is success.
void throwIfFailed(ew_status status);

/// The status for the exception that is being handled.
ew_status currentFailure() noexcept;

template <typename Body>
ew_status toStatus(Body &&body) noexcept {
  try {
    body();
    return nullptr;
  } catch (...) {
    return currentFailure();
  }
}

} // namespace edgewise::runtime

#endif
