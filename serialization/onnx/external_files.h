#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>

#include "serialization/format/mapped_file.h"
#include "serialization/lowering/failure.h"

namespace tiercel::onnx {

using namespace lowering;  // NOLINT(google-build-using-namespace): the importer is written in it.

// The files beside a model that hold its large tensors. A model cannot name any other file, for
// that would copy it into the converted model.
class ExternalFiles {
 public:
  // For a model in memory, which has none.
  ExternalFiles() = default;
  explicit ExternalFiles(std::filesystem::path model) : model_(std::move(model)) {}

  std::shared_ptr<const format::MappedFile> Open(const std::string& location);

 private:
  std::filesystem::path Resolve(const std::string& location) const;

  std::filesystem::path model_;
  std::map<std::string, std::shared_ptr<const format::MappedFile>> open_;
};

}  // namespace tiercel::onnx
