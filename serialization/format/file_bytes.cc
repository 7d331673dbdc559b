#include "serialization/format/file_bytes.h"

#include <algorithm>
#include <cerrno>
#include <cinttypes>
#include <cstring>

namespace tiercel::format {

Status IoError(const char* action) {
  return Error(StatusCode::kIo, "cannot %s: %s", action, std::strerror(errno));
}

Result<FileBytes> FileBytes::Open(const char* path) {
  platform::File file = platform::File::Open(path);
  if (!file.is_open()) return IoError("open the file");
  return Adopt(std::move(file), 0, 0);
}

Result<FileBytes> FileBytes::Open(int descriptor, uint64_t offset, uint64_t size) {
  platform::File file = platform::File::Duplicate(descriptor);
  if (!file.is_open()) return IoError("read the file");
  return Adopt(std::move(file), offset, size);
}

Result<FileBytes> FileBytes::Adopt(platform::File file, uint64_t offset, uint64_t size) {
  using Kind = platform::File::Kind;
  if (file.kind() != Kind::kRegular) {
    return Error(StatusCode::kIo, "expected a file, found a %s",
                 file.kind() == Kind::kFolder ? "folder" : "pipe or device");
  }
  if (offset > file.size() || size > file.size() - offset) {
    return Error(StatusCode::kInvalidArgument,
                 "expected %" PRIu64 " bytes at offset %" PRIu64 ", found a file of only %" PRIu64,
                 size, offset, file.size());
  }
  FileBytes bytes;
  bytes.offset_ = offset;
  bytes.size_ = size != 0 ? size : file.size() - offset;
  if (bytes.size_ > SIZE_MAX / 2)
    return Error(StatusCode::kOutOfMemory, "the file is more than can be addressed");
  bytes.file_ = std::move(file);
  return bytes;
}

Status FileBytes::Read(uint64_t position, std::span<std::byte> target) const {
  if (position > size_ || target.size() > size_ - position) {
    return Error(StatusCode::kInvalidModel,
                 "the file is cut short: expected %" PRIu64 " bytes, found %" PRIu64,
                 position + target.size(), size_);
  }
  if (!file_.is_open()) {
    std::copy_n(memory_ + position, target.size(), target.data());
    return {};
  }
  const int64_t count = file_.Read(offset_ + position, target);
  if (count < 0) return IoError("read the file");
  if (count == std::ssize(target)) return {};
  return Error(StatusCode::kInvalidModel, "the file was cut short after it was opened");
}

Result<MappedFile> MappedFile::Map(const FileBytes& bytes) {
  MappedFile mapped;
  if (bytes.size() == 0) return mapped;
  const std::byte* data = bytes.file_.Map(bytes.offset_, bytes.size());
  if (data == nullptr) return IoError("map the file");
  mapped.bytes_ = {data, static_cast<size_t>(bytes.size())};
  return mapped;
}

MappedFile::~MappedFile() {
  if (!bytes_.empty()) platform::File::Unmap(bytes_);
}

}  // namespace tiercel::format
