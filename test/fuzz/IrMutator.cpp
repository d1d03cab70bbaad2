// Changes IR by words and lines. Few changes of single bytes would get past the parser, and a type
// must usually change wherever it stands.
#include <algorithm>
#include <cstring>
#include <random>
#include <string>
#include <vector>

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" size_t LLVMFuzzerMutate(char *data, size_t size, size_t mostSize);

namespace {

enum Kind { Other, Number, Value, Word, OpName, Type, NumKinds };

struct Token {
  Kind kind;
  std::string text;
};

bool isInWord(char character) {
  return std::isalnum(uint8_t(character)) || character == '_' || character == '.';
}

std::vector<Token> tokensOf(std::string_view text) {
  std::vector<Token> tokens;
  while (!text.empty()) {
    size_t length = 1;
    Kind kind = std::isdigit(uint8_t(text[0])) ? Number
                : text[0] == '%'               ? Value
                : isInWord(text[0])            ? Word
                                               : Other;
    while (kind != Other && length < text.size() && isInWord(text[length]))
      ++length;
    if (text.starts_with("tensor<")) {
      kind = Type;
      length = std::min(text.find('>'), text.size() - 1) + 1;
    } else if (kind == Word && text.substr(0, length).find('.') != text.npos) {
      kind = OpName;
    }
    tokens.push_back({kind, std::string(text.substr(0, length))});
    text.remove_prefix(length);
  }
  return tokens;
}

class Mutator {
public:
  Mutator(std::string_view text, unsigned seed) : text(text), random(seed) {}

  std::string mutate() {
    switch (random() % 10) {
    case 0:
      return changeLines();
    case 1:
      return replaceAll(std::string(pick(elementTypes)), std::string(pick(elementTypes)));
    case 2:
      return replaceAll(std::to_string(random() % 17) + "x", axis());
    default:
      return changeTokens();
    }
  }

private:
  static constexpr std::string_view elementTypes[] = {"f32", "f32", "f32", "f64",   "f16", "bf16",
                                                      "i1",  "i8",  "i32", "index", "i64", "i64"};
  static constexpr std::string_view numbers[] = {"0",
                                                 "1",
                                                 "2",
                                                 "3",
                                                 "-1",
                                                 "-2",
                                                 "17",
                                                 "64",
                                                 "65",
                                                 "1000",
                                                 "2147483648",
                                                 "4294967297",
                                                 "4611686018427387904",
                                                 "9223372036854775807",
                                                 "-9223372036854775808"};

  template <typename Items>
  auto pick(Items &items) -> decltype(items[0]) {
    return items[random() % std::size(items)];
  }

  std::string axis() {
    constexpr std::string_view axes[] = {"", "0x", "1x", "1x", "2x", "3x", "?x", "1x1x", "2x3x"};
    return random() % 16 ? std::string(pick(axes)) : std::string(pick(numbers)) + "x";
  }

  std::string replaceAll(const std::string &from, const std::string &to) {
    for (size_t place = 0; (place = text.find(from, place)) != text.npos; place += to.size())
      text.replace(place, from.size(), to);
    return text;
  }

  std::string changeLines() {
    auto lineStart = [&] { return text.rfind('\n', random() % (text.size() + 1)) + 1; };
    size_t start = lineStart(), length = text.find('\n', start) + 1 - start;
    std::string line = text.substr(start, length);
    if (random() % 3)
      text.erase(start, length);
    return random() % 2 ? text.insert(lineStart(), line) : text;
  }

  std::string changeType(std::string type) {
    size_t start = type.find_last_of("<x", 7 + random() % type.size()) + 1,
           end = type.find('x', start);
    return type.replace(start, end != type.npos && random() % 4 ? end + 1 - start : 0, axis());
  }

  std::string changeTokens() {
    std::vector<Token> tokens = tokensOf(text);
    std::vector<Token *> ofKind[NumKinds];
    for (Token &token : tokens)
      ofKind[token.kind].push_back(&token);
    auto kind = Kind(random() % NumKinds);
    if (ofKind[kind].empty())
      return text;
    // Words from earlier inputs bring in ops and keywords that this one lacks.
    static std::vector<std::string> known[NumKinds];
    Token *chosen = pick(ofKind[kind]);
    if (std::ranges::count(known[kind], chosen->text) == 0 && known[kind].size() < 1000)
      known[kind].push_back(chosen->text);

    std::string old = chosen->text, fresh = pick(ofKind[kind])->text;
    if (kind == Number)
      fresh = pick(numbers);
    else if (kind == Type && random() % 3)
      fresh = changeType(old);
    else if (kind != Value && random() % 2)
      fresh = pick(known[kind]);
    if (kind == Value && random() % 8 == 0)
      fresh = old + ", " + fresh;
    bool isEverywhere = random() % 4 < (kind == Type ? 3 : kind == Value || kind == Other ? 0 : 1);
    std::string result;
    for (const Token &token : tokens)
      result += &token == chosen || (isEverywhere && token.text == old) ? fresh : token.text;
    return result;
  }

  std::string text;
  std::minstd_rand random;
};

} // namespace

extern "C" [[gnu::visibility("default")]] size_t
// NOLINTNEXTLINE(readability-identifier-naming)
LLVMFuzzerCustomMutator(char *data, size_t size, size_t mostSize, unsigned seed) {
  std::string_view text(data, size);
  // The first line has the options.
  if (size_t length = text.find('\n'); seed % 8 == 0 && length != text.npos) {
    std::string line(text.substr(0, length)), rest(text.substr(length));
    line.resize(length + 16);
    line.resize(LLVMFuzzerMutate(line.data(), length, line.size()));
    return (line + rest).copy(data, mostSize);
  }
  if (seed % 8 != 1)
    for (unsigned attempt = 0; attempt < 8; ++attempt)
      if (std::string changed = Mutator(text, seed / 8 + attempt * 7919).mutate(); changed != text)
        return changed.copy(data, mostSize);
  return LLVMFuzzerMutate(data, size, mostSize);
}
