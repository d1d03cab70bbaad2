#include "Context.h"

#include "Status.h"
#include "Threads.h"
#include "cuda/Device.h"

using namespace edgewise;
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

void ew_context_set_interrupt(ew_context *context, ew_interrupt_fn interrupt, void *user) {
  if (!context)
    return;
  context->interrupt = interrupt;
  context->interruptUser = user;
}

template <typename Allocate, typename Free>
static void requireBothOrNeither(const char *kind, Allocate allocate, Free free) {
  if (!allocate != !free)
    fail(EW_INVALID_ARGUMENT, "a ", kind, " allocator needs both functions or neither, but '",
         allocate ? "free" : "allocate", "' is NULL");
}

ew_status ew_context_set_host_allocator(ew_context *context, ew_host_allocate_fn allocate,
                                        ew_host_free_fn free, void *user) {
  return toStatus([&] {
    requireNonNull(context, "context");
    requireBothOrNeither("host", allocate, free);
    if (context->inCall)
      fail(EW_INVALID_ARGUMENT, "the allocator cannot change during a call");
    context->heap = Heap::create({allocate, free, user});
    context->workspace = {};
    context->sampling = {};
  });
}

ew_status ew_context_set_device(ew_context *context, int32_t device) {
  return toStatus([&] {
    requireNonNull(context, "context");
    if (device != -1)
      cuda::findDevice(device);
    context->device = device;
  });
}

void ew_context_set_stream(ew_context *context, void *stream) {
  if (context)
    context->cuda.stream = stream;
}

ew_status ew_context_set_device_allocator(ew_context *context, ew_device_allocate_fn allocate,
                                          ew_device_free_fn free, void *user) {
  return toStatus([&] {
    requireNonNull(context, "context");
    requireBothOrNeither("device", allocate, free);
    context->cuda = {context->cuda.stream, allocate, free, user};
  });
}

ew_status ew_context_synchronize(ew_context *context) {
  return toStatus([&] {
    requireNonNull(context, "context");
    auto [device, mark] = context->lastCall;
    if (!device)
      return;
    cuda::Device::Current current(*device);
    cuda::check(cuda::driver().cuEventSynchronize(mark), "finish the work on cuda:", device->index);
  });
}

int64_t ew_context_workspace_bytes(const ew_context *context) {
  if (!context)
    return 0;
  int64_t bytes =
      context->workspace.heldBytes() + context->sampling.heldBytes() + context->heap->idleBytes();
  for (const auto &[device, workspace] : context->deviceWorkspaces)
    bytes += workspace.blocks.heldBytes();
  return bytes;
}

void ew_context_release(ew_context *context) { delete context; }
