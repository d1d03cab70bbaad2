// The compiler's C API: compiles to an object in memory, and links that into the process.
#include "edgewise/jit.h"

#include "lib/Pipelines/Compile.h"

#include "llvm/ExecutionEngine/Orc/ExecutionUtils.h"
#include "llvm/ExecutionEngine/Orc/LLJIT.h"

#include <cstring>

namespace edgewise {
namespace {

ew_status fail(ew_code code, const llvm::Twine &message) {
  return ew_status_create(code, message.str().c_str());
}

/// Each module has a JIT of its own, so that releasing it frees its code.
ew_status link(const std::string &object, ew_module **out) {
  auto internal = [](llvm::Error error) {
    return fail(EW_INTERNAL, llvm::toString(std::move(error)));
  };
  auto jit = llvm::orc::LLJITBuilder().setPlatformSetUp(llvm::orc::setUpInactivePlatform).create();
  if (!jit)
    return internal(jit.takeError());
  // A host that loaded Edgewise privately need not have these among its global symbols.
  for (const char *library : {"libm.so.6", "libgcc_s.so.1"}) {
    auto symbols = llvm::orc::DynamicLibrarySearchGenerator::Load(library, /*GlobalPrefix=*/0);
    if (!symbols)
      return internal(symbols.takeError());
    (*jit)->getMainJITDylib().addGenerator(std::move(*symbols));
  }
  if (llvm::Error error = (*jit)->addObjectFile(llvm::MemoryBuffer::getMemBufferCopy(object)))
    return internal(std::move(error));
  auto info = (*jit)->lookup(EW_MODULE_SYMBOL);
  if (!info)
    return internal(info.takeError());

  auto unload = [](void *owner) { delete static_cast<llvm::orc::LLJIT *>(owner); };
  ew_status status = ew_module_wrap(info->toPtr<const ew_module_info *>(), unload, jit->get(), out);
  if (!status)
    std::ignore = jit->release();
  return status;
}

ew_status compileAndLink(llvm::StringRef source, const ew_compile_options &options,
                         ew_module **out) {
  PipelineOptions pipeline{.lowering = options.lowering,
                           .cpu = options.cpu ? options.cpu : "",
                           .remarks = options.on_remark != nullptr};
  auto text = llvm::MemoryBuffer::getMemBufferCopy(source, options.source_name ? options.source_name
                                                                               : "<source>");
  std::string errors;
  std::vector<std::string> remarks;
  mlir::FailureOr<std::string> object = withLargeStack([&] {
    llvm::raw_string_ostream stream(errors);
    return compile(std::move(text), pipeline, CodeFormat::Object, stream,
                   [&](const std::string &remark) { remarks.push_back(remark); });
  });
  if (options.on_remark)
    for (const std::string &remark : remarks)
      options.on_remark(options.user, remark.c_str());
  if (mlir::failed(object))
    return fail(EW_COMPILE_ERROR, llvm::StringRef(errors).rtrim());
  return link(*object, out);
}

} // namespace
} // namespace edgewise

ew_status ew_compile(const char *source, size_t length, const ew_compile_options *options,
                     ew_module **out) {
  using edgewise::fail;
  if (!out || (!source && length != 0))
    return fail(EW_INVALID_ARGUMENT,
                "ew_compile needs a source and a place for the module, got NULL");
  ew_compile_options known{};
  if (options) {
    if (options->size < sizeof known)
      return fail(EW_INVALID_ARGUMENT, "ew_compile_options.size is " + llvm::Twine(options->size) +
                                           "; set it to sizeof(ew_compile_options)");
    std::memcpy(&known, options, sizeof known);
  }
  unsigned lowering = 0;
  std::memcpy(&lowering, &known.lowering, sizeof lowering);
  if (lowering > EW_LOWERING_SPARSIFIER)
    return fail(EW_INVALID_ARGUMENT, "unknown lowering " + llvm::Twine(lowering));
  try {
    return edgewise::compileAndLink({source, length}, known, out);
  } catch (const std::bad_alloc &) {
    return ew_status_create(EW_OUT_OF_MEMORY, "out of memory while compiling");
  }
}
