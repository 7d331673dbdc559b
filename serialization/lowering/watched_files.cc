#include "serialization/lowering/watched_files.h"

namespace tiercel::lowering {

Result<graph::Bytes> InputFile::Read(size_t offset, size_t count) const {
  const std::shared_ptr<std::byte> bytes = graph::AllocateBytes(count);
  if (!bytes) return Error(StatusCode::kOutOfMemory, "no memory for its %zu bytes", count);
  TIERCEL_TRY(ReadInto(offset, {bytes.get(), count}));
  return graph::Bytes(bytes);
}

Result<InputFile> WatchedFiles::Open(const std::string& path) {
  TIERCEL_ASSIGN(format::FileBytes bytes, format::FileBytes::Open(path.c_str()));
  const std::optional<platform::FileVersion> version = platform::VersionOf(bytes.descriptor());
  if (!version) return format::IoError("read the file");
  versions_.emplace(path, *version);
  return InputFile(std::move(bytes));
}

Status WatchedFiles::RequireUnchanged() const {
  for (const auto& [path, version] : versions_) {
    if (platform::VersionOf(path) == version) continue;
    return Error(StatusCode::kIo, "%s changed while the model was being read", path.c_str());
  }
  return {};
}

}  // namespace tiercel::lowering
