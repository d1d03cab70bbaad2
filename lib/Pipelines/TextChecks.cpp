#include "lib/Pipelines/TextChecks.h"

#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/IR/Diagnostics.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/MathExtras.h"

#include <algorithm>
#include <utility>

using namespace llvm;

namespace edgewise {
namespace {

/// The parser recurses into brackets. A constant has a level for each axis.
constexpr int64_t kMaxNesting = 4096;
/// It makes room for all the results up to the one that is used, before it looks for their op.
constexpr int64_t kMaxResultNumber = 1 << 20;
constexpr uint64_t kMaxListedElements = 1 << 20;

void skipSpace(StringRef &text) {
  constexpr StringRef kSpace(" \t\r\n\0", 5);
  while ((text = text.ltrim(kSpace)).starts_with("//"))
    text = text.drop_until([](char character) { return character == '\n' || character == '\r'; });
}

/// Takes a word with its sigil, a string, an arrow or one character off the text.
StringRef takeToken(StringRef &text) {
  skipSpace(text);
  auto isInWord = [](char character) {
    return isAlnum(character) || StringRef("_.$").contains(character);
  };
  size_t length = text.starts_with("->") ? 2 : 1;
  if (text.starts_with('"')) {
    while (length < text.size() && text[length] != '"')
      length += text[length] == '\\' ? 2 : 1;
    ++length;
  } else if (!text.empty() && StringRef("%#^").contains(text[0])) {
    length = text.find_if_not([&](char next) { return isInWord(next) || next == '-'; }, 1);
  } else if (!text.empty() && (isInWord(text[0]) || text[0] == '!' || text[0] == '@')) {
    length = text.find_if_not(isInWord, 1);
  }
  StringRef token = text.take_front(length);
  text = text.substr(token.size());
  return token;
}

/// The integers from here to the closing bracket; nothing if anything else comes first.
std::optional<SmallVector<int64_t>> takeIntegers(StringRef &text, StringRef closing) {
  SmallVector<int64_t> list;
  for (StringRef token = takeToken(text); token != closing; token = takeToken(text)) {
    if (!list.empty() && std::exchange(token, takeToken(text)) != ",")
      return std::nullopt;
    bool isNegative = token == "-";
    if (isNegative)
      token = takeToken(text);
    int64_t value = 0;
    if (unsigned radix = token.consume_front("0x") ? 16 : 10; token.getAsInteger(radix, value))
      return std::nullopt;
    list.push_back(isNegative ? -value : value);
  }
  return list;
}

/// For linalg's reduce, broadcast and transpose, whose axes follow a keyword or are in a
/// dictionary.
std::string faultOfAxes(StringRef name, bool isInDictionary, StringRef text) {
  std::optional<SmallVector<int64_t>> axes;
  if (!isInDictionary) {
    if (takeToken(text) == "[")
      axes = takeIntegers(text, "]");
    if (!axes)
      return "'" + name.str() + "' needs a list of integers, such as [1, 0]";
  } else if (all_of(ArrayRef<StringRef>{"array", "<", "i64", ":"},
                    [&](StringRef expected) { return takeToken(text) == expected; })) {
    axes = takeIntegers(text, ">");
  }
  // The verifier of a broadcast would read past its input's shape.
  if (axes && name == "dimensions") {
    sort(*axes);
    if (auto *repeated = std::ranges::adjacent_find(*axes); repeated != axes->end())
      return "'dimensions' has the axis " + std::to_string(*repeated) + " twice";
  }
  return "";
}

/// What is wrong with a token, between `previous` and `rest`; empty if nothing is.
std::string faultOf(StringRef previous, StringRef token, StringRef rest) {
  if ((token == "dimensions" || token == "permutation") && takeToken(rest) == "=")
    return faultOfAxes(token, previous == "{" || previous == ",", rest);
  if (token.starts_with("linalg.") && takeToken(rest) == "<" && takeToken(rest) != "{")
    return "the properties of '" + token.str() + "' need to be a dictionary";
  if (int64_t number = 0; previous.starts_with('%') && token.consume_front("#") &&
                          !token.consumeInteger(10, number) && number > kMaxResultNumber)
    return "the result number " + std::to_string(number) + " is past the limit of " +
           std::to_string(kMaxResultNumber);
  return "";
}

/// Some ops make room for each element of their type, before they compare that with their operands.
class ElementLists {
public:
  /// Takes each token in turn. Whether the type that follows is too large for such an op.
  bool isTooLong(StringRef previous, StringRef token, StringRef rest, int64_t depth) {
    if (previous.starts_with('!') && token == "=")
      aliases[previous] = elementsOf(rest);
    StringRef beforeType = StringSwitch<StringRef>(token.trim('"'))
                               .Cases({"tensor.from_elements", "vector.from_elements"},
                                      token.starts_with('"') ? "->" : ":")
                               .Case("vector.to_elements", ":")
                               .Default("");
    if (!beforeType.empty())
      awaited = {beforeType, depth};
    if (awaited != std::pair(token, depth))
      return false;
    awaited = {};
    return elementsOf(rest) > kMaxListedElements;
  }

private:
  /// Of the type at the start of the text. A dynamic axis counts as endless.
  uint64_t elementsOf(StringRef text) const {
    StringRef name = takeToken(text);
    if (name == "(")
      name = takeToken(text);
    if (name.starts_with('!') || takeToken(text) != "<")
      return aliases.lookup(name);
    uint64_t count = 1;
    for (uint64_t extent = 0;;) {
      skipSpace(text);
      if (text.starts_with('?') || text.starts_with('*'))
        return UINT64_MAX;
      if (!text.consumeInteger(10, extent))
        count = SaturatingMultiply(count, extent);
      else if (!text.consume_front("x") && !text.consume_front("[") && !text.consume_front("]"))
        return count;
    }
  }

  StringMap<uint64_t> aliases;
  std::pair<StringRef, int64_t> awaited;
};

} // namespace

std::optional<TextFault> findParserHazard(StringRef text) {
  int64_t depth = 0;
  ElementLists lists;
  for (StringRef previous, token; !(token = takeToken(text)).empty(); previous = token) {
    if (StringRef(")]}>").contains(token[0]) && depth > 0)
      --depth;
    if (StringRef("([{<").contains(token[0]) && ++depth > kMaxNesting)
      return TextFault{token.begin(),
                       "brackets are nested past the limit of " + std::to_string(kMaxNesting)};
    if (std::string message = faultOf(previous, token, text); !message.empty())
      return TextFault{token.begin(), message};
    if (lists.isTooLong(previous, token, text, depth))
      return TextFault{token.begin(), "a list of elements needs a static type with at most " +
                                          std::to_string(kMaxListedElements) + " of them"};
  }
  return std::nullopt;
}

LogicalResult checkText(const SourceMgr &sources, mlir::MLIRContext &context) {
  const MemoryBuffer &source = *sources.getMemoryBuffer(sources.getMainFileID());
  std::optional<TextFault> fault =
      mlir::isBytecode(source) ? std::nullopt : findParserHazard(source.getBuffer());
  if (!fault)
    return success();
  auto [line, column] = sources.getLineAndColumn(SMLoc::getFromPointer(fault->position));
  return mlir::emitError(
      mlir::FileLineColLoc::get(&context, source.getBufferIdentifier(), line, column),
      fault->message);
}

} // namespace edgewise
