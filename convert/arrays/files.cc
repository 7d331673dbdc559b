#include "convert/arrays/files.h"

#include <array>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <system_error>

#include "convert/arrays/errors.h"

namespace tiercel::io {
namespace {

using File = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

Failure SystemFailure(const std::string& path, const char* action, int code) {
  return Failure(path + ": cannot " + action + ": " + std::generic_category().message(code));
}

}  // namespace

std::string ReadFile(const std::string& path) {
  const File file(std::fopen(path.c_str(), "rb"), std::fclose);
  if (!file) throw SystemFailure(path, "open", errno);
  std::string bytes;
  std::array<char, 1 << 16> block{};
  while (std::feof(file.get()) == 0) {
    const size_t size = std::fread(block.data(), 1, block.size(), file.get());
    if (std::ferror(file.get()) != 0) throw SystemFailure(path, "read", errno);
    bytes.append(block.data(), size);
  }
  return bytes;
}

bool HasFolder(const std::string& path) {
  std::error_code missing;
  return std::filesystem::is_directory(std::filesystem::path(path).parent_path() / ".", missing);
}

std::string FolderName(const std::string& path) {
  const std::filesystem::path folder =
      (std::filesystem::absolute(path) / "").lexically_normal().parent_path();
  const std::string repository = folder.parent_path().parent_path().filename();
  if (folder.parent_path().filename() == "snapshots" && repository.starts_with("models--"))
    return repository.substr(repository.rfind("--") + 2);
  return folder.filename();
}

}  // namespace tiercel::io
