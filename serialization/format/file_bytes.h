#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>

#include "dnn/core/status.h"
#include "dnn/platform/file.h"

namespace tiercel::format {

// A regular file, a part of one, or memory that stands for one, to be read at any position. Unlike
// a mapping, it turns a file that has shrunk into an error. Errors give the cause but not the path.
class FileBytes {
 public:
  static Result<FileBytes> Open(const char* path);
  // A `size` of 0 means up to the end. The descriptor is not needed afterwards.
  static Result<FileBytes> Open(int descriptor, uint64_t offset, uint64_t size);

  FileBytes() = default;
  // Borrows the memory.
  explicit FileBytes(std::span<const std::byte> memory)
      : memory_(memory.data()), size_(memory.size()) {}

  uint64_t size() const { return size_; }
  // Null for a file.
  const std::byte* memory() const { return memory_; }
  int descriptor() const { return file_.descriptor(); }

  // Thread-safe. Fails unless it can fill `target`.
  Status Read(uint64_t position, std::span<std::byte> target) const;

 private:
  friend class MappedFile;
  static Result<FileBytes> Adopt(platform::File file, uint64_t offset, uint64_t size);

  const std::byte* memory_ = nullptr;
  platform::File file_;
  uint64_t offset_ = 0;
  uint64_t size_ = 0;
};

// If the file shrinks, reading its mapping kills the process, so map only one that nobody changes.
class MappedFile {
 public:
  // `bytes` is not memory, and is not needed afterwards.
  static Result<MappedFile> Map(const FileBytes& bytes);

  MappedFile() = default;
  MappedFile(MappedFile&& other) noexcept : bytes_(std::exchange(other.bytes_, {})) {}
  MappedFile& operator=(MappedFile&& other) noexcept {
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~MappedFile();

  std::span<const std::byte> bytes() const { return bytes_; }

 private:
  std::span<const std::byte> bytes_;
};

// "cannot ACTION: the system's words for errno".
Status IoError(const char* action);

}  // namespace tiercel::format
