#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>

#include "dnn/core/status.h"

namespace tiercel::format {

// A regular file or a part of one, mapped for reading. Errors give the cause but not the path.
class MappedFile {
 public:
  static Result<MappedFile> Open(const char* path);
  // A `size` of 0 means up to the end. The descriptor is not needed afterwards.
  static Result<MappedFile> Open(int descriptor, uint64_t offset, uint64_t size);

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
