#include "dnn/platform/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <iterator>

namespace tiercel::platform {
namespace {

// A host that closes all descriptors, as a daemon does, and loads its model again gets the same low
// number for the same file. These count the Files that have had each such number.
constinit std::atomic<uint32_t> serials[1024];

std::atomic<uint32_t>* SerialOf(int descriptor) {
  return descriptor < std::ssize(serials) ? &serials[descriptor] : nullptr;
}

size_t PastPageStart(uint64_t position) { return position % sysconf(_SC_PAGESIZE); }

}  // namespace

File File::Open(const char* path) { return Adopt(open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)); }

File File::Duplicate(int descriptor) { return Adopt(fcntl(descriptor, F_DUPFD_CLOEXEC, 0)); }

File File::Adopt(int descriptor) {
  File file;
  if (descriptor < 0) return file;
  struct stat facts = {};
  if (fstat(descriptor, &facts) != 0) {
    close(descriptor);
    return file;
  }
  std::atomic<uint32_t>* serial = SerialOf(descriptor);
  file.state_ = {.descriptor = descriptor,
                 .kind = S_ISREG(facts.st_mode)   ? Kind::kRegular
                         : S_ISDIR(facts.st_mode) ? Kind::kFolder
                                                  : Kind::kOther,
                 .size = static_cast<uint64_t>(facts.st_size),
                 .device = static_cast<uint64_t>(facts.st_dev),
                 .inode = facts.st_ino,
                 .serial = serial != nullptr ? ++*serial : 0};
  return file;
}

File::~File() {
  struct stat facts = {};
  if (!is_open() || fstat(descriptor(), &facts) != 0) return;
  const std::atomic<uint32_t>* serial = SerialOf(descriptor());
  if (serial != nullptr && *serial != state_.serial) return;
  if (static_cast<uint64_t>(facts.st_dev) == state_.device && facts.st_ino == state_.inode)
    close(descriptor());
}

int64_t File::Read(uint64_t position, std::span<std::byte> target) const {
  size_t done = 0;
  while (done < target.size()) {
    const ssize_t count = pread(descriptor(), target.data() + done, target.size() - done,
                                static_cast<off_t>(position + done));
    if (count == 0) break;
    if (count < 0 && errno != EINTR) return -1;
    if (count > 0) done += count;
  }
  return static_cast<int64_t>(done);
}

const std::byte* File::Map(uint64_t position, size_t bytes) const {
  const size_t lead = PastPageStart(position);
  void* data = mmap(nullptr, lead + bytes, PROT_READ, MAP_PRIVATE, descriptor(),
                    static_cast<off_t>(position - lead));
  return data != MAP_FAILED ? static_cast<const std::byte*>(data) + lead : nullptr;
}

void File::Unmap(std::span<const std::byte> mapping) {
  const size_t lead = PastPageStart(reinterpret_cast<uintptr_t>(mapping.data()));
  munmap(const_cast<std::byte*>(mapping.data()) - lead, lead + mapping.size());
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

}  // namespace tiercel::platform
