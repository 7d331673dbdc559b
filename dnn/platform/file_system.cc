#include "dnn/platform/file_system.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <random>
#include <string>
#include <tuple>

namespace tiercel::platform {
namespace {

namespace fs = std::filesystem;

FileVersion VersionIn(const struct stat& facts) {
  return std::to_array<int64_t>(
      {static_cast<int64_t>(facts.st_dev), static_cast<int64_t>(facts.st_ino), facts.st_size,
       facts.st_mtim.tv_sec, facts.st_mtim.tv_nsec, facts.st_ctim.tv_sec, facts.st_ctim.tv_nsec});
}

bool WriteAll(int descriptor, std::span<const std::span<const std::byte>> pieces) {
  for (std::span<const std::byte> piece : pieces) {
    while (!piece.empty()) {
      const ssize_t written = write(descriptor, piece.data(), piece.size());
      if (written < 0 && errno != EINTR) return false;
      if (written > 0) piece = piece.subspan(written);
    }
  }
  return true;
}

// A new file beside the target, which is removed unless it takes the target's place.
class Draft {
 public:
  explicit Draft(fs::path target) : target_(std::move(target)) {}
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft() {
    const int cause = errno;
    if (descriptor_ >= 0) close(descriptor_);
    if (named_) unlink(name_.c_str());
    errno = cause;
  }

  bool Create() {
    struct stat old = {};
    const bool replaces = stat(target_.c_str(), &old) == 0;
    const mode_t mode = replaces ? old.st_mode & 0777 : 0666;
    // Without /proc, such a file could never be given a name.
    if (access("/proc/self/fd", X_OK) == 0)
      descriptor_ = open(folder_.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, mode);
    if (descriptor_ < 0) {
      descriptor_ = open(name_.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode);
      if (descriptor_ < 0) return false;
      named_ = true;
    }
    if (!replaces) return true;
    fchmod(descriptor_, mode);  // Undoes the umask.
    // Only root may give a file away, but a member of the group may keep that.
    if (fchown(descriptor_, old.st_uid, old.st_gid) != 0)
      std::ignore = fchown(descriptor_, static_cast<uid_t>(-1), old.st_gid);
    return true;
  }

  bool Write(std::span<const std::span<const std::byte>> pieces) const {
    return WriteAll(descriptor_, pieces) && fsync(descriptor_) == 0;
  }

  // Gives null, or the action that failed.
  const char* Commit() {
    if (!named_) {
      if (LinkAs(target_)) return nullptr;
      // Only renaming can replace a file.
      if (errno != EEXIST || !LinkAs(name_)) return "create the file";
      named_ = true;
    }
    if (std::rename(name_.c_str(), target_.c_str()) != 0) return "replace the file";
    named_ = false;
    return nullptr;
  }

 private:
  bool LinkAs(const fs::path& name) const {
    const std::string self = "/proc/self/fd/" + std::to_string(descriptor_);
    return linkat(AT_FDCWD, self.c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) == 0;
  }

  fs::path target_;
  fs::path folder_ = target_.parent_path() / ".";
  fs::path name_ = folder_ / (".tiercel-" + std::to_string(std::random_device()()) + ".partial");
  int descriptor_ = -1;
  bool named_ = false;
};

}  // namespace

std::optional<FileVersion> VersionOf(int descriptor) {
  struct stat facts = {};
  if (fstat(descriptor, &facts) != 0) return std::nullopt;
  return VersionIn(facts);
}

std::optional<FileVersion> VersionOf(const fs::path& path) {
  struct stat facts = {};
  if (stat(path.c_str(), &facts) != 0) return std::nullopt;
  return VersionIn(facts);
}

bool MayWrite(const fs::path& file) {
  if (access(file.c_str(), W_OK) != 0) return false;
  // Root has access whatever the mode says.
  if (struct stat facts = {}; stat(file.c_str(), &facts) == 0 && (facts.st_mode & 0222) == 0) {
    errno = EACCES;
    return false;
  }
  return true;
}

bool MayCreateIn(const fs::path& folder) { return access(folder.c_str(), W_OK | X_OK) == 0; }

bool MatchesPattern(const char* pattern, const char* name) {
  return fnmatch(pattern, name, 0) == 0;
}

void DropPages(std::span<const std::byte> mapping) {
  if (mapping.empty()) return;
  const uintptr_t lead = reinterpret_cast<uintptr_t>(mapping.data()) % sysconf(_SC_PAGESIZE);
  madvise(const_cast<std::byte*>(mapping.data()) - lead, lead + mapping.size(), MADV_DONTNEED);
}

File WriteScratchFile(std::span<const std::span<const std::byte>> pieces) {
  // Passing a limit on the size of files would end the process.
  rlimit limit = {};
  if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_cur != RLIM_INFINITY) return {};
  std::error_code error;
  const fs::path folder = fs::temp_directory_path(error);
  const int descriptor = open(folder.c_str(), O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC, 0600);
  if (descriptor < 0) return {};
  File file = WriteAll(descriptor, pieces) ? File::Duplicate(descriptor) : File();
  close(descriptor);
  return file;
}

const char* ReplaceFile(const fs::path& target,
                        std::span<const std::span<const std::byte>> pieces) {
  Draft draft(target);
  if (!draft.Create()) return "create the file";
  if (!draft.Write(pieces)) return "write the file";
  return draft.Commit();
}

}  // namespace tiercel::platform
