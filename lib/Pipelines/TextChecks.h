#ifndef EDGEWISE_LIB_PIPELINES_TEXTCHECKS_H
#define EDGEWISE_LIB_PIPELINES_TEXTCHECKS_H

#include "mlir/IR/MLIRContext.h"
#include "llvm/Support/SourceMgr.h"

#include <optional>
#include <string>

namespace edgewise {

struct TextFault {
  /// Points into the text.
  const char *position;
  std::string message;
};

/// The first mistake in IR text that would crash MLIR's parser, rather than get an error from it.
std::optional<TextFault> findParserHazard(llvm::StringRef text);

/// Reports that mistake, if the main file has one.
llvm::LogicalResult checkText(const llvm::SourceMgr &sources, mlir::MLIRContext &context);

} // namespace edgewise

#endif
