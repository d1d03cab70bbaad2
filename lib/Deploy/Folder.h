// What a program needs of a module that is compiled ahead of time.
#ifndef EDGEWISE_LIB_DEPLOY_FOLDER_H
#define EDGEWISE_LIB_DEPLOY_FOLDER_H

#include "lib/Pipelines/Compile.h"

namespace edgewise {

bool isCIdentifier(llvm::StringRef text);

/// Links a shared library. An empty `linker` is `cc`, or GCC for the object's architecture.
llvm::Expected<std::string> linkLibrary(llvm::StringRef object, llvm::StringRef linker,
                                        llvm::ArrayRef<llvm::StringRef> flags = {});

/// The contents of NAME.h, libNAME.so and libNAME.a.
struct Folder {
  std::string name, header, object;

  static llvm::Error checkName(llvm::StringRef name);
  /// As `edgewise::compile`.
  static mlir::FailureOr<Folder> compile(std::unique_ptr<llvm::MemoryBuffer> source,
                                         PipelineOptions options, llvm::StringRef name,
                                         llvm::raw_ostream &errors, Listeners listeners);
  /// Writes nothing unless both libraries can be made.
  llvm::Error write(llvm::StringRef path, llvm::StringRef linker) const;
};

} // namespace edgewise

#endif
