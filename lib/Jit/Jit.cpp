// The compiler's C API: compiles to an object in memory, and links that into the process.
#include "edgewise/jit.h"

#include "lib/Deploy/Folder.h"
#include "lib/Jit/Cache.h"
#include "lib/Jit/Eviction.h"
#include "lib/Target/Cpu.h"
#include "lib/Target/Tool.h"

#include "llvm/ExecutionEngine/Orc/ExecutionUtils.h"
#include "llvm/ExecutionEngine/Orc/LLJIT.h"
#include "llvm/Object/ObjectFile.h"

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
  // Cached code gets here without the compiler having run.
  registerTargets();
  auto jit = llvm::orc::LLJITBuilder().setPlatformSetUp(llvm::orc::setUpInactivePlatform).create();
  if (!jit)
    return internal(jit.takeError());
  auto file = llvm::object::ObjectFile::createObjectFile({object, ""});
  if (!file)
    return internal(file.takeError());
  if (llvm::Triple::ArchType built = (*file)->getArch();
      built != (*jit)->getTargetTriple().getArch())
    return fail(EW_BAD_MODULE, "code for " + llvm::Triple::getArchTypeName(built) +
                                   " cannot run on this machine; compile it ahead of time");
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

PipelineOptions pipelineFor(const ew_compile_options &options) {
  PipelineOptions pipeline{.lowering = options.lowering,
                           .cpu = options.cpu ? options.cpu : "",
                           .remarks = options.on_remark != nullptr,
                           .splitGradient = options.split_gradient != 0,
                           .gpuSchedule = options.gpu_schedule ? options.gpu_schedule : "",
                           .cpuSchedule = options.cpu_schedule ? options.cpu_schedule : ""};
  if (options.gpu)
    pipeline.gpus.emplace_back(options.gpu);
  for (const ew_gradient &gradient : llvm::ArrayRef(options.gradients, options.num_gradients))
    pipeline.gradients.push_back({{gradient.arguments, gradient.arguments + gradient.num_arguments},
                                  {gradient.results, gradient.results + gradient.num_results}});
  return pipeline;
}

bool hasItsLists(const ew_compile_options &options) {
  return (options.gradients || options.num_gradients == 0) &&
         llvm::all_of(llvm::ArrayRef(options.gradients, options.num_gradients),
                      [](const ew_gradient &gradient) {
                        return (gradient.arguments || gradient.num_arguments == 0) &&
                               (gradient.results || gradient.num_results == 0);
                      });
}

llvm::StringRef sourceNameOf(const ew_compile_options &options) {
  return options.source_name ? options.source_name : "<source>";
}

/// The compiler has a thread of its own, so what it says waits here for the caller's.
class Messages {
public:
  std::vector<std::string> remarks;

  /// Calls `body(errors, listeners)`, which returns a `FailureOr`.
  template <typename Body>
  auto collect(Body body) {
    Listeners listeners{[&](const std::string &remark) { remarks.push_back(remark); },
                        [&](const ew_diagnostic &diagnostic) {
                          diagnostics.push_back({diagnostic, diagnostic.file, diagnostic.message});
                        }};
    llvm::raw_string_ostream stream(errors);
    return withLargeStack([&] { return body(stream, listeners); });
  }

  void deliver(const ew_compile_options &options) {
    if (options.on_remark)
      for (const std::string &remark : remarks)
        options.on_remark(options.user, remark.c_str());
    if (!options.on_diagnostic)
      return;
    for (auto &[diagnostic, file, message] : diagnostics) {
      diagnostic.file = file.c_str();
      diagnostic.message = message.c_str();
      options.on_diagnostic(options.user, &diagnostic);
    }
  }

  ew_status refusal() const { return fail(EW_COMPILE_ERROR, llvm::StringRef(errors).rtrim()); }

private:
  struct Kept {
    ew_diagnostic diagnostic;
    std::string file, message;
  };
  std::vector<Kept> diagnostics;
  std::string errors;
};

