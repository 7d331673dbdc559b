#include "serialization/format/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

namespace tiercel::format {
namespace {

Result<std::span<const std::byte>> Map(int descriptor) {
  struct stat facts = {};
  if (fstat(descriptor, &facts) != 0) return IoError("read the file");
  if (!S_ISREG(facts.st_mode)) {
    return Error(StatusCode::kIo, "expected a file, found a %s",
                 S_ISDIR(facts.st_mode) ? "folder" : "pipe or device");
  }
  const auto size = static_cast<size_t>(facts.st_size);
  if (size == 0) return std::span<const std::byte>();
  void* data = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  if (data == MAP_FAILED) return IoError("map the file");
  return std::span(static_cast<const std::byte*>(data), size);
}

}  // namespace

Status IoError(const char* action) {
  return Error(StatusCode::kIo, "cannot %s: %s", action, std::strerror(errno));
}

Result<MappedFile> MappedFile::Open(const char* path) {
  // Without O_NONBLOCK, opening a pipe would wait for a writer before we could refuse it.
  const int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) return IoError("open the file");
  auto bytes = Map(descriptor);
  close(descriptor);
  MappedFile file;
  TIERCEL_ASSIGN(file.bytes_, std::move(bytes));
  return file;
}

MappedFile::~MappedFile() {
  if (!bytes_.empty()) munmap(const_cast<std::byte*>(bytes_.data()), bytes_.size());
}

}  // namespace tiercel::format
