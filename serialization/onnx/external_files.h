#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <tuple>

#include "serialization/lowering/failure.h"
#include "serialization/lowering/watched_files.h"

namespace tiercel::onnx {

using namespace lowering;  // NOLINT(google-build-using-namespace): the importer is written in it.

// The files beside a model that hold its large tensors. A model cannot name any other file, for
// that would copy it into the converted model.
class ExternalFiles {
 public:
  // For a model in memory, which has none.
  ExternalFiles() = default;
  ExternalFiles(std::filesystem::path model, WatchedFiles& files)
      : model_(std::move(model)), files_(&files) {}

  graph::Bytes Read(const std::string& location, size_t offset, size_t size);
  // Throws unless the whole file has that SHA-1 digest, in hexadecimal.
  void RequireChecksum(const std::string& location, const std::string& checksum);

 private:
  std::filesystem::path Resolve(const std::string& location) const;
  const InputFile& Open(const std::string& location);

  std::filesystem::path model_;
  WatchedFiles* files_ = nullptr;
  // Only the latest stays open, since a model may have a file for each tensor.
  std::optional<InputFile> open_;
  std::string open_location_;
  std::map<std::string, std::string> digests_;
  // Tied weights name one range, and are held once.
  std::map<std::tuple<std::string, size_t, size_t>, graph::Bytes> ranges_;
};

}  // namespace tiercel::onnx
