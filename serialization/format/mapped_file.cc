#include "serialization/format/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cinttypes>
#include <cstring>

namespace tiercel::format {
namespace {

size_t PastPageStart(uint64_t position) { return position % sysconf(_SC_PAGESIZE); }

}  // namespace

Status IoError(const char* action) {
  return Error(StatusCode::kIo, "cannot %s: %s", action, std::strerror(errno));
}

Result<MappedFile> MappedFile::Open(const char* path) {
  // Without O_NONBLOCK, opening a pipe would wait for a writer before we could refuse it.
  const int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) return IoError("open the file");
  Result<MappedFile> file = Open(descriptor, 0, 0);
  close(descriptor);
  return file;
}

Result<MappedFile> MappedFile::Open(int descriptor, uint64_t offset, uint64_t size) {
  struct stat facts = {};
  if (fstat(descriptor, &facts) != 0) return IoError("read the file");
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
  if (size == 0) size = length - offset;
  MappedFile file;
  if (size == 0) return file;
  const size_t lead = PastPageStart(offset);
  void* data = mmap(nullptr, lead + size, PROT_READ, MAP_PRIVATE, descriptor,
                    static_cast<off_t>(offset - lead));
  if (data == MAP_FAILED) return IoError("map the file");
  file.bytes_ = {static_cast<const std::byte*>(data) + lead, size};
  return file;
}

MappedFile::~MappedFile() {
  if (bytes_.empty()) return;
  const size_t lead = PastPageStart(reinterpret_cast<uintptr_t>(bytes_.data()));
  munmap(const_cast<std::byte*>(bytes_.data()) - lead, lead + bytes_.size());
}

}  // namespace tiercel::format
