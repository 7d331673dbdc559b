#include "serialization/lowering/input_files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "serialization/format/mapped_file.h"

namespace tiercel::lowering {
namespace {

auto VersionOf(const struct stat& facts) {
  return std::to_array<int64_t>(
      {static_cast<int64_t>(facts.st_dev), static_cast<int64_t>(facts.st_ino), facts.st_size,
       facts.st_mtim.tv_sec, facts.st_mtim.tv_nsec, facts.st_ctim.tv_sec, facts.st_ctim.tv_nsec});
}

}  // namespace

InputFile::~InputFile() {
  if (descriptor_ >= 0) close(descriptor_);
}

Status InputFile::ReadInto(size_t offset, std::span<std::byte> target) const {
  while (!target.empty()) {
    const ssize_t count =
        pread(descriptor_, target.data(), target.size(), static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) return format::IoError("read the file");
    if (count == 0) return Error(StatusCode::kIo, "the file shrank while it was being read");
    offset += count;
    target = target.subspan(count);
  }
  return {};
}

Result<graph::Bytes> InputFile::Read(size_t offset, size_t count) const {
  const std::shared_ptr<std::byte> bytes = graph::AllocateBytes(count);
  if (!bytes) return Error(StatusCode::kOutOfMemory, "no memory for its %zu bytes", count);
  TIERCEL_TRY(ReadInto(offset, {bytes.get(), count}));
  return graph::Bytes(bytes);
}

Result<InputFile> InputFiles::Open(const std::string& path) {
  // Without O_NONBLOCK, opening a pipe would wait for a writer.
  InputFile file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat facts = {};
  if (file.descriptor_ < 0 || fstat(file.descriptor_, &facts) != 0) {
    return format::IoError("open the file");
  }
  if (!S_ISREG(facts.st_mode)) {
    return Error(StatusCode::kIo, "expected a file, found a %s",
                 S_ISDIR(facts.st_mode) ? "folder" : "pipe or device");
  }
  file.size_ = facts.st_size;
  versions_.emplace(path, VersionOf(facts));
  return file;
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
