#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <utility>

#include "dnn/core/status.h"
#include "graph/ir/graph.h"

// A source model's files are read and never mapped: another process may shorten or overwrite them
// at any time. Errors give the cause but not the path, unless it is another file's.

namespace tiercel::lowering {

// An open regular file.
class InputFile {
 public:
  InputFile(InputFile&& other) noexcept
      : descriptor_(std::exchange(other.descriptor_, -1)), size_(other.size_) {}
  ~InputFile();

  int descriptor() const { return descriptor_; }
  size_t size() const { return size_; }  // When it was opened.

  // The range must lie within size().
  Status ReadInto(size_t offset, std::span<std::byte> target) const;
  Result<graph::Bytes> Read(size_t offset, size_t count) const;

 private:
  friend class InputFiles;
  explicit InputFile(int descriptor) : descriptor_(descriptor) {}

  int descriptor_;
  size_t size_ = 0;
};

// Opens a model's files, and tells whether all that was read of them is of one version.
class InputFiles {
 public:
  Result<InputFile> Open(const std::string& path);
  // Fails if a file is no longer as it was when first opened. To call after reading, and also after
  // a failure, which the change may have caused.
  Status RequireUnchanged() const;

 private:
  // The device, the inode, the size, and the times of the last changes.
  using Version = std::array<int64_t, 7>;

  std::map<std::string, Version> versions_;
};

}  // namespace tiercel::lowering
