#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "dnn/platform/file.h"
#include "serialization/format/file_bytes.h"

namespace tiercel {

// Bytes in a temporary file that never has a name, so the system removes it however the process
// ends. Unlike memory, its pages can be dropped and read again.
class ScratchFile {
 public:
  // Fewer bytes are not worth a file.
  static constexpr size_t kLeastBytes = 2 << 20;

  // Null if the temporary folder cannot hold such a file.
  static std::unique_ptr<ScratchFile> Write(std::span<const std::span<const std::byte>> pieces);

  int descriptor() const { return file_.descriptor(); }
  const format::MappedFile& mapped() const { return mapped_; }
  const std::byte* data() const { return mapped_.bytes().data(); }

 private:
  platform::File file_;
  format::MappedFile mapped_;
};

}  // namespace tiercel
