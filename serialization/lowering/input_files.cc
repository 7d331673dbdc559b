#include "serialization/lowering/input_files.h"

#include <sys/stat.h>

namespace tiercel::lowering {
namespace {

auto VersionOf(const struct stat& facts) {
  return std::to_array<int64_t>(
      {static_cast<int64_t>(facts.st_dev), static_cast<int64_t>(facts.st_ino), facts.st_size,
       facts.st_mtim.tv_sec, facts.st_mtim.tv_nsec, facts.st_ctim.tv_sec, facts.st_ctim.tv_nsec});
}

}  // namespace

Result<graph::Bytes> InputFile::Read(size_t offset, size_t count) const {
  const std::shared_ptr<std::byte> bytes = graph::AllocateBytes(count);
  if (!bytes) return Error(StatusCode::kOutOfMemory, "no memory for its %zu bytes", count);
  TIERCEL_TRY(ReadInto(offset, {bytes.get(), count}));
  return graph::Bytes(bytes);
}

Result<InputFile> InputFiles::Open(const std::string& path) {
  TIERCEL_ASSIGN(format::FileBytes bytes, format::FileBytes::Open(path.c_str()));
  struct stat facts = {};
  if (fstat(bytes.descriptor(), &facts) != 0) return format::IoError("read the file");
  versions_.emplace(path, VersionOf(facts));
  return InputFile(std::move(bytes));
}

Status InputFiles::RequireUnchanged() const {
  for (const auto& [path, version] : versions_) {
    struct stat facts = {};
    if (stat(path.c_str(), &facts) == 0 && VersionOf(facts) == version) continue;
    return Error(StatusCode::kIo, "%s changed while the model was being read", path.c_str());
  }
  return {};
}

}  // namespace tiercel::lowering
