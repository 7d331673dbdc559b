#include "convert/model_files.h"

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <set>
#include <string_view>

#include "serialization/format/atomic_file.h"
#include "serialization/format/file_bytes.h"

namespace tiercel {
namespace {

// Protobuf's encoding of an external_data entry whose key is "location", up to its value's length.
// Searching for it finds tensors at any depth, where parsing would copy every weight.
constexpr std::string_view kLocationEntry = "\x0a\x08location\x12";

// Enough for an entry with the longest path that a varint of two bytes can give.
constexpr size_t kLongestEntry = 1 << 15;
constexpr size_t kBytesAtOnce = 1 << 20;

// Of the entries that begin in the first kBytesAtOnce.
void AddLocations(std::string_view piece, std::set<std::string>& locations) {
  const char* const limit = piece.data() + std::min(piece.size(), kBytesAtOnce);
  while (const void* entry =
             memmem(piece.data(), piece.size(), kLocationEntry.data(), kLocationEntry.size())) {
    piece.remove_prefix(static_cast<const char*>(entry) - piece.data() + kLocationEntry.size());
    if (entry >= limit || piece.size() < 2) break;
    const size_t low = static_cast<unsigned char>(piece[0]);
    const size_t high = static_cast<unsigned char>(piece[1]);
    locations.emplace(low < 0x80 ? piece.substr(1, low)
                                 : piece.substr(2, (high << 7) + low - 0x80));
  }
}

// A file that cannot be read has none, and whoever converts it says why.
std::set<std::string> Locations(const std::string& path) {
  std::set<std::string> locations;
  const Result<format::FileBytes> file = format::FileBytes::Open(path.c_str());
  std::string piece;
  for (uint64_t start = 0; file.ok() && start < file->size(); start += kBytesAtOnce) {
    piece.resize(std::min<uint64_t>(kBytesAtOnce + kLongestEntry, file->size() - start));
    if (!file->Read(start, std::as_writable_bytes(std::span(piece))).ok()) break;
    const format::FileBytes bytes(std::as_bytes(std::span(piece)));
    if (start == 0 && format::kTierFile.recognizes(bytes)) break;
    AddLocations(piece, locations);
  }
  return locations;
}

}  // namespace

std::vector<std::string> ModelFiles(const std::string& path) {
  namespace fs = std::filesystem;
  std::vector<std::string> files = {path};
  std::error_code ignored;
  const fs::path linked = fs::canonical(path, ignored);
  for (const std::string& location : Locations(path)) {
    for (const fs::path& beside : {fs::path(path), linked})
      files.push_back(beside.parent_path() / fs::path(location).lexically_normal());
  }
  return files;
}

}  // namespace tiercel
