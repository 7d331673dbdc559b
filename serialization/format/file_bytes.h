#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>

#include "dnn/core/status.h"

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
  FileBytes(FileBytes&& other) noexcept { *this = std::move(other); }
  FileBytes& operator=(FileBytes&& other) noexcept;
  ~FileBytes();

  uint64_t size() const { return size_; }
  // Null for a file.
  const std::byte* memory() const { return memory_; }
  // For a file: its descriptor, and where the bytes begin.
  int descriptor() const { return descriptor_; }
  uint64_t offset() const { return offset_; }

  // Thread-safe. Fails unless it can fill `target`.
  Status Read(uint64_t position, std::span<std::byte> target) const;

 private:
  static Result<FileBytes> Adopt(int descriptor, uint64_t offset, uint64_t size);

  const std::byte* memory_ = nullptr;
  int descriptor_ = -1;
  std::pair<uint64_t, uint64_t> identity_;  // The device and the inode.
  uint64_t offset_ = 0;
  uint64_t size_ = 0;
};

// For messages: the path of an open file, or its number if the system does not tell.
void NameDescriptor(int descriptor, std::span<char> name);

// "cannot ACTION: the system's words for errno".
Status IoError(const char* action);

}  // namespace tiercel::format
