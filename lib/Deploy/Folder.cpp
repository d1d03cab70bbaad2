#include "lib/Deploy/Folder.h"

#include "lib/Deploy/Header.h"
#include "lib/Target/Tool.h"

#include "llvm/Object/ArchiveWriter.h"
#include "llvm/Object/ObjectFile.h"
#include "llvm/Support/Program.h"
#include "llvm/Support/Regex.h"
#include "llvm/TargetParser/Host.h"

using namespace llvm;

namespace edgewise {

static std::string symbolOf(StringRef name) { return (name + "_module").str(); }

bool isCIdentifier(StringRef text) { return Regex("^[A-Za-z_][A-Za-z0-9_]*$").match(text); }

static std::string linkerFor(StringRef code) {
  Triple::ArchType architecture =
      cantFail(object::ObjectFile::createObjectFile({code, ""}))->getArch();
  if (architecture == Triple(sys::getProcessTriple()).getArch())
    return "cc";
  return architecture == Triple::aarch64 ? "aarch64-linux-gnu-gcc" : "x86_64-linux-gnu-gcc";
}

Expected<std::string> linkLibrary(StringRef object, StringRef linker, ArrayRef<StringRef> flags) {
  std::string name = linker.empty() ? linkerFor(object) : linker.str();
  ErrorOr<std::string> program = sys::findProgramByName(name);
  if (!program)
    return createStringError("linking a library needs '" + name +
                             "' on the PATH; --emit=object does not");
  SmallVector<StringRef> all{"-shared", "-lm"};
  append_range(all, flags);
  return runTool(*program, all, object, "o");
}

Error Folder::checkName(StringRef name) {
  if (!isCIdentifier(name))
    return createStringError("the name needs to be a C identifier, got '" + name + "'");
  if ((name + "_").str().starts_with("ew_"))
    return createStringError("the name '" + name + "' has the runtime's prefix; choose another");
  return Error::success();
}

mlir::FailureOr<Folder> Folder::compile(std::unique_ptr<MemoryBuffer> source,
                                        PipelineOptions options, StringRef name,
                                        raw_ostream &errors, Listeners listeners) {
  Folder folder{name.str(), {}, {}};
  options.symbol = symbolOf(name);
  listeners.onKernels = [&](mlir::ModuleOp module) {
    folder.header = writeHeader(module, name, options.symbol);
  };
  mlir::FailureOr<std::string> object =
      edgewise::compile(std::move(source), options, CodeFormat::Object, errors, listeners);
  if (failed(object))
    return mlir::failure();
  if (folder.header.empty()) {
    errors << "error: the module is lowered already, so no header can be written for it\n";
    return mlir::failure();
  }
  folder.object = std::move(*object);
  return folder;
}

Error Folder::write(StringRef path, StringRef linker) const {
  // Only the shared library has the loader's symbol, so a program can link many static ones.
  Expected<std::string> shared = linkLibrary(
      object, linker,
      {"-Wl,-soname,lib" + name + ".so", "-Wl,--defsym," EW_MODULE_SYMBOL "=" + symbolOf(name)});
  if (!shared)
    return shared.takeError();
  std::string memberName = name + ".o";
  NewArchiveMember member(MemoryBufferRef(object, memberName));
  auto archive =
      writeArchiveToBuffer(member, SymtabWritingMode::NormalSymtab, object::Archive::K_GNU,
                           /*Deterministic=*/true, /*Thin=*/false);
  if (!archive)
    return archive.takeError();
  if (Error error = replaceFile(path + "/lib" + name + ".so", *shared))
    return error;
  if (Error error = replaceFile(path + "/lib" + name + ".a", (*archive)->getBuffer()))
    return error;
  return replaceFile(path + "/" + name + ".h", header);
}

} // namespace edgewise
