#include "dnn/cuda/runtime/kernel_cache.h"

#include <cuda.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include <cinttypes>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>

// A file is the code, then its checksum, which is seeded by the key so that it covers the name too.

namespace tiercel::cuda {
namespace {

// Raise it when CompileCubin's options change.
constexpr uint64_t kFormatVersion = 2;
constexpr off_t kLargestFile = 64 << 20;

struct Place {
  Place(const char* folder, const char* source, uint64_t seed)
      : key(XXH3_128bits_withSeed(source, std::strlen(source), seed)) {
    std::snprintf(path, sizeof(path), "%s/%016" PRIx64 "%016" PRIx64 "", folder, key.high64,
                  key.low64);
  }
  uint64_t Checksum(const void* code, size_t bytes) const {
    return XXH3_64bits_withSeed(code, bytes, key.low64);
  }

  XXH128_hash_t key;
  char path[PATH_MAX + 64];
};

// Only the user may put code there.
void MakeFoldersOf(char* path) {
  for (char* slash = path; (slash = std::strchr(slash + 1, '/')) != nullptr;) {
    *slash = '\0';
    mkdir(path, S_IRWXU);
    *slash = '/';
  }
}

}  // namespace

KernelCache::KernelCache(const char* folder, Includes includes, int capability) : folder_(folder) {
  const uint64_t versions[] = {kFormatVersion, CUDA_VERSION, static_cast<uint64_t>(capability)};
  seed_ = XXH3_64bits(versions, sizeof(versions));
  for (const Include& include : includes) {
    seed_ = XXH3_64bits_withSeed(include.text, std::strlen(include.text), seed_);
  }
}

Buffer KernelCache::Find(const char* source, Allocator& host) const {
  if (*folder_ == '\0') return {};
  const Place place(folder_, source, seed_);
  const int file = open(place.path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (file < 0) return {};
  struct stat facts = {};
  Buffer contents;
  uint64_t checksum = 0;
  const bool whole = fstat(file, &facts) == 0 && facts.st_uid == geteuid() &&
                     facts.st_size > off_t{sizeof(checksum)} && facts.st_size <= kLargestFile &&
                     contents.Reserve(host, facts.st_size).ok() &&
                     read(file, contents.data(), facts.st_size) == facts.st_size;
  close(file);
  if (!whole) return {};
  const size_t bytes = facts.st_size - sizeof(checksum);
  std::memcpy(&checksum, contents.data() + bytes, sizeof(checksum));
  return checksum == place.Checksum(contents.data(), bytes) ? std::move(contents) : Buffer();
}

void KernelCache::Keep(const char* source, std::span<const std::byte> code) const {
  if (*folder_ == '\0') return;
  Place place(folder_, source, seed_);
  MakeFoldersOf(place.path);
  char draft[sizeof(place.path) + 8];
  std::snprintf(draft, sizeof(draft), "%s.XXXXXX", place.path);
  const int file = mkostemp(draft, O_CLOEXEC);
  if (file < 0) return;
  const uint64_t checksum = place.Checksum(code.data(), code.size());
  const bool written = write(file, code.data(), code.size()) == static_cast<ssize_t>(code.size()) &&
                       write(file, &checksum, sizeof(checksum)) == sizeof(checksum);
  if (close(file) != 0 || !written || rename(draft, place.path) != 0) unlink(draft);
}

}  // namespace tiercel::cuda
