#include "serialization/onnx/external_files.h"

#include <algorithm>
#include <system_error>

#include "serialization/lowering/failure.h"

namespace tiercel::onnx {
namespace {

namespace fs = std::filesystem;

fs::path RealPath(const fs::path& path) {
  std::error_code error;
  fs::path real = fs::canonical(path, error);
  if (error) Throw(Error(StatusCode::kIo, "cannot open the file: %s", error.message().c_str()));
  return real;
}

bool IsInside(const fs::path& path, const fs::path& folder) {
  return std::ranges::mismatch(folder, path).in1 == folder.end();
}

}  // namespace

fs::path ExternalFiles::Resolve(const std::string& location) const {
  if (model_.empty()) {
    throw Failure{StatusCode::kInvalidArgument,
                  "a model in memory has no folder to find it in; load the model by its path"};
  }
  const fs::path relative = fs::path(location).lexically_normal();
  if (relative.empty() || relative.is_absolute() || *relative.begin() == "..") {
    Invalid("expected a relative path inside the model's folder");
  }
  // Caches such as Hugging Face's link both the model and its data into one folder of blobs, and a
  // link to the model alone leaves the data beside the original.
  const fs::path named = RealPath(fs::absolute(model_).parent_path());
  const fs::path linked = RealPath(model_).parent_path();
  std::error_code ignored;
  fs::path real = RealPath((fs::exists(named / relative, ignored) ? named : linked) / relative);
  if (!IsInside(real, named) && !IsInside(real, linked)) {
    Invalid("expected a file inside the model's folder, found a link to %s", real.c_str());
  }
  return real;
}

std::shared_ptr<const format::MappedFile> ExternalFiles::Open(const std::string& location) {
  std::shared_ptr<const format::MappedFile>& file = open_[location];
  if (!file) {
    file = std::make_shared<format::MappedFile>(
        Unwrap(format::MappedFile::Open(Resolve(location).c_str())));
  }
  return file;
}

}  // namespace tiercel::onnx
