#include "serialization/huggingface/files.h"

#include "serialization/lowering/failure.h"

namespace tiercel::huggingface {
namespace {

// A tokenizer of 262,000 tokens takes half of this.
constexpr size_t kMaxTextBytes = 64 << 20;

}  // namespace

bool Exists(const std::filesystem::path& path) {
  std::error_code ignored;
  return std::filesystem::exists(std::filesystem::symlink_status(path, ignored));
}

std::string ReadText(const std::filesystem::path& path, lowering::WatchedFiles& files) {
  const lowering::InputFile file = lowering::Unwrap(files.Open(path));
  if (file.size() > kMaxTextBytes)
    lowering::Unsupported("it is over the limit of %zu bytes", kMaxTextBytes);
  std::string text(file.size(), '\0');
  if (const Status read = file.ReadInto(0, std::as_writable_bytes(std::span(text))); !read.ok())
    lowering::Throw(read);
  return text;
}

}  // namespace tiercel::huggingface
