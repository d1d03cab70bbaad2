#include "Status.h"

#include <cstdlib>
#include <cstring>
#include <memory>
#include <new>

struct ew_status_impl {
  ew_code code;
  const char *message;
};

/// Reporting that memory ran out must not need any.
static ew_status_impl outOfMemory{EW_OUT_OF_MEMORY, "out of memory"};

ew_status ew_status_create(ew_code code, const char *message) {
  if (code == EW_OK)
    return nullptr;
  if (!message)
    message = "";
  size_t messageBytes = std::strlen(message) + 1;
  auto *memory = static_cast<char *>(std::malloc(sizeof(ew_status_impl) + messageBytes));
  if (!memory)
    return &outOfMemory;
  char *copy = memory + sizeof(ew_status_impl);
  std::memcpy(copy, message, messageBytes);
  return new (memory) ew_status_impl{code, copy};
}

ew_code ew_status_code(ew_status status) { return status ? status->code : EW_OK; }

const char *ew_status_message(ew_status status) { return status ? status->message : ""; }

void ew_status_release(ew_status status) {
  if (status != &outOfMemory)
    std::free(status);
}

namespace edgewise::runtime {

void throwIfFailed(ew_status status) {
  std::unique_ptr<ew_status_impl, decltype(&ew_status_release)> owner(status, ew_status_release);
  if (status)
    throw Failure(status->code, status->message);
}

ew_status currentFailure() noexcept {
  try {
    throw;
  } catch (const Failure &failure) {
    return ew_status_create(failure.code, failure.what());
  } catch (const std::bad_alloc &) {
    return &outOfMemory;
  } catch (const std::length_error &) {
    return &outOfMemory;
  } catch (const std::exception &exception) {
    return ew_status_create(EW_INTERNAL, exception.what());
  } catch (...) {
    return ew_status_create(EW_INTERNAL, "a callback threw an exception");
  }
}

} // namespace edgewise::runtime
