#include "lib/Deploy/Header.h"

#include "dialects/graph/GraphOps.h"
#include "dialects/graph/Labels.h"

#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/Format.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using llvm::formatv;

namespace edgewise {
namespace {

/// Fit for a comment and a string literal alike: nothing in it ends either, or makes a trigraph.
std::string escape(StringRef text) {
  std::string safe;
  llvm::raw_string_ostream stream(safe);
  for (unsigned char byte : text) {
    if (llvm::isPrint(char(byte)) && !StringRef("*?\"\\").contains(char(byte)))
      stream << byte;
    else
      stream << llvm::format("\\%03o", byte);
  }
  return safe;
}

class Identifiers {
public:
  /// The prefix keeps it clear of keywords and macros.
  std::string make(StringRef prefix, StringRef text) {
    constexpr size_t kLongest = 48;
    std::string wanted = prefix.str() + '_';
    for (char letter : text.take_front(kLongest))
      if (llvm::isAlnum(letter) || wanted.back() != '_')
        wanted += llvm::isAlnum(letter) ? letter : '_';
    if (wanted.back() == '_')
      wanted.pop_back();
    std::string name = wanted;
    for (int number = 2; !taken.insert(name).second; ++number)
      name = wanted + '_' + std::to_string(number);
    return name;
  }

private:
  llvm::StringSet<> taken;
};

std::string describe(Type type) {
  if (auto graph = dyn_cast<graph::GraphType>(type))
    return formatv("graph with int{0} ids", graph.getIdType().getWidth());
  auto tensor = dyn_cast<RankedTensorType>(type);
  if (!tensor)
    return "unused";
  Type element = tensor.getElementType();
  std::string dtype = element.isInteger(1) ? "bool"
                                           : formatv("{0}{1}",
                                                     element.isBF16()      ? "bfloat"
                                                     : element.isInteger() ? "int"
                                                                           : "float",
                                                     element.getIntOrFloatBitWidth())
                                                 .str();
  auto sizes = llvm::map_range(tensor.getShape(), [](int64_t size) {
    return ShapedType::isDynamic(size) ? "n" : std::to_string(size);
  });
  return dtype + " [" + llvm::join(llvm::to_vector(sizes), ", ") + "]";
}

class FunctionWriter {
public:
  FunctionWriter(llvm::raw_ostream &out, func::FuncOp function, std::string prefix)
      : out(out), function(function), labels(Labels::of(function).value_or(Labels())),
        prefix(std::move(prefix)) {
    Identifiers identifiers;
    auto name = [&](ArrayRef<Label> list, StringRef role) {
      return llvm::map_to_vector(llvm::enumerate(list), [&](const auto &each) {
        StringRef given = each.value().name;
        return identifiers.make(role, given.empty() ? std::to_string(each.index()) : given);
      });
    };
    inputs = name(ArrayRef(labels.arguments).drop_back(labels.numWeights), "in");
    outputs = name(labels.results, "out");
  }

  void write(StringRef symbol) {
    writeLoad(symbol);
    out << "/** Runs the model. Release each result through its `deleter`. `n` is any length.\n "
           "*\n";
    document(inputs, labels.arguments, function.getArgumentTypes());
    document(outputs, labels.results, function.getResultTypes());
    out << " */\n";
    writeRun("", "DLManagedTensorVersioned **");
    out << "  DLManagedTensorVersioned *results[] = {" << joined(outputs, "NULL") << "};\n"
        << "  ew_status status = " << call("ew_model_call") << "  if (!status) {\n";
    for (auto [index, name] : llvm::enumerate(outputs))
      out << formatv("    *{0} = results[{1}];\n", name, index);
    out << "  }\n  return status;\n}\n\n";
    if (outputs.empty())
      return;
    out << "/** The same, into the caller's dense tensors. */\n";
    writeRun("_into", "const DLTensor *");
    out << "  const DLTensor results[] = {" << joined(outputs, "*{0}") << "};\n"
        << "  return " << call("ew_model_call_into") << "}\n\n";
  }

private:
  static std::string joined(ArrayRef<std::string> names, const char *pattern) {
    auto items = llvm::map_to_vector(names, [&](const std::string &name) {
      return formatv(/*Validate=*/false, pattern, name).str();
    });
    return names.empty() ? "NULL" : llvm::join(items, ", ");
  }