ew_status compileAndLink(llvm::StringRef source, const ew_compile_options &options,
                         ew_module **out) {
  PipelineOptions pipeline = pipelineFor(options);
  std::optional<CacheEntry> entry;
  uint64_t cacheBytes = 0;
  if (options.cache_folder) {
    if (llvm::Error error = cacheLimit().moveInto(cacheBytes))
      return fail(EW_INVALID_ARGUMENT, llvm::toString(std::move(error)));
    entry.emplace(options.cache_folder, source, sourceNameOf(options), pipeline);
  }
  Messages messages;
  if (std::optional<Compiled> cached = entry ? entry->read() : std::nullopt) {
    messages.remarks = cached->remarks;
    messages.deliver(options);
    return link(cached->object, out);
  }
  mlir::FailureOr<std::string> object =
      messages.collect([&](llvm::raw_ostream &errors, const Listeners &listeners) {
        return compile(llvm::MemoryBuffer::getMemBufferCopy(source, sourceNameOf(options)),
                       pipeline, CodeFormat::Object, errors, listeners);
      });
  messages.deliver(options);
  if (failed(object))
    return messages.refusal();
  if (entry)
    entry->write({.object = *object, .remarks = messages.remarks}, cacheBytes);
  return link(*object, out);
}

ew_status compileToFolder(llvm::StringRef source, const ew_compile_options &options,
                          const char *path, const char *name) {
  if (llvm::Error error = Folder::checkName(name))
    return fail(EW_INVALID_ARGUMENT, llvm::toString(std::move(error)));
  PipelineOptions pipeline = pipelineFor(options);
  if (options.gpu) {
    auto architectures = llvm::split(options.gpu, ',');
    pipeline.gpus = std::vector<std::string>(architectures.begin(), architectures.end());
    pipeline.ptxas = findPtxas();
  }
  Messages messages;
  mlir::FailureOr<Folder> folder =
      messages.collect([&](llvm::raw_ostream &errors, const Listeners &listeners) {
        return Folder::compile(llvm::MemoryBuffer::getMemBufferCopy(source, sourceNameOf(options)),
                               pipeline, name, errors, listeners);
      });
  messages.deliver(options);
  if (failed(folder))
    return messages.refusal();
  if (llvm::Error error = folder->write(path, /*linker=*/""))
    return fail(EW_NOT_FOUND, llvm::toString(std::move(error)));
  return nullptr;
}

/// Calls `body` with checked options in this release's layout.
template <typename Body>
ew_status withOptions(const ew_compile_options *options, Body body) {
  ew_compile_options known{};
  if (options) {
    if (options->size < offsetof(ew_compile_options, gradients))
      return fail(EW_INVALID_ARGUMENT, "ew_compile_options.size is " + llvm::Twine(options->size) +
                                           "; set it to sizeof(ew_compile_options)");
    std::memcpy(&known, options, std::min(options->size, sizeof known));
  }
  if (!hasItsLists(known))
    return fail(EW_INVALID_ARGUMENT,
                "ew_compile_options.gradients has a NULL list that is not empty");
  unsigned lowering = 0;
  std::memcpy(&lowering, &known.lowering, sizeof lowering);
  if (lowering > EW_LOWERING_SPARSIFIER)
    return fail(EW_INVALID_ARGUMENT, "unknown lowering " + llvm::Twine(lowering));
  try {
    return body(known);
  } catch (const std::bad_alloc &) {
    return ew_status_create(EW_OUT_OF_MEMORY, "out of memory while compiling");
  }
}

} // namespace
} // namespace edgewise

ew_status ew_compile(const char *source, size_t length, const ew_compile_options *options,
                     ew_module **out) {
  if (!out || (!source && length != 0))
    return edgewise::fail(EW_INVALID_ARGUMENT,
                          "ew_compile needs a source and a place for the module, got NULL");
  return edgewise::withOptions(options, [&](const ew_compile_options &known) {
    return edgewise::compileAndLink({source, length}, known, out);
  });
}

ew_status ew_compile_to_folder(const char *source, size_t length, const ew_compile_options *options,
                               const char *folder, const char *name) {
  if (!folder || !name || (!source && length != 0))
    return edgewise::fail(EW_INVALID_ARGUMENT,
                          "ew_compile_to_folder needs a source, a folder and a name, got NULL");
  return edgewise::withOptions(options, [&](const ew_compile_options &known) {
    return edgewise::compileToFolder({source, length}, known, folder, name);
  });
}
