#include "serialization/onnx/external_files.h"

#include <sha1.h>
#include <strings.h>

#include <algorithm>
#include <system_error>
#include <vector>

#include "serialization/lowering/failure.h"
#include "serialization/lowering/foreign_files.h"

namespace tiercel::onnx {
namespace {

namespace fs = std::filesystem;

fs::path RealPath(const fs::path& path) {
  std::error_code error;
  fs::path real = fs::canonical(path, error);
  if (error) Throw(Error(StatusCode::kIo, "cannot open the file: %s", error.message().c_str()));
  return real;
}

bool IsInside(const fs::path& path, const fs::path& folder) {
  return std::ranges::mismatch(folder, path).in1 == folder.end();
}

// Hugging Face's cache keeps a revision as links in CACHE/KIND--NAME/snapshots/REVISION. Each leads
// into that repository's `blobs`, and may go on from there to CACHE/blobs/XX/HASH, which all
// repositories share. `folder` has no links in its path.
bool IsCachedBlob(const fs::path& link, fs::path folder) {
  while (folder.has_relative_path() && folder.parent_path().filename() != "snapshots")
    folder = folder.parent_path();
  const fs::path repository = folder.parent_path().parent_path();
  if (repository.filename().native().find("--") == std::string::npos) return false;
  std::error_code error;
  const fs::path target = fs::read_symlink(link, error);
  if (error || RealPath((link.parent_path() / target).parent_path()) != repository / "blobs")
    return false;
  const fs::path real = RealPath(link);
  if (real.parent_path() == repository / "blobs") return true;
  constexpr size_t kHashDigits = 64;
  const fs::path store = repository.parent_path() / "blobs";
  const std::string hash = real.filename();
  return hash.size() == kHashDigits &&
         hash.find_first_not_of("0123456789abcdef") == std::string::npos &&
         real.parent_path() == store / hash.substr(0, 2) &&
         fs::exists(store / ".huggingface-shared-blobs", error);
}

// ", which seems to be a Git LFS pointer...", or nothing.
std::string WhatItIs(const InputFile& file) {
  const size_t shown = std::min(file.size(), kIdentifyingBytes);
  const graph::Bytes start = Unwrap(file.Read(0, shown));
  const char* known = IdentifyForeignFile({reinterpret_cast<const char*>(start.get()), shown});
  return known != nullptr ? std::string(", which seems to be ") + known : "";
}

std::string Sha1Of(const InputFile& file) {
  SHA1_CTX context;
  SHA1Init(&context);
  std::vector<uint8_t> chunk(1 << 20);
  for (size_t at = 0; at < file.size(); at += chunk.size()) {
    chunk.resize(std::min(chunk.size(), file.size() - at));
    const Status read = file.ReadInto(at, std::as_writable_bytes(std::span(chunk)));
    if (!read.ok()) Throw(read);
    SHA1Update(&context, chunk.data(), chunk.size());
  }
  char digest[SHA1_DIGEST_STRING_LENGTH];
  SHA1End(&context, digest);
  return digest;
}

}  // namespace

fs::path ExternalFiles::Resolve(const std::string& location) const {
  if (model_.empty()) {
    throw Failure{StatusCode::kInvalidArgument,
                  "a model in memory has no folder to find it in; load the model by its path"};
  }
  const fs::path relative = fs::path(location).lexically_normal();
  if (relative.empty() || relative.is_absolute() || *relative.begin() == "..") {
    Invalid("expected a relative path inside the model's folder");
  }
  // A link to the model alone leaves the data beside the original.
  const fs::path named = RealPath(fs::absolute(model_).parent_path());
  const fs::path linked = RealPath(model_).parent_path();
  std::error_code ignored;
  fs::path real = RealPath((fs::exists(named / relative, ignored) ? named : linked) / relative);
  if (!IsInside(real, named) && !IsInside(real, linked) &&
      !(IsCachedBlob(named / model_.filename(), named) && IsCachedBlob(named / relative, named))) {
    Invalid("expected a file inside the model's folder, found a link to %s", real.c_str());
  }
  return real;
}

const InputFile& ExternalFiles::Open(const std::string& location) {
  if (open_ && location == open_location_) return *open_;
  const fs::path path = Resolve(location);
  const InputFile& file = open_.emplace(Unwrap(files_->Open(path)));
  open_location_ = location;
  return file;
}

graph::Bytes ExternalFiles::Read(const std::string& location, size_t offset, size_t size) {
  graph::Bytes& bytes = ranges_[{location, offset, size}];
  if (bytes) return bytes;
  const InputFile& file = Open(location);
  if (offset > file.size() || size > file.size() - offset) {
    Invalid("expected %zu bytes at offset %zu, found a file of only %zu%s", size, offset,
            file.size(), WhatItIs(file).c_str());
  }
  return bytes = Unwrap(file.Read(offset, size));
}

void ExternalFiles::RequireChecksum(const std::string& location, const std::string& checksum) {
  std::string& digest = digests_[location];
  if (digest.empty()) digest = Sha1Of(Open(location));
  if (strcasecmp(digest.c_str(), checksum.c_str()) == 0) return;
  Invalid("expected a file whose SHA-1 checksum is %s, found %s: it is damaged or another model's",
          checksum.c_str(), digest.c_str());
}

}  // namespace tiercel::onnx
