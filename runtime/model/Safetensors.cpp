#include "Safetensors.h"

#include "../Status.h"

#include <nlohmann/json.hpp>

namespace edgewise::runtime {

/// The format's own limit.
constexpr uint64_t mostHeaderBytes = 100'000'000;

static std::string nameInFile(DLDataType dtype) {
  if (dtype.code == kDLBool)
    return "BOOL";
  const char *kind = dtype.code == kDLBfloat ? "BF" : dtype.code == kDLFloat ? "F" : "I";
  return kind + std::to_string(dtype.bits);
}

SafetensorsFile::SafetensorsFile(const char *path) : path(path), file(path, EW_BAD_WEIGHTS) {
  try {
    readHeader();
  } catch (const nlohmann::json::exception &error) {
    fail(EW_BAD_WEIGHTS, "'", path, "' has a damaged safetensors header: ", error.what());
  }
  requireWholeData();
}

void SafetensorsFile::readHeader() {
  uint64_t headerBytes = 0;
  char opening = 0;
  file.read(0, &headerBytes, sizeof(headerBytes));
  file.read(sizeof(headerBytes), &opening, 1);
  if (opening != '{' || headerBytes > mostHeaderBytes)
    fail(EW_BAD_WEIGHTS, "'", path, "' is not a safetensors file");
  file.requireRange(sizeof(headerBytes), headerBytes);
  std::string text(headerBytes, 0);
  file.read(sizeof(headerBytes), text.data(), headerBytes);
  dataOffset = sizeof(headerBytes) + headerBytes;

  const auto header = nlohmann::json::parse(text);
  auto integers = [&](const nlohmann::json &list) {
    if (!list.is_array() || !std::ranges::all_of(list, &nlohmann::json::is_number_integer))
      fail(EW_BAD_WEIGHTS, "'", path, "' has a damaged safetensors header: expected integers");
    return list;
  };
  for (const auto &[name, entry] : header.items()) {
    if (name == "__metadata__")
      continue;
    nlohmann::json offsets = integers(entry.at("data_offsets"));
    entries[name] = {entry.at("dtype"), integers(entry.at("shape")), offsets.at(0), offsets.at(1)};
  }
}

/// The tensors must fill the rest of the file, so that none is read from the wrong place.
void SafetensorsFile::requireWholeData() const {
  std::vector<std::pair<uint64_t, uint64_t>> ranges;
  ranges.reserve(entries.size());
  for (const auto &[name, entry] : entries)
    ranges.emplace_back(entry.begin, entry.end);
  std::ranges::sort(ranges);
  uint64_t filled = 0;
  for (auto [begin, end] : ranges) {
    if (begin != filled || end < begin)
      fail(EW_BAD_WEIGHTS, "'", path, "' is damaged: its tensors overlap or leave a gap");
    filled = end;
  }
  file.requireRange(dataOffset, filled);
  if (file.size() != dataOffset + filled)
    fail(EW_BAD_WEIGHTS, "'", path, "' is damaged: ", file.size() - dataOffset - filled,
         " bytes follow its last tensor");
}

std::vector<std::string> SafetensorsFile::names() const {
  std::vector<std::string> all;
  all.reserve(entries.size());
  for (const auto &[name, entry] : entries)
    all.push_back(name);
  return all;
}

OwnedTensor SafetensorsFile::read(const char *name, const ew_type_info &type) const {
  auto found = entries.find(name);
  if (found == entries.end())
    fail(EW_BAD_WEIGHTS, "'", path, "' lacks the weight '", name, "'");
  const Entry &entry = found->second;
  auto refuse = [&](const auto &...reason) {
    fail(EW_BAD_WEIGHTS, "the weight '", name, "' in '", path, "' ", reason...);
  };
  if (entry.dtype != nameInFile(dtypeOf(type)))
    refuse("has dtype ", entry.dtype, ", but the model needs ", nameInFile(dtypeOf(type)));
  if (!fitsShape(entry.shape, type) || (type.rank > 0 && entry.shape[0] < 0))
    refuse("has shape ", describe(entry.shape), ", but the model needs ", describe(shapeOf(type)));
  // In floating point, an absurd shape cannot overflow.
  double bytes = double(type.dtype_bits) / 8;
  for (int64_t size : entry.shape)
    bytes *= double(size);
  if (bytes != double(entry.end - entry.begin))
    refuse("has ", entry.end - entry.begin, " bytes, which does not fit its shape");
  OwnedTensor tensor = allocateTensor(cpu(), dtypeOf(type), entry.shape);
  file.read(dataOffset + entry.begin, tensor->dl_tensor.data, entry.end - entry.begin);
  return tensor;
}

} // namespace edgewise::runtime
