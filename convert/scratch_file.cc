#include "convert/scratch_file.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <filesystem>

namespace tiercel {

std::unique_ptr<ScratchFile> ScratchFile::Write(
    std::span<const std::span<const std::byte>> pieces) {
  // Passing a limit on the size of files would end the process.
  rlimit limit = {};
  if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_cur != RLIM_INFINITY) return nullptr;
  std::error_code error;
  const std::filesystem::path folder = std::filesystem::temp_directory_path(error);
  const int descriptor = open(folder.c_str(), O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC, 0600);
  if (descriptor < 0) return nullptr;
  auto file = std::make_unique<ScratchFile>(descriptor);
  for (std::span<const std::byte> piece : pieces) {
    while (!piece.empty()) {
      const ssize_t written = write(descriptor, piece.data(), piece.size());
      if (written <= 0) return nullptr;
      piece = piece.subspan(written);
    }
  }
  const Result<format::FileBytes> bytes = format::FileBytes::Open(descriptor, 0, 0);
  if (!bytes.ok()) return nullptr;
  Result<format::MappedFile> mapped = format::MappedFile::Map(*bytes);
  if (!mapped.ok()) return nullptr;
  file->mapped_ = *std::move(mapped);
  return file;
}

ScratchFile::~ScratchFile() { close(descriptor_); }

}  // namespace tiercel
