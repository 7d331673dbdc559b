#include "dnn/gpu/kernel_cache.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include <algorithm>
#include <cinttypes>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string_view>

#include "dnn/core/vector.h"

// A file is the code, then its checksum, which is seeded by the key so that it covers the name too.

namespace tiercel::gpu {
namespace {

// Raise it when the files' layout or a backend's compiler options change.
constexpr uint64_t kFormatVersion = 2;
constexpr off_t kLargestFile = 64 << 20;
// A name is the key's digits and this mark, and for a draft a dot and six letters more.
constexpr int kKeyDigits = 32;
constexpr std::string_view kMark = ".tiercel";

struct Place {
  Place(const char* folder, const char* source, uint64_t seed)
      : key(XXH3_128bits_withSeed(source, std::strlen(source), seed)) {
    std::snprintf(path, sizeof(path), "%s/%016" PRIx64 "%016" PRIx64 "%s", folder, key.high64,
                  key.low64, kMark.data());
  }
  uint64_t Checksum(const void* code, size_t bytes) const {
    return XXH3_64bits_withSeed(code, bytes, key.low64);
  }

  XXH128_hash_t key;
  char path[PATH_MAX + 64];
};

struct StoredFile {
  char name[kKeyDigits + kMark.size() + 8];
  int64_t bytes;
  timespec last_use;
};

bool IsCacheName(std::string_view name) {
  if (name.find_first_not_of("0123456789abcdef") != kKeyDigits) return false;
  name.remove_prefix(kKeyDigits);
  if (!name.starts_with(kMark)) return false;
  name.remove_prefix(kMark.size());
  return name.empty() || (name.size() == sizeof(".XXXXXX") - 1 && name[0] == '.');  // or a draft
}

// Only the user may put code there.
void MakeFoldersOf(char* path) {
  for (char* slash = path; (slash = std::strchr(slash + 1, '/')) != nullptr;) {
    *slash = '\0';
    mkdir(path, S_IRWXU);
    *slash = '/';
  }
}

}  // namespace

KernelCache::KernelCache(const char* folder, int64_t limit, Includes includes, uint64_t target)
    : folder_(folder), limit_(limit) {
  const uint64_t versions[] = {kFormatVersion, target};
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
  // Many file systems are mounted not to note a read.
  constexpr timespec kUsedNow[] = {{0, UTIME_NOW}, {0, UTIME_OMIT}};
  if (whole) futimens(file, kUsedNow);
  close(file);
  if (!whole) return {};
  const size_t bytes = facts.st_size - sizeof(checksum);
  std::memcpy(&checksum, contents.data() + bytes, sizeof(checksum));
  return checksum == place.Checksum(contents.data(), bytes) ? std::move(contents) : Buffer();
}

void KernelCache::Keep(const char* source, std::span<const std::byte> code, Allocator& host) const {
  const auto bytes = static_cast<int64_t>(code.size() + sizeof(uint64_t));
  if (*folder_ == '\0' || bytes > limit_) return;
  if (allowance_.fetch_sub(bytes) < bytes) {
    const int64_t room = std::max(limit_ / 16, bytes);
    allowance_ = room - bytes;
    Trim(limit_ - room, host);
  }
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

// Needs no lock: a reader keeps the file that it has opened, and one that is gone is a miss.
void KernelCache::Trim(int64_t bytes, Allocator& host) const {
  DIR* folder = opendir(folder_);
  if (folder == nullptr) return;
  Vector<StoredFile> files(host);
  int64_t total = 0;
  // NOLINTNEXTLINE(concurrency-mt-unsafe): the stream is this thread's own.
  while (const dirent* entry = readdir(folder)) {
    struct stat facts = {};
    if (!IsCacheName(entry->d_name) ||
        fstatat(dirfd(folder), entry->d_name, &facts, AT_SYMLINK_NOFOLLOW) != 0 ||
        !S_ISREG(facts.st_mode) || facts.st_uid != geteuid()) {
      continue;
    }
    StoredFile file = {{}, facts.st_size, facts.st_atim};
    std::memcpy(file.name, entry->d_name, std::strlen(entry->d_name) + 1);
    if (!files.Append(file).ok()) break;
    total += file.bytes;
  }
  std::ranges::sort(files, {}, [](const StoredFile& file) {
    return std::pair(file.last_use.tv_sec, file.last_use.tv_nsec);
  });
  for (const StoredFile& file : files) {
    if (total <= bytes) break;
    unlinkat(dirfd(folder), file.name, 0);
    total -= file.bytes;
  }
  closedir(folder);
}

}  // namespace tiercel::gpu
