#pragma once

#include <cstddef>
#include <map>
#include <span>
#include <string>
#include <utility>

#include "dnn/core/status.h"
#include "dnn/platform/file_system.h"
#include "graph/ir/graph.h"
#include "serialization/format/file_bytes.h"

// A source model's files are read and never mapped: another process may shorten or overwrite them
// at any time. Errors give the cause but not the path, unless it is another file's.

namespace tiercel::lowering {

// An open regular file.
class InputFile {
 public:
  explicit InputFile(format::FileBytes bytes) : bytes_(std::move(bytes)) {}

  int descriptor() const { return bytes_.descriptor(); }
  size_t size() const { return bytes_.size(); }  // When it was opened.

  Status ReadInto(size_t offset, std::span<std::byte> target) const {
    return bytes_.Read(offset, target);
  }
  Result<graph::Bytes> Read(size_t offset, size_t count) const;

 private:
  format::FileBytes bytes_;
};

// Opens a model's files, and tells whether all that was read of them is of one version.
class WatchedFiles {
 public:
  Result<InputFile> Open(const std::string& path);
  // Fails if a file is no longer as it was when first opened. To call after reading, and also after
  // a failure, which the change may have caused.
  Status RequireUnchanged() const;

 private:
  std::map<std::string, platform::FileVersion> versions_;
};

}  // namespace tiercel::lowering
