#include "serialization/format/atomic_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <random>
#include <tuple>

#include "serialization/format/header.h"

namespace tiercel::format {
namespace {

namespace fs = std::filesystem;

// Also through a link to a file that is not there yet. The links form no circle.
fs::path FollowLinks(fs::path path) {
  for (std::error_code not_a_link;;) {
    const fs::path next = fs::read_symlink(path, not_a_link);
    if (not_a_link) return path;
    path = path.parent_path() / next;
  }
}

fs::path FolderOf(const fs::path& file) { return file.parent_path() / "."; }

Status CheckReplaceable(const fs::path& path, const FileKind& kind,
                        std::span<const std::string> inputs) {
  constexpr StatusCode kRefused = StatusCode::kInvalidArgument;
  std::error_code absent;
  // A descriptor's link in /proc may lead to a file that has no name.
  if (!fs::is_regular_file(FollowLinks(path), absent))
    return Error(StatusCode::kIo, "it exists and is not a regular file");
  for (const std::string& input : inputs) {
    if (fs::equivalent(path, input, absent))
      return Error(kRefused, "this would overwrite %s, which is being read", input.c_str());
  }
  if (access(path.c_str(), W_OK) != 0) return IoError("replace the file");
  // Root has access whatever the mode says.
  if (struct stat old = {}; stat(path.c_str(), &old) == 0 && (old.st_mode & 0222) == 0) {
    errno = EACCES;
    return IoError("replace the file");
  }
  if (fs::is_empty(path, absent)) return {};
  TIERCEL_ASSIGN(const FileBytes file, FileBytes::Open(path.c_str()));
  if (kind.recognizes(file)) return {};
  return Error(kRefused,
               "this would overwrite a file that is not %s; choose another name, or delete it",
               kind.name);
}

// Gives the file to write.
Result<fs::path> Check(const fs::path& path, const FileKind& kind,
                       std::span<const std::string> inputs) {
  if (access(path.c_str(), F_OK) == 0) {
    TIERCEL_TRY(CheckReplaceable(path, kind, inputs));
  } else if (errno != ENOENT || path.empty()) {
    return IoError("create the file");
  }
  fs::path target = FollowLinks(path);
  if (access(FolderOf(target).c_str(), W_OK | X_OK) == 0) return target;
  if (errno != ENOENT) return IoError("create the file");
  return Error(StatusCode::kIo, "cannot create the file: there is no such folder");
}

// A new file beside the target, which is removed unless it takes the target's place.
class Draft {
 public:
  explicit Draft(fs::path target) : target_(std::move(target)) {}
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft() {
    if (descriptor_ >= 0) close(descriptor_);
    if (named_) unlink(name_.c_str());
  }

  Status Create() {
    struct stat old = {};
    const bool replaces = stat(target_.c_str(), &old) == 0;
    const mode_t mode = replaces ? old.st_mode & 0777 : 0666;
    // Without /proc, such a file could never be given a name.
    if (access("/proc/self/fd", X_OK) == 0)
      descriptor_ = open(FolderOf(target_).c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, mode);
    if (descriptor_ < 0) {
      descriptor_ = open(name_.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode);
      if (descriptor_ < 0) return IoError("create the file");
      named_ = true;
    }
    if (!replaces) return {};
    fchmod(descriptor_, mode);  // Undoes the umask.
    // Only root may give a file away, but a member of the group may keep that.
    if (fchown(descriptor_, old.st_uid, old.st_gid) != 0)
      std::ignore = fchown(descriptor_, static_cast<uid_t>(-1), old.st_gid);
    return {};
  }

  Status Write(std::span<const std::byte> bytes) const {
    while (!bytes.empty()) {
      const ssize_t written = write(descriptor_, bytes.data(), bytes.size());
      if (written < 0 && errno != EINTR) return IoError("write the file");
      if (written > 0) bytes = bytes.subspan(written);
    }
    return {};
  }

  Status Commit() {
    if (fsync(descriptor_) != 0) return IoError("write the file");
    if (!named_) {
      if (LinkAs(target_)) return {};
      // Only renaming can replace a file.
      if (errno != EEXIST || !LinkAs(name_)) return IoError("create the file");
      named_ = true;
    }
    if (std::rename(name_.c_str(), target_.c_str()) != 0) return IoError("replace the file");
    named_ = false;
    return {};
  }

 private:
  bool LinkAs(const fs::path& name) const {
    const std::string self = "/proc/self/fd/" + std::to_string(descriptor_);
    return linkat(AT_FDCWD, self.c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) == 0;
  }

  fs::path target_;
  fs::path name_ =
      FolderOf(target_) / (".tiercel-" + std::to_string(std::random_device()()) + ".partial");
  int descriptor_ = -1;
  bool named_ = false;
};

Status Replace(const fs::path& path, std::span<const std::span<const std::byte>> pieces,
               const FileKind& kind) {
  TIERCEL_ASSIGN(const fs::path target, Check(path, kind, {}));
  Draft draft(target);
  TIERCEL_TRY(draft.Create());
  for (const auto piece : pieces) TIERCEL_TRY(draft.Write(piece));
  return draft.Commit();
}

bool IsTierFile(const FileBytes& file) {
  const std::string start = ReadStart(file, sizeof(Header));
  return StartsWithMagic(std::as_bytes(std::span(start)));
}

}  // namespace

const FileKind kTierFile = {"a .tier file", IsTierFile};

std::string ReadStart(const FileBytes& file, size_t most) {
  std::string start(std::min<uint64_t>(file.size(), most), '\0');
  return file.Read(0, std::as_writable_bytes(std::span(start))).ok() ? start : std::string();
}

Status CheckOutputPath(const std::string& path, const FileKind& kind,
                       std::span<const std::string> inputs) {
  return Check(path, kind, inputs).status().In("%s", path.c_str());
}

Status WriteFileAtomically(const std::string& path,
                           std::span<const std::span<const std::byte>> pieces,
                           const FileKind& kind) {
  return Replace(path, pieces, kind).In("%s", path.c_str());
}

}  // namespace tiercel::format
