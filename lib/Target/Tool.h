#ifndef EDGEWISE_LIB_TARGET_TOOL_H
#define EDGEWISE_LIB_TARGET_TOOL_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/Error.h"

namespace edgewise {

/// Runs `program INPUT flags -o OUTPUT` on a temporary file that ends in `suffix` and holds
/// `input`, and returns the output. The program's messages go to standard error.
llvm::Expected<std::string> runTool(llvm::StringRef program, llvm::ArrayRef<llvm::StringRef> flags,
                                    llvm::StringRef input, llvm::StringRef suffix);

/// The CUDA Toolkit's assembler, through CUDA_HOME, CUDA_PATH or PATH. Empty if there is none.
std::string findPtxas();

/// Replaces a file in one step. LLVM's own writers would install signal handlers in the host.
llvm::Error replaceFile(const llvm::Twine &path, llvm::StringRef contents);

} // namespace edgewise

#endif
