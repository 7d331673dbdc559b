#include "tools/cli/io/files.h"

#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <system_error>

#include "tools/cli/io/errors.h"

namespace tiercel::cli {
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

void WriteFileAtomically(const std::string& path, std::string_view bytes) {
  const std::string draft = path + ".partial" + std::to_string(getpid());
  const File file(std::fopen(draft.c_str(), "wbx"), std::fclose);
  if (!file) throw SystemFailure(path, "write", errno);
  if (std::fwrite(bytes.data(), 1, bytes.size(), file.get()) != bytes.size() ||
      std::fflush(file.get()) != 0 || fsync(fileno(file.get())) != 0 ||
      std::rename(draft.c_str(), path.c_str()) != 0) {
    const int code = errno;
    unlink(draft.c_str());
    throw SystemFailure(path, "write", code);
  }
}

bool HasFolder(const std::string& path) {
  std::error_code missing;
  return std::filesystem::is_directory(std::filesystem::path(path).parent_path() / ".", missing);
}

bool IsSameFile(const std::string& a, const std::string& b) {
  std::error_code missing;
  return std::filesystem::equivalent(a, b, missing);
}

}  // namespace tiercel::cli
