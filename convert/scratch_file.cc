#include "convert/scratch_file.h"

#include "dnn/platform/file_system.h"

namespace tiercel {

std::unique_ptr<ScratchFile> ScratchFile::Write(
    std::span<const std::span<const std::byte>> pieces) {
  auto file = std::make_unique<ScratchFile>();
  file->file_ = platform::WriteScratchFile(pieces);
  if (!file->file_.is_open()) return nullptr;
  const Result<format::FileBytes> bytes = format::FileBytes::Open(file->descriptor(), 0, 0);
  if (!bytes.ok()) return nullptr;
  Result<format::MappedFile> mapped = format::MappedFile::Map(*bytes);
  if (!mapped.ok()) return nullptr;
  file->mapped_ = *std::move(mapped);
  return file;
}

}  // namespace tiercel
