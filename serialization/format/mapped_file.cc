#include "serialization/format/mapped_file.h"

#include <sys/mman.h>
#include <unistd.h>

namespace tiercel::format {
namespace {

size_t PastPageStart(uint64_t position) { return position % sysconf(_SC_PAGESIZE); }

}  // namespace

Result<MappedFile> MappedFile::Open(int descriptor, uint64_t offset, uint64_t size) {
  TIERCEL_ASSIGN(const FileBytes file, FileBytes::Open(descriptor, offset, size));
  return Map(file);
}

Result<MappedFile> MappedFile::Map(const FileBytes& file) {
  MappedFile mapped;
  if (file.size() == 0) return mapped;
  const size_t lead = PastPageStart(file.offset());
  void* data = mmap(nullptr, lead + file.size(), PROT_READ, MAP_PRIVATE, file.descriptor(),
                    static_cast<off_t>(file.offset() - lead));
  if (data == MAP_FAILED) return IoError("map the file");
  mapped.bytes_ = {static_cast<const std::byte*>(data) + lead, file.size()};
  return mapped;
}

MappedFile::~MappedFile() {
  if (bytes_.empty()) return;
  const size_t lead = PastPageStart(reinterpret_cast<uintptr_t>(bytes_.data()));
  munmap(const_cast<std::byte*>(bytes_.data()) - lead, lead + bytes_.size());
}

}  // namespace tiercel::format
