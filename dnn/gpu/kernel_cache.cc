#include "dnn/gpu/kernel_cache.h"

#include <xxhash.h>

#include <algorithm>
#include <cinttypes>
#include <climits>
#include <cstdio>
#include <cstring>
#include <string_view>

#include "dnn/core/vector.h"
#include "dnn/platform/private_files.h"

// A file is the code, then its checksum, which is seeded by the key so that it covers the name too.

namespace tiercel::gpu {
namespace {

// Raise it when the files' layout or a backend's compiler options change.
constexpr uint64_t kFormatVersion = 2;
constexpr int64_t kLargestFile = 64 << 20;
// A name is the key's digits and this mark, and for a draft a dot and some letters more.
constexpr int kKeyDigits = 32;
constexpr std::string_view kMark = ".tiercel";

struct CacheFile {
  CacheFile(const char* folder, const char* source, uint64_t seed)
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
  char name[kKeyDigits + kMark.size() + 1 + platform::kDraftLetters + 1];
  int64_t bytes;
  int64_t last_use;
};

bool IsCacheName(std::string_view name) {
  if (name.find_first_not_of("0123456789abcdef") != kKeyDigits) return false;
  name.remove_prefix(kKeyDigits);
  if (!name.starts_with(kMark)) return false;
  name.remove_prefix(kMark.size());
  return name.empty() || (name.size() == 1 + platform::kDraftLetters && name[0] == '.');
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
  const CacheFile entry(folder_, source, seed_);
  const platform::File file = platform::OpenPrivateFile(entry.path);
  const auto size = static_cast<int64_t>(file.size());
  Buffer contents;
  uint64_t checksum = 0;
  if (size <= int64_t{sizeof(checksum)} || size > kLargestFile ||
      !contents.Reserve(host, size).ok() || file.Read(0, {contents.data(), file.size()}) != size) {
    return {};
  }
  const size_t bytes = size - sizeof(checksum);
  std::memcpy(&checksum, contents.data() + bytes, sizeof(checksum));
  return checksum == entry.Checksum(contents.data(), bytes) ? std::move(contents) : Buffer();
}

void KernelCache::Keep(const char* source, std::span<const std::byte> code, Allocator& host) const {
  const auto bytes = static_cast<int64_t>(code.size() + sizeof(uint64_t));
  if (*folder_ == '\0' || bytes > limit_) return;
  if (allowance_.fetch_sub(bytes) < bytes) {
    const int64_t headroom = std::max(limit_ / 16, bytes);
    allowance_ = headroom - bytes;
    Trim(limit_ - headroom, host);
  }
  const CacheFile entry(folder_, source, seed_);
  const uint64_t checksum = entry.Checksum(code.data(), code.size());
  platform::WritePrivateFile(entry.path, {code, std::as_bytes(std::span(&checksum, 1))});
}

// Needs no lock: a reader keeps the file that it has opened, and one that is gone is a miss.
void KernelCache::Trim(int64_t bytes, Allocator& host) const {
  platform::PrivateFileList folder(folder_);
  Vector<StoredFile> files(host);
  int64_t total = 0;
  while (const auto entry = folder.Next()) {
    if (!IsCacheName(entry->name)) continue;
    StoredFile file = {{}, entry->bytes, entry->last_use};
    std::memcpy(file.name, entry->name, std::strlen(entry->name) + 1);
    if (!files.Append(file).ok()) break;
    total += file.bytes;
  }
  std::ranges::sort(files, {}, &StoredFile::last_use);
  for (const StoredFile& file : files) {
    if (total <= bytes) break;
    folder.Remove(file.name);
    total -= file.bytes;
  }
}

}  // namespace tiercel::gpu
