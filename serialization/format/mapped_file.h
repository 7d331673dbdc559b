#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>

#include "dnn/core/status.h"
#include "serialization/format/file_bytes.h"

namespace tiercel::format {

// A regular file or a part of one, mapped for reading. Errors give the cause but not the path.
// If the file shrinks, reading kills the process, so map only one that nobody can change.
class MappedFile {
 public:
  // A `size` of 0 means up to the end. The descriptor is not needed afterwards.
  static Result<MappedFile> Open(int descriptor, uint64_t offset, uint64_t size);
  // `file` is not memory.
  static Result<MappedFile> Map(const FileBytes& file);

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

}  // namespace tiercel::format