  void document(ArrayRef<std::string> names, ArrayRef<Label> list, TypeRange types) {
    for (auto [name, label, type] : llvm::zip(names, list, types))
      out << " * @param " << name << " " << describe(type)
          << (label.description.empty() ? "" : ": ") << escape(label.description) << "\n";
  }

  void writeLoad(StringRef symbol) {
    out << (labels.numWeights
                ? "/** `weights` is the path of a safetensors file with these tensors:\n *\n"
                : "/** The model has no weights, so `weights` may be NULL.\n");
    for (auto [label, type] :
         llvm::drop_begin(llvm::zip(labels.arguments, function.getArgumentTypes()), inputs.size()))
      out << " *   " << escape(label.name) << ": " << describe(type) << "\n";
    out << " */\nstatic inline ew_status " << prefix
        << "_load(const char *weights, ew_model **model) {\n  return ew_model_wrap(&" << symbol
        << ", \"" << escape(function.getName()) << "\", weights, model);\n}\n\n";
  }

  void writeRun(StringRef suffix, StringRef resultType) {
    out << "static inline ew_status " << prefix << "_run" << suffix
        << "(\n    ew_context *context,\n    const ew_model *model";
    SmallVector<std::string> arguments;
    for (auto [name, type] : llvm::zip(inputs, function.getArgumentTypes())) {
      bool isGraph = isa<graph::GraphType>(type);
      out << ",\n    const " << (isGraph ? "ew_graph *" : "DLTensor *") << name;
      arguments.push_back(isGraph ? "{NULL, " + name + "}" : "{" + name + ", NULL}");
    }
    for (const std::string &name : outputs)
      out << ",\n    " << resultType << name;
    out << ") {\n";
    for (const std::string &name : outputs)
      out << "  if (!" << name << ")\n    return ew_status_create(EW_INVALID_ARGUMENT, \"'" << name
          << "' must not be NULL\");\n";
    out << "  const ew_argument inputs[] = {"
        << (arguments.empty() ? "{NULL, NULL}" : llvm::join(arguments, ", ")) << "};\n";
  }

  std::string call(StringRef callee) const {
    return formatv("{0}(context, model, inputs, {1}, results, {2});\n", callee, inputs.size(),
                   outputs.size());
  }

  llvm::raw_ostream &out;
  func::FuncOp function;
  Labels labels;
  std::string prefix;
  SmallVector<std::string> inputs, outputs;
};

} // namespace

std::string writeHeader(ModuleOp module, StringRef name, StringRef symbol) {
  std::string text;
  llvm::raw_string_ostream out(text);
  out << formatv("/* Written by Edgewise. Link lib{0} and libedgewise_runtime. */\n"
                 "#ifndef EDGEWISE_COMPILED_{0}_H\n#define EDGEWISE_COMPILED_{0}_H\n\n",
                 name)
      << "#include <edgewise/model.h>\n\n#ifdef __cplusplus\nextern \"C\" {\n#endif\n\n"
      << "extern const ew_module_info " << symbol << ";\n\n";
  auto functions = llvm::filter_to_vector(module.getOps<func::FuncOp>(),
                                          [](func::FuncOp each) { return each.isPublic(); });
  Identifiers prefixes;
  for (func::FuncOp function : functions)
    FunctionWriter(out, function,
                   prefixes.make(name, functions.size() > 1 ? function.getName() : ""))
        .write(symbol);
  out << "#ifdef __cplusplus\n}\n#endif\n#endif\n";
  return text;
}

} // namespace edgewise
