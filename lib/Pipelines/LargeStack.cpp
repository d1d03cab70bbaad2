#include "lib/Pipelines/LargeStack.h"

#include "llvm/Support/ErrorHandling.h"

#include <pthread.h>
#include <sys/mman.h>

#include <exception>
#include <mutex>
#include <new>

namespace edgewise {
namespace {

constexpr size_t kStackBytes = size_t{512} << 20;
/// Enough for an ordinary program. LLVM is not written to survive a failed allocation, so it is
/// safer not to start.
constexpr size_t kHeapBytes = size_t{96} << 20;

bool canMap(size_t bytes) {
  void *pages = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return pages != MAP_FAILED && munmap(pages, bytes) == 0;
}

thread_local bool isCompiling = false;

[[noreturn]] void abandonCompiling() {
  isCompiling = false; // Throwing allocates too.
  throw std::bad_alloc();
}

struct Job {
  llvm::function_ref<void()> body;
  std::exception_ptr thrown = nullptr;
};

void *runJob(void *opaque) {
  Job &job = *static_cast<Job *>(opaque);
  isCompiling = true;
  try {
    job.body();
  } catch (...) {
    job.thrown = std::current_exception();
  }
  return nullptr;
}

} // namespace

void runWithLargeStack(llvm::function_ref<void()> body) {
  // By default LLVM's containers end the process. The libraries have an LLVM of their own, so this
  // does not reach a host's.
  static std::once_flag once;
  std::call_once(once, [] {
    llvm::install_bad_alloc_error_handler([](void *, const char *, bool) { abandonCompiling(); });
  });
  if (!canMap(kStackBytes + kHeapBytes))
    throw std::bad_alloc();

  // `llvm::thread` ends the process if it cannot start.
  Job job{body};
  pthread_t thread{};
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kStackBytes);
  int error = pthread_create(&thread, &attributes, runJob, &job);
  pthread_attr_destroy(&attributes);
  if (error != 0)
    throw std::bad_alloc();
  pthread_join(thread, nullptr);
  if (job.thrown)
    std::rethrow_exception(job.thrown);
}

} // namespace edgewise

// MLIR allocates ops without checking for NULL. Where it is linked statically, it calls this.
// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" [[gnu::weak]] void *__real_malloc(size_t bytes);
extern "C" void *__wrap_malloc(size_t bytes) {
  void *memory = __real_malloc(bytes);
  if (!memory && bytes > 0 && edgewise::isCompiling)
    edgewise::abandonCompiling();
  return memory;
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)
