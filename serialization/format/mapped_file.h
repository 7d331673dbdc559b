#pragma once

#include <cstddef>
#include <span>
#include <utility>

#include "dnn/core/status.h"

namespace tiercel::format {

// A whole regular file, mapped for reading. Errors give the cause but not the path.
class MappedFile {
 public:
  static Result<MappedFile> Open(const char* path);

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
