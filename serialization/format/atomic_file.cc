#include "serialization/format/atomic_file.h"

#include <algorithm>
#include <cerrno>
#include <filesystem>

#include "dnn/platform/file_system.h"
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
  if (!platform::MayWrite(path)) return IoError("replace the file");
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
  if (platform::VersionOf(path).has_value()) {
    TIERCEL_TRY(CheckReplaceable(path, kind, inputs));
  } else if (errno != ENOENT || path.empty()) {
    return IoError("create the file");
  }
  fs::path target = FollowLinks(path);
  if (platform::MayCreateIn(target.parent_path() / ".")) return target;
  if (errno != ENOENT) return IoError("create the file");
  return Error(StatusCode::kIo, "cannot create the file: there is no such folder");
}

Status Replace(const fs::path& path, std::span<const std::span<const std::byte>> pieces,
               const FileKind& kind) {
  TIERCEL_ASSIGN(const fs::path target, Check(path, kind, {}));
  const char* failed = platform::ReplaceFile(target, pieces);
  return failed == nullptr ? Status() : IoError(failed);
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
