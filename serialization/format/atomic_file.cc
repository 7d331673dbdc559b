#include "serialization/format/atomic_file.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>
#include <filesystem>
#include <random>

#include "serialization/format/mapped_file.h"

namespace tiercel::format {
namespace {

Status WriteAndFlush(std::FILE* file, std::span<const std::span<const std::byte>> pieces) {
  for (const auto piece : pieces) {
    if (!piece.empty() && std::fwrite(piece.data(), piece.size(), 1, file) != 1) {
      return IoError("write the file");
    }
  }
  return std::fflush(file) == 0 && fsync(fileno(file)) == 0 ? Status() : IoError("write the file");
}

Status Replace(std::string target, std::span<const std::span<const std::byte>> pieces) {
  struct stat old = {};
  const bool exists = stat(target.c_str(), &old) == 0;
  if (exists) {
    // Renaming over /dev/null or a pipe would replace it.
    if (!S_ISREG(old.st_mode)) return Error(StatusCode::kIo, "it exists and is not a regular file");
    std::error_code error;
    if (const auto real = std::filesystem::canonical(target, error); !error) target = real;
  }
  const std::string partial = std::filesystem::path(target).replace_filename(
      ".tiercel-" + std::to_string(std::random_device()()) + ".partial");
  std::FILE* file = std::fopen(partial.c_str(), "wbxe");
  if (file == nullptr) return IoError("create the file");
  Status status = WriteAndFlush(file, pieces);
  if (exists) fchmod(fileno(file), old.st_mode & 0777);
  if (std::fclose(file) != 0 && status.ok()) status = IoError("write the file");
  if (status.ok() && std::rename(partial.c_str(), target.c_str()) != 0) {
    status = IoError("replace the file");
  }
  if (!status.ok()) std::remove(partial.c_str());
  return status;
}

}  // namespace

Status WriteFileAtomically(const std::string& path,
                           std::span<const std::span<const std::byte>> pieces) {
  return Replace(path, pieces).In("%s", path.c_str());
}

}  // namespace tiercel::format
