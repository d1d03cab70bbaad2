// Keeps the runtime from loading any code, and makes a huge allocation fail at once.
#include <sys/resource.h>

#include <cstdlib>
#include <new>

extern "C" {

[[gnu::visibility("default")]] void *dlopen(const char *, int) noexcept { return nullptr; }

[[gnu::visibility("default")]] char *dlerror() noexcept {
  static char reason[] = "a fuzzer loads no code";
  return reason;
}

#if __has_feature(address_sanitizer)
[[gnu::visibility("default")]] const char *__asan_default_options() {
  return "allocator_may_return_null=1:max_allocation_size_mb=32:alloc_dealloc_mismatch=0";
}
#else
// NOLINTNEXTLINE(readability-identifier-naming)
[[gnu::visibility("default")]] int LLVMFuzzerInitialize(int *, char ***) {
  rlimit limit{1 << 30, 1 << 30};
  return setrlimit(RLIMIT_DATA, &limit);
}
#endif
}

#if __has_feature(address_sanitizer)
// The sanitizer's own ends the process, where the standard one throws.
void *operator new(size_t bytes) {
  if (void *memory = std::malloc(bytes))
    return memory;
  throw std::bad_alloc();
}
#endif
