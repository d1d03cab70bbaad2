#include "Context.h"

#include "Status.h"
#include "Threads.h"

using namespace edgewise::runtime;

ew_status ew_context_create(ew_context **out) {
  return toStatus([&] {
    requireNonNull(out, "out");
    *out = new ew_context;
  });
}

ew_status ew_context_set_threads(ew_context *context, int32_t threads) {
  return toStatus([&] {
    requireNonNull(context, "context");
    if (threads < 0 || threads > maxThreads)
      fail(EW_INVALID_ARGUMENT, "expected a thread count from 0 to ", maxThreads, ", got ",
           threads);
    context->threads = threads;
  });
}

void ew_context_set_matmul(ew_context *context, ew_matmul_fn matmul, void *user) {
  if (!context)
    return;
  context->matmul = matmul;
  context->matmulUser = user;
}

void ew_context_set_allocator(ew_context *context, ew_allocate_fn allocate, void *user) {
  if (!context)
    return;
  context->allocate = allocate;
  context->allocateUser = user;
}

int64_t ew_context_workspace_bytes(const ew_context *context) {
  return context ? context->workspace.heldBytes() : 0;
}

void ew_context_release(ew_context *context) { delete context; }
