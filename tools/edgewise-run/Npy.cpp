#include "Npy.h"

#include "Files.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <optional>
#include <stdexcept>

using namespace std::literals;

namespace edgewise::run {
namespace {

static_assert(std::endian::native == std::endian::little);
constexpr std::string_view magic = "\x93NUMPY";

struct NpyType {
  std::string_view name;
  uint8_t code, bits;
};
constexpr NpyType npyTypes[] = {{"b1", kDLBool, 8},   {"i1", kDLInt, 8},    {"i2", kDLInt, 16},
                                {"i4", kDLInt, 32},   {"i8", kDLInt, 64},   {"u1", kDLUInt, 8},
                                {"u2", kDLUInt, 16},  {"u4", kDLUInt, 32},  {"u8", kDLUInt, 64},
                                {"f2", kDLFloat, 16}, {"f4", kDLFloat, 32}, {"f8", kDLFloat, 64},
                                {"V2", kDLBfloat, 16}};

struct BadFile : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct Header {
  std::optional<std::string> descr;
  std::optional<bool> isFortranOrder;
  std::optional<std::vector<int64_t>> shape;
};

/// Reads the Python literal {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }.
class HeaderParser {
public:
  explicit HeaderParser(std::string_view text) : rest(text) {}

  Header parse() {
    Header header;
    expect("{");
    parseListUntil("}", [&] {
      std::string key = parseString();
      expect(":");
      if (key == "descr")
        header.descr = parseDescr();
      else if (key == "fortran_order")
        header.isFortranOrder = parseBoolean();
      else if (key == "shape")
        header.shape = parseShape();
      else
        throw BadFile("has the unknown key '" + key + "' in its header");
    });
    if (!header.descr || !header.isFortranOrder || !header.shape)
      throw BadFile("has a header without one of 'descr', 'fortran_order' and 'shape'");
    return header;
  }

private:
  [[noreturn]] static void failExpecting(std::string_view what) {
    throw BadFile("has a malformed header: expected " + std::string(what));
  }

  void skipSpace() { rest.remove_prefix(std::min(rest.find_first_not_of(" \t\n"), rest.size())); }

  bool consume(std::string_view token) {
    skipSpace();
    if (!rest.starts_with(token))
      return false;
    rest.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!consume(token))
      failExpecting("'" + std::string(token) + "'");
  }

  template <typename ParseItem>
  void parseListUntil(std::string_view closer, ParseItem parseItem) {
    while (!consume(closer)) {
      parseItem();
      if (!consume(","))
        return expect(closer);
    }
  }

  std::string parseString() {
    size_t length = consume("'") ? rest.find('\'') : consume("\"") ? rest.find('"') : rest.npos;
    if (length == rest.npos)
      failExpecting("a string");
    std::string text(rest.substr(0, length));
    rest.remove_prefix(length + 1);
    return text;
  }

  std::string parseDescr() {
    if (consume("["))
      throw BadFile("holds a structured array; save each field on its own");
    return parseString();
  }

  bool parseBoolean() {
    if (consume("True"))
      return true;
    if (!consume("False"))
      failExpecting("True or False");
    return false;
  }

  std::vector<int64_t> parseShape() {
    std::vector<int64_t> shape;
    expect("(");
    parseListUntil(")", [&] {
      skipSpace();
      int64_t length = 0;
      auto [end, error] = std::from_chars(rest.data(), rest.data() + rest.size(), length);
      if (error == std::errc::result_out_of_range)
        throw BadFile("has a shape that is too large: a length overflows 64 bits");
      if (error != std::errc() || length < 0)
        failExpecting("a length of 0 or more in the shape");
      rest.remove_prefix(end - rest.data());
      consume("L"); // Python 2 wrote long integers so.
      shape.push_back(length);
    });
    return shape;
  }

