#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>

#include "dnn/platform/file.h"

// Regular files that belong to this user and that no other may write, such as a cache of code.
// Processes may share them without a lock.

namespace tiercel::platform {

// Notes the use in the file's times. The result is not open if the file is another user's.
File OpenPrivateFile(const char* path);

// Puts the pieces at `path` in one step, and makes its folders first. A failure leaves the old
// file. Until the new one is whole, its name is `path`, a dot and kDraftLetters letters.
void WritePrivateFile(const char* path, std::initializer_list<std::span<const std::byte>> pieces);
inline constexpr size_t kDraftLetters = 6;

// Lists this user's regular files in a folder. One that cannot be read has none.
class PrivateFileList {
 public:
  struct Entry {
    const char* name;  // Until the next call of Next.
    int64_t bytes;
    int64_t last_use;  // In nanoseconds since some fixed moment.
  };

  explicit PrivateFileList(const char* folder);
  PrivateFileList(const PrivateFileList&) = delete;
  PrivateFileList& operator=(const PrivateFileList&) = delete;
  ~PrivateFileList();

  std::optional<Entry> Next();
  // Deletes a file that Next gave. Whoever has it open keeps it.
  void Remove(const char* name) const;

 private:
  void* stream_;
};

}  // namespace tiercel::platform
