#include "serialization/format/file_bytes.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cinttypes>
#include <cstdio>
#include <cstring>

namespace tiercel::format {

Status IoError(const char* action) {
  return Error(StatusCode::kIo, "cannot %s: %s", action, std::strerror(errno));
}

void NameDescriptor(int descriptor, std::span<char> name) {
  char link[32];
  std::snprintf(link, sizeof(link), "/proc/self/fd/%d", descriptor);
  if (const ssize_t length = readlink(link, name.data(), name.size() - 1); length > 0) {
    name[length] = '\0';
  } else {
    std::snprintf(name.data(), name.size(), "descriptor %d", descriptor);
  }
}

Result<FileBytes> FileBytes::Open(const char* path) {
  // Without O_NONBLOCK, opening a pipe would wait for a writer before we could refuse it.
  const int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) return IoError("open the file");
  return Adopt(descriptor, 0, 0);
}

Result<FileBytes> FileBytes::Open(int descriptor, uint64_t offset, uint64_t size) {
  const int own = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
  if (own < 0) return IoError("read the file");
  return Adopt(own, offset, size);
}

Result<FileBytes> FileBytes::Adopt(int descriptor, uint64_t offset, uint64_t size) {
  FileBytes file;
  struct stat facts = {};
  if (fstat(descriptor, &facts) != 0) {
    Status failure = IoError("read the file");
    close(descriptor);
    return failure;
  }
  file.descriptor_ = descriptor;
  file.identity_ = {facts.st_dev, facts.st_ino};
  if (!S_ISREG(facts.st_mode)) {
    return Error(StatusCode::kIo, "expected a file, found a %s",
                 S_ISDIR(facts.st_mode) ? "folder" : "pipe or device");
  }
  const auto length = static_cast<uint64_t>(facts.st_size);
  if (offset > length || size > length - offset) {
    return Error(StatusCode::kInvalidArgument,
                 "expected %" PRIu64 " bytes at offset %" PRIu64 ", found a file of only %" PRIu64,
                 size, offset, length);
  }
  file.offset_ = offset;
  file.size_ = size != 0 ? size : length - offset;
  return file;
}

FileBytes& FileBytes::operator=(FileBytes&& other) noexcept {
  std::swap(memory_, other.memory_);
  std::swap(descriptor_, other.descriptor_);
  std::swap(identity_, other.identity_);
  std::swap(offset_, other.offset_);
  std::swap(size_, other.size_);
  return *this;
}

// A host that closes all descriptors, as a daemon does, may have given the number to another file.
FileBytes::~FileBytes() {
  struct stat facts = {};
  if (descriptor_ < 0 || fstat(descriptor_, &facts) != 0) return;
  if (identity_ == std::pair<uint64_t, uint64_t>(facts.st_dev, facts.st_ino)) close(descriptor_);
}

Status FileBytes::Read(uint64_t position, std::span<std::byte> target) const {
  if (position > size_ || target.size() > size_ - position) {
    return Error(StatusCode::kInvalidModel,
                 "the file is cut short: expected %" PRIu64 " bytes, found %" PRIu64,
                 position + target.size(), size_);
  }
  if (descriptor_ < 0) {
    std::copy_n(memory_ + position, target.size(), target.data());
    return {};
  }
  while (!target.empty()) {
    const ssize_t count =
        pread(descriptor_, target.data(), target.size(), static_cast<off_t>(offset_ + position));
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) return IoError("read the file");
    if (count == 0) {
      return Error(StatusCode::kInvalidModel, "the file was cut short after it was opened");
    }
    position += count;
    target = target.subspan(count);
  }
  return {};
}

}  // namespace tiercel::format