  std::string_view rest;
};

std::string formatShape(std::span<const int64_t> shape) {
  std::string text;
  for (int64_t length : shape)
    text.append(text.empty() ? "" : ", ").append(std::to_string(length));
  return "(" + text + (shape.size() == 1 ? ",)" : ")");
}

DLDataType parseDtype(const std::string &descr) {
  std::string_view name = descr;
  name.remove_prefix(std::min(name.find_first_not_of("<>|="), name.size()));
  if (name.starts_with('O'))
    throw BadFile("holds pickled Python objects, not numbers");
  const NpyType *type = std::ranges::find(npyTypes, name, &NpyType::name);
  if (type == std::end(npyTypes))
    throw BadFile("has the unsupported dtype '" + descr + "'");
  return {type->code, type->bits, 1};
}

/// Takes the next `count` bytes off `rest`.
std::string_view take(std::string_view &rest, size_t count, const std::string &part) {
  if (rest.size() < count)
    throw BadFile("is truncated: " + part + " needs " + std::to_string(count) + " bytes, but " +
                  std::to_string(rest.size()) + " remain");
  std::string_view taken = rest.substr(0, count);
  rest.remove_prefix(count);
  return taken;
}

Header takeHeader(std::string_view &rest) {
  if (rest.empty())
    throw BadFile("is empty, not a .npy file");
  if (rest.starts_with("PK\x03\x04") || rest.starts_with("PK\x05\x06"))
    throw BadFile("is a zip archive, such as a .npz file; save each array with numpy.save");
  if (!magic.starts_with(rest.substr(0, magic.size())))
    throw BadFile("is not a .npy file");
  int version = uint8_t(take(rest, magic.size() + 2, "the signature")[magic.size()]);
  if (version < 1 || version > 3)
    throw BadFile("has .npy format version " + std::to_string(version) + ", not 1, 2 or 3");
  uint32_t length = 0;
  std::ranges::copy(take(rest, version == 1 ? 2 : 4, "the header's length"),
                    reinterpret_cast<char *>(&length));
  return HeaderParser(take(rest, length, "the header")).parse();
}

} // namespace

NpyArray::NpyArray(const std::string &path) : contents(readFile(path)) {
  try {
    parse();
  } catch (const BadFile &problem) {
    throw std::runtime_error("'" + path + "' " + problem.what());
  }
}

void NpyArray::parse() {
  std::string_view rest = contents;
  Header header = takeHeader(rest);
  DLDataType dtype = parseDtype(*header.descr);
  shape = std::move(*header.shape);

  int64_t elementBytes = dtype.bits / 8, bytes = elementBytes;
  strides.resize(shape.size());
  for (size_t step = 0; step < shape.size(); ++step) {
    size_t axis = *header.isFortranOrder ? step : shape.size() - 1 - step;
    strides[axis] = bytes / elementBytes;
    if (__builtin_mul_overflow(bytes, shape[axis], &bytes))
      throw BadFile("has a shape that is too large: " + formatShape(shape) + " overflows 64 bits");
  }
  char *data = contents.data() + (contents.size() - rest.size());
  take(rest, bytes, "the shape " + formatShape(shape));
  if (header.descr->starts_with('>'))
    for (char *element = data; element != data + bytes; element += elementBytes)
      std::reverse(element, element + elementBytes);
  view = {data, {kDLCPU, 0}, int32_t(shape.size()), dtype, shape.data(), strides.data(), 0};
}

std::string makeNpyHeader(DLDataType dtype, std::span<const int64_t> shape) {
  const NpyType *type = std::ranges::find_if(npyTypes, [&](const NpyType &candidate) {
    return candidate.code == dtype.code && candidate.bits == dtype.bits;
  });
  if (type == std::end(npyTypes))
    throw std::runtime_error("a .npy file cannot hold DLPack type " + std::to_string(dtype.code));
  std::string text = "{'descr': '<" + std::string(type->name) +
                     "', 'fortran_order': False, 'shape': " + formatShape(shape) + ", }";
  // The signature, the length, the text and a newline together fill whole cache lines.
  text.append(-(magic.size() + 4 + text.size() + 1) % 64, ' ').append("\n");
  return std::string(magic) + "\x01\x00"s + char(text.size() & 0xff) + char(text.size() >> 8) +
         text;
}

} // namespace edgewise::run
