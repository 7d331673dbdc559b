#include "tools/convert/model_files.h"

#include <cstring>
#include <filesystem>
#include <set>
#include <string_view>

#include "serialization/format/atomic_file.h"
#include "serialization/format/mapped_file.h"

namespace tiercel {
namespace {

// Protobuf's encoding of an external_data entry whose key is "location", up to its value's length.
// Searching for it finds tensors at any depth, where parsing would copy every weight.
constexpr std::string_view kLocationEntry = "\x0a\x08location\x12";

std::set<std::string_view> Locations(std::string_view model) {
  std::set<std::string_view> locations;
  while (const void* entry =
             memmem(model.data(), model.size(), kLocationEntry.data(), kLocationEntry.size())) {
    model.remove_prefix(static_cast<const char*>(entry) - model.data() + kLocationEntry.size());
    if (model.size() < 2) break;
    // A varint. No path needs a third byte.
    const size_t low = static_cast<unsigned char>(model[0]);
    const size_t high = static_cast<unsigned char>(model[1]);
    locations.insert(low < 0x80 ? model.substr(1, low) : model.substr(2, (high << 7) + low - 0x80));
  }
  return locations;
}

}  // namespace

std::vector<std::string> ModelFiles(const std::string& path) {
  namespace fs = std::filesystem;
  std::vector<std::string> files = {path};
  const Result<format::MappedFile> file = format::MappedFile::Open(path.c_str());
  if (!file.ok() || file->bytes().empty()) return files;
  const std::string_view model(reinterpret_cast<const char*>(file->bytes().data()),
                               file->bytes().size());
  if (format::kTierFile.recognizes(model)) return files;
  std::error_code ignored;
  const fs::path linked = fs::canonical(path, ignored);
  for (const std::string_view location : Locations(model)) {
    for (const fs::path& beside : {fs::path(path), linked})
      files.push_back(beside.parent_path() / fs::path(location).lexically_normal());
  }
  return files;
}

}  // namespace tiercel
