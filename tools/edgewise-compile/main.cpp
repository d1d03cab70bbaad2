// Compiles IR ahead of time, to a shared library, an object, or a folder with libraries and a
// header.
#include "lib/Deploy/Folder.h"
#include "lib/Target/Tool.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/WithColor.h"

using namespace llvm;

namespace {

enum class Output { Library, Folder, Object, Assembly, LlvmIr, Ptx, Cubin };

cl::OptionCategory category("Options");
cl::opt<std::string> inputPath(cl::Positional, cl::Required,
                               cl::desc("<input.mlir, or - for standard input>"),
                               cl::cat(category));
cl::opt<std::string> outputPath("o", cl::Required, cl::desc("The file or folder to write"),
                                cl::value_desc("path"), cl::cat(category));
cl::opt<Output>
    output("emit", cl::desc("What to write; by default an object for a .o path, else a library"),
           cl::values(clEnumValN(Output::Library, "library", "A shared library"),
                      clEnumValN(Output::Folder, "folder", "NAME.h, libNAME.so and libNAME.a"),
                      clEnumValN(Output::Object, "object", "An object file"),
                      clEnumValN(Output::Assembly, "assembly", "Assembly text"),
                      clEnumValN(Output::LlvmIr, "llvm", "Optimised LLVM IR"),
                      clEnumValN(Output::Ptx, "ptx", "The GPU kernels as text"),
                      clEnumValN(Output::Cubin, "cubin", "The GPU kernels as machine code")),
           cl::cat(category));
cl::opt<ew_lowering> lowering("lowering", cl::desc("How to make kernels"),
                              edgewise::loweringNames(), cl::init(EW_LOWERING_FUSED),
                              cl::cat(category));
cl::opt<std::string>
    cpu("cpu",
        cl::desc("By LLVM's name, such as x86-64-v3, or aarch64. Of several, joined by commas, the "
                 "loader takes the best. The default is this machine's, or with --gpu any"),
        cl::cat(category));
cl::opt<std::string> cpuSchedule("cpu-schedule", cl::value_desc("'prefetch-bytes=0'"),
                                 cl::desc("Tunes the CPU's kernels"), cl::cat(category));
cl::list<std::string> gpus("gpu", cl::CommaSeparated, cl::value_desc("sm_80,sm_90,sm_100"),
                           cl::desc("Compile for these NVIDIA architectures"), cl::cat(category));
cl::opt<std::string> gpuSchedule("gpu-schedule", cl::value_desc("'threads=256 in-flight=2'"),
                                 cl::desc("The options of --convert-graph-to-gpu"),
                                 cl::cat(category));
cl::opt<std::string> ptxas("ptxas", cl::value_desc("path"), cl::cat(category),
                           cl::desc("What makes cubins, or empty for PTX alone; by default found "
                                    "through CUDA_HOME, CUDA_PATH or PATH"));
cl::opt<std::string> symbol("symbol", cl::desc("The C name of an object's ew_module_info"),
                            cl::init(EW_MODULE_SYMBOL), cl::cat(category));
cl::opt<std::string> name("name", cl::cat(category),
                          cl::desc("A folder's NAME; by default the input's, without its suffix"));
cl::opt<std::string> linker("linker", cl::value_desc("program"), cl::cat(category),
                            cl::desc("The C compiler that links; by default cc or a cross GCC"));
cl::opt<bool> remarks("remarks", cl::desc("Report each reordering and fusion decision"),
                      cl::cat(category));

cl::list<std::string> gradients("gradient", cl::ValueOptional, cl::value_desc("1,2"),
                                cl::cat(category),
                                cl::desc("Differentiate by these arguments, or by all "
                                         "floating-point ones; repeat it for a higher derivative"));
cl::opt<bool> splitGradient(
    "split", cl::init(true), cl::cat(category),
    cl::desc("Make NAME_forward and NAME_backward; --split=false makes NAME_gradient"));

Error addGpuOptions(edgewise::PipelineOptions &options) {
  options.gpus = gpus;
  options.gpuSchedule = gpuSchedule;
  if (Error error = checkOptions(options))
    return error;
  if ((output == Output::Ptx || output == Output::Cubin) && gpus.size() != 1)
    return createStringError("--emit=ptx and --emit=cubin need one architecture in --gpu, got " +
                             Twine(gpus.size()));
  if (gpus.empty() || output == Output::Ptx)
    return Error::success();
  options.ptxas = ptxas.getNumOccurrences() > 0 ? ptxas : edgewise::findPtxas();
  if (options.ptxas.empty() && output == Output::Cubin)
    return createStringError(
        "--emit=cubin needs the CUDA Toolkit's ptxas; set CUDA_HOME or --ptxas");
  if (options.ptxas.empty() && ptxas.getNumOccurrences() == 0)
    WithColor::note(errs(), "edgewise-compile")
        << "found no ptxas, so the module has only PTX, which the driver compiles when it loads; "
           "set CUDA_HOME or --ptxas for cubins\n";
  return Error::success();
}

Expected<edgewise::PipelineOptions> pipelineOptions() {
  edgewise::PipelineOptions options{lowering, cpu, symbol, remarks, {}, splitGradient};
  for (StringRef list : gradients) {
    edgewise::Gradient &gradient = options.gradients.emplace_back();
    for (StringRef number : split(list, ','))
      if (!list.empty() && number.trim().getAsInteger(10, gradient.arguments.emplace_back()))
        return createStringError("--gradient needs argument numbers, got '" + list + "'");
  }
  options.cpuSchedule = cpuSchedule;
  if (Error error = addGpuOptions(options))
    return error;
  return options;
}

/// Replaces the file in one step, so that a failure leaves the old one whole.
Error writeFile(StringRef path, StringRef contents) {
  return writeToOutput(path, [&](raw_ostream &stream) {
    stream << contents;
    return Error::success();
  });
}

edgewise::CodeFormat codeFormat() {
  switch (output) {
  case Output::Assembly:
    return edgewise::CodeFormat::Assembly;
  case Output::LlvmIr:
    return edgewise::CodeFormat::LlvmIr;
  case Output::Ptx:
    return edgewise::CodeFormat::Ptx;
  case Output::Cubin:
    return edgewise::CodeFormat::Cubin;
  default:
    return edgewise::CodeFormat::Object;
  }
}

void printRemark(const std::string &remark) { errs() << remark << "\n"; }

Error notWritten() { return createStringError("'" + outputPath + "' was not written"); }

Error writeFolder(std::unique_ptr<MemoryBuffer> source, const edgewise::PipelineOptions &options) {
  StringRef chosen = name.getNumOccurrences() > 0 ? name : sys::path::stem(inputPath);
  if (Error error = edgewise::Folder::checkName(chosen))
    return createStringError(toString(std::move(error)) + " (see --name)");
  mlir::FailureOr<edgewise::Folder> folder = edgewise::withLargeStack([&] {
    return edgewise::Folder::compile(std::move(source), options, chosen, errs(), {printRemark});
  });
  if (mlir::failed(folder))
    return notWritten();
  if (std::error_code error = sys::fs::create_directories(outputPath))
    return createFileError(outputPath, error);
  return folder->write(outputPath, linker);
}

Error run() {
  if (name.getNumOccurrences() > 0 && output != Output::Folder)
    return createStringError("--name is for --emit=folder");
  if (output.getNumOccurrences() == 0 && StringRef(outputPath).ends_with(".o"))
    output = Output::Object;
  if (!edgewise::isCIdentifier(symbol))
    return createStringError("--symbol needs a C identifier, got '" + symbol + "'");
  if ((output == Output::Library || output == Output::Folder) && symbol != EW_MODULE_SYMBOL)
    return createStringError(
        "--symbol is for objects; a library's name is fixed, so that it can be loaded");
  if (sys::fs::equivalent(inputPath, outputPath))
    return createStringError("'" + outputPath + "' is the input; choose another output");
  Expected<edgewise::PipelineOptions> options = pipelineOptions();
  if (!options)
    return options.takeError();
  auto source = MemoryBuffer::getFileOrSTDIN(inputPath);
  if (!source)
    return createFileError(inputPath, source.getError());
  if (output == Output::Folder)
    return writeFolder(std::move(*source), *options);

  mlir::FailureOr<std::string> code = edgewise::withLargeStack([&] {
    return edgewise::compile(std::move(*source), *options, codeFormat(), errs(), {printRemark});
  });
  if (mlir::failed(code))
    return notWritten();
  if (output != Output::Library)
    return writeFile(outputPath, *code);
  Expected<std::string> library = edgewise::linkLibrary(*code, linker);
  return library ? writeFile(outputPath, *library) : library.takeError();
}

} // namespace

int main(int argc, char **argv) try {
  InitLLVM llvm(argc, argv);
  cl::HideUnrelatedOptions(category);
  cl::ParseCommandLineOptions(argc, argv, "Compiles graph dialect IR ahead of time\n");
  if (Error error = run()) {
    WithColor::error(errs(), "edgewise-compile") << toString(std::move(error)) << "\n";
    return 1;
  }
  return 0;
} catch (const std::bad_alloc &) {
  WithColor::error(errs(), "edgewise-compile") << "out of memory\n";
  return 1;
}
