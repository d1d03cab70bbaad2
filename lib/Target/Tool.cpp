#include "lib/Target/Tool.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FileUtilities.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/Program.h"

using namespace llvm;

Expected<std::string> edgewise::runTool(StringRef program, ArrayRef<StringRef> flags,
                                        StringRef input, StringRef suffix) {
  SmallString<128> inputPath, outputPath;
  if (std::error_code error = sys::fs::createTemporaryFile("edgewise", suffix, inputPath))
    return createFileError(inputPath, error);
  FileRemover inputRemover(inputPath);
  if (std::error_code error = sys::fs::createTemporaryFile("edgewise", "out", outputPath))
    return createFileError(outputPath, error);
  FileRemover outputRemover(outputPath);
  if (std::error_code error = sys::writeFileWithEncoding(inputPath, input))
    return createFileError(inputPath, error);

  SmallVector<StringRef> command{program, inputPath, "-o", outputPath};
  command.insert(command.begin() + 2, flags.begin(), flags.end());
  std::string reason;
  if (int status = sys::ExecuteAndWait(program, command, std::nullopt, {}, 0, 0, &reason))
    return createStringError("'" + program + "' failed with status " + Twine(status) +
                             (reason.empty() ? "" : ": ") + reason);
  auto output = MemoryBuffer::getFile(outputPath);
  if (!output)
    return createFileError(outputPath, output.getError());
  return (*output)->getBuffer().str();
}

std::string edgewise::findPtxas() {
  for (StringRef variable : {"CUDA_HOME", "CUDA_PATH"})
    if (auto home = sys::Process::GetEnv(variable);
        home && sys::fs::can_execute(*home + "/bin/ptxas"))
      return *home + "/bin/ptxas";
  ErrorOr<std::string> path = sys::findProgramByName("ptxas");
  return path ? *path : "";
}

Error edgewise::replaceFile(const Twine &path, StringRef contents) {
  // A '%' in the path itself would be taken for a random digit.
  std::string temporary = (path + "." + Twine(sys::Process::GetRandomNumber())).str();
  std::error_code error;
  raw_fd_ostream stream(temporary, error, sys::fs::CD_CreateNew);
  if (error)
    return createFileError(path, error);
  FileRemover remover(temporary);
  stream << contents;
  stream.close();
  error = stream.has_error() ? stream.error() : sys::fs::rename(temporary, path);
  stream.clear_error();
  return error ? createFileError(path, error) : Error::success();
}
