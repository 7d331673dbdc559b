#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>

namespace tiercel::platform {

// A file that is open for reading. Failures leave their cause in errno.
class File {
 public:
  enum class Kind : uint8_t { kRegular, kFolder, kOther };

  // Check `is_open`. Opening a pipe does not wait for a writer.
  static File Open(const char* path);
  static File Duplicate(int descriptor);

  File() = default;
  File(File&& other) noexcept { *this = std::move(other); }
  File& operator=(File&& other) noexcept {
    std::swap(state_, other.state_);
    return *this;
  }
  // Leaves the descriptor alone if the host has closed it and the number now means another file.
  ~File();

  bool is_open() const { return state_.descriptor >= 0; }
  int descriptor() const { return state_.descriptor; }
  // When it was opened.
  Kind kind() const { return state_.kind; }
  uint64_t size() const { return state_.size; }

  // Thread-safe. Gives how many bytes it read, which is fewer only at the end; or -1.
  int64_t Read(uint64_t position, std::span<std::byte> target) const;
  // Null on failure. `bytes` is not 0. The mapping outlasts the File, until Unmap.
  const std::byte* Map(uint64_t position, size_t bytes) const;
  static void Unmap(std::span<const std::byte> mapping);

 private:
  struct State {
    int descriptor = -1;
    Kind kind = Kind::kOther;
    uint64_t size = 0;
    uint64_t device = 0;
    uint64_t inode = 0;
    uint32_t serial = 0;
  };

  static File Adopt(int descriptor);

  State state_;
};

// For messages: the path of an open file, or its number if the system does not tell.
void NameDescriptor(int descriptor, std::span<char> name);

}  // namespace tiercel::platform
