#include <miniz/miniz.h>

#include <algorithm>
#include <memory>
#include <set>

#include "convert/arrays/errors.h"
#include "convert/arrays/numpy.h"

namespace tiercel::io {
namespace {

constexpr std::string_view kSuffix = ".npy";

using ArchiveCloser = std::unique_ptr<mz_zip_archive, mz_bool (*)(mz_zip_archive*)>;

void Check(mz_bool succeeded, mz_zip_archive& zip, const std::string& problem) {
  if (succeeded == MZ_FALSE) {
    throw Failure(problem + " (" + mz_zip_get_error_string(mz_zip_get_last_error(&zip)) + ")");
  }
}

size_t WriteToString(void* string, mz_uint64 offset, const void* data, size_t size) {
  auto& bytes = *static_cast<std::string*>(string);
  bytes.replace(offset, size, static_cast<const char*>(data), size);
  return size;
}

// Names come from the model, which must not choose where an unzipped entry lands.
std::string EntryName(std::string name, std::set<std::string>& taken) {
  std::ranges::replace_if(name, [](char c) { return c == '/' || c == '\\' || c == ':'; }, '_');
  while (!taken.insert(name).second) name += '_';
  return name + std::string(kSuffix);
}

}  // namespace

bool IsNpz(std::string_view bytes) { return bytes.starts_with("PK"); }

bool IsArchiveOfArrays(uint64_t size, ReadAt read) {
  mz_zip_archive zip{};
  zip.m_pIO_opaque = &read;
  zip.m_pRead = [](void* source, mz_uint64 position, void* target, size_t count) -> size_t {
    return (*static_cast<ReadAt*>(source))(position, {static_cast<std::byte*>(target), count})
               ? count
               : 0;
  };
  if (mz_zip_reader_init(&zip, size, 0) == MZ_FALSE) return false;
  const ArchiveCloser closer(&zip, mz_zip_end);
  for (mz_uint i = 0; i < mz_zip_reader_get_num_files(&zip); ++i) {
    std::string name(mz_zip_reader_get_filename(&zip, i, nullptr, 0), '\0');
    mz_zip_reader_get_filename(&zip, i, name.data(), static_cast<mz_uint>(name.size()));
    if (!std::string_view(name.c_str()).ends_with(kSuffix)) return false;
  }
  return true;
}

std::vector<std::string> ListNpz(std::string_view bytes) {
  std::vector<std::string> names;
  ParseNpz(bytes, [&](const std::string& name) {
    names.push_back(name);
    return false;
  });
  return names;
}

std::vector<NamedArray> ParseNpz(std::string_view bytes,
                                 const std::function<bool(const std::string&)>& is_wanted) {
  const std::string damaged = "the .npz archive is cut short or damaged";
  mz_zip_archive zip{};
  Check(mz_zip_reader_init_mem(&zip, bytes.data(), bytes.size(), 0), zip, damaged);
  const ArchiveCloser closer(&zip, mz_zip_end);
  std::vector<NamedArray> arrays;
  for (mz_uint i = 0; i < mz_zip_reader_get_num_files(&zip); ++i) {
    mz_zip_archive_file_stat entry{};
    Check(mz_zip_reader_file_stat(&zip, i, &entry), zip, damaged);
    std::string name = entry.m_filename;
    if (name.ends_with(kSuffix)) name.resize(name.size() - kSuffix.size());
    if (is_wanted && !is_wanted(name)) continue;
    std::string data;
    Check(mz_zip_reader_extract_to_callback(&zip, i, WriteToString, &data, 0), zip, damaged);
    arrays.push_back({name, WithContext("entry '" + name + "'", [&] { return ParseNpy(data); })});
  }
  return arrays;
}

std::string EncodeNpz(const std::vector<NamedArray>& arrays) {
  std::string bytes;
  mz_zip_archive zip{};
  zip.m_pWrite = WriteToString;
  zip.m_pIO_opaque = &bytes;
  Check(mz_zip_writer_init_v2(&zip, 0, 0), zip, "cannot start the .npz archive");
  const ArchiveCloser closer(&zip, mz_zip_end);
  std::set<std::string> taken;
  for (const auto& [name, array] : arrays) {
    const std::string entry = EncodeNpy(array);
    const std::string stored_name = EntryName(name, taken);
    Check(mz_zip_writer_add_mem(&zip, stored_name.c_str(), entry.data(), entry.size(),
                                MZ_NO_COMPRESSION),
          zip, "cannot store '" + name + "'");
  }
  Check(mz_zip_writer_finalize_archive(&zip), zip, "cannot finish the .npz archive");
  return bytes;
}

}  // namespace tiercel::io
