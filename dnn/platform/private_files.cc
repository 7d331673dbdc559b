#include "dnn/platform/private_files.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace tiercel::platform {
namespace {

bool IsPrivate(const struct stat& facts) {
  return S_ISREG(facts.st_mode) && facts.st_uid == geteuid();
}

void MakeFoldersOf(char* path) {
  for (char* slash = path; (slash = std::strchr(slash + 1, '/')) != nullptr;) {
    *slash = '\0';
    mkdir(path, S_IRWXU);
    *slash = '/';
  }
}

}  // namespace

File OpenPrivateFile(const char* path) {
  File file = File::Open(path);
  struct stat facts = {};
  if (!file.is_open() || fstat(file.descriptor(), &facts) != 0 || !IsPrivate(facts)) return {};
  // Many file systems are mounted not to note a read.
  constexpr timespec kUsedNow[] = {{0, UTIME_NOW}, {0, UTIME_OMIT}};
  futimens(file.descriptor(), kUsedNow);
  return file;
}

void WritePrivateFile(const char* path, std::initializer_list<std::span<const std::byte>> pieces) {
  char draft[PATH_MAX];
  if (std::snprintf(draft, sizeof(draft), "%s.XXXXXX", path) >= std::ssize(draft)) return;
  MakeFoldersOf(draft);
  const int file = mkostemp(draft, O_CLOEXEC);
  if (file < 0) return;
  const bool written = std::ranges::all_of(pieces, [&](std::span<const std::byte> piece) {
    return write(file, piece.data(), piece.size()) == std::ssize(piece);
  });
  if (close(file) != 0 || !written || rename(draft, path) != 0) unlink(draft);
}

PrivateFileList::PrivateFileList(const char* folder) : stream_(opendir(folder)) {}

PrivateFileList::~PrivateFileList() {
  if (stream_ != nullptr) closedir(static_cast<DIR*>(stream_));
}

std::optional<PrivateFileList::Entry> PrivateFileList::Next() {
  auto* folder = static_cast<DIR*>(stream_);
  if (folder == nullptr) return std::nullopt;
  // NOLINTNEXTLINE(concurrency-mt-unsafe): the stream is this thread's own.
  while (const dirent* entry = readdir(folder)) {
    struct stat facts = {};
    if (fstatat(dirfd(folder), entry->d_name, &facts, AT_SYMLINK_NOFOLLOW) != 0) continue;
    if (!IsPrivate(facts)) continue;
    // A file may claim any time, so this must not overflow.
    const int64_t seconds = std::clamp<int64_t>(facts.st_atim.tv_sec, 0, int64_t{1} << 33);
    return Entry{entry->d_name, facts.st_size, seconds * 1'000'000'000 + facts.st_atim.tv_nsec};
  }
  return std::nullopt;
}

void PrivateFileList::Remove(const char* name) const {
  unlinkat(dirfd(static_cast<DIR*>(stream_)), name, 0);
}

}  // namespace tiercel::platform
