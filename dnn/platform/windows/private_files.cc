#include "dnn/platform/private_files.h"

#include <io.h>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstring>

#include "dnn/platform/windows/win32.h"

namespace tiercel::platform {
namespace {

constexpr size_t kPathBytes = 4096;

// An administrator's files belong to the token's owner, and not to its user.
bool IsPrivate(const File& file) {
  if (!file.is_open() || file.kind() != File::Kind::kRegular) return false;
  alignas(void*) std::byte security[256];
  DWORD bytes = 0;
  PSID owner = nullptr;
  BOOL defaulted = FALSE;
  if (!GetKernelObjectSecurity(reinterpret_cast<HANDLE>(_get_osfhandle(file.descriptor())),
                               OWNER_SECURITY_INFORMATION, security, sizeof(security), &bytes) ||
      !GetSecurityDescriptorOwner(security, &owner, &defaulted) || owner == nullptr) {
    return false;
  }
  return std::ranges::any_of(std::initializer_list{TokenUser, TokenOwner}, [&](auto which) {
    PSID answer[32];  // Either structure starts with its SID.
    return GetTokenInformation(GetCurrentProcessToken(), which, answer, sizeof(answer), &bytes) &&
           EqualSid(owner, answer[0]);
  });
}

void MakeFoldersOf(char* path) {
  for (char* slash = path; (slash = std::strpbrk(slash + 1, "/\\")) != nullptr;) {
    const char kept = std::exchange(*slash, '\0');
    CreateDirectoryW(WideText(path).c_str(), nullptr);
    *slash = kept;
  }
}

struct Listing {
  // The path of a file in the folder, until the next call.
  const char* PathOf(const char* file) {
    std::snprintf(path + folder_bytes, sizeof(path) - folder_bytes, "/%s", file);
    return path;
  }

  HANDLE search;
  WIN32_FIND_DATAW found;
  bool has_more;
  size_t folder_bytes;
  char name[4 * MAX_PATH];
  char path[kPathBytes + sizeof(name)];
};

}  // namespace

File OpenPrivateFile(const char* path) {
  File file = File::Open(path);
  if (!IsPrivate(file)) return {};
  // Most volumes do not note a read.
  const HANDLE times = CreateFileW(WideText(path).c_str(), FILE_WRITE_ATTRIBUTES,
                                   FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE, nullptr,
                                   OPEN_EXISTING, 0, nullptr);
  if (times != INVALID_HANDLE_VALUE) {
    FILETIME now;
    GetSystemTimeAsFileTime(&now);
    SetFileTime(times, nullptr, &now, nullptr);
    CloseHandle(times);
  }
  return file;
}

void WritePrivateFile(const char* path, std::initializer_list<std::span<const std::byte>> pieces) {
  // Two threads have different numbers, and one that meets an old draft moves on next time.
  static constinit std::atomic<unsigned> drafts = 0;
  const unsigned number = (GetCurrentProcessId() * 2654435761u + drafts++) & 0xffffff;
  char draft[kPathBytes];
  if (std::snprintf(draft, sizeof(draft), "%s.%06x", path, number) >= std::ssize(draft)) return;
  MakeFoldersOf(draft);
  const WideText wide(draft);
  const HANDLE file = CreateFileW(wide.c_str(), GENERIC_WRITE, 0, nullptr, CREATE_NEW, 0, nullptr);
  if (file == INVALID_HANDLE_VALUE) return;
  const bool written = std::ranges::all_of(pieces, [&](std::span<const std::byte> piece) {
    DWORD count = 0;
    return WriteFile(file, piece.data(), static_cast<DWORD>(piece.size()), &count, nullptr) &&
           count == piece.size();
  });
  if (!CloseHandle(file) || !written ||
      !MoveFileExW(wide.c_str(), WideText(path).c_str(), MOVEFILE_REPLACE_EXISTING)) {
    DeleteFileW(wide.c_str());
  }
}

PrivateFileList::PrivateFileList(const char* folder)
    : stream_(std::strlen(folder) < kPathBytes ? std::calloc(1, sizeof(Listing)) : nullptr) {
  auto* list = static_cast<Listing*>(stream_);
  if (list == nullptr) return;
  list->folder_bytes = std::snprintf(list->path, kPathBytes, "%s", folder);
  list->search = FindFirstFileW(WideText(list->PathOf("*")).c_str(), &list->found);
  list->has_more = list->search != INVALID_HANDLE_VALUE;
}

PrivateFileList::~PrivateFileList() {
  auto* list = static_cast<Listing*>(stream_);
  if (list != nullptr && list->search != INVALID_HANDLE_VALUE) FindClose(list->search);
  std::free(list);
}

std::optional<PrivateFileList::Entry> PrivateFileList::Next() {
  auto* list = static_cast<Listing*>(stream_);
  while (list != nullptr && list->has_more) {
    const WIN32_FIND_DATAW found = list->found;
    list->has_more = FindNextFileW(list->search, &list->found);
    if ((found.dwFileAttributes & FILE_ATTRIBUTE_REPARSE_POINT) != 0 ||
        !WideCharToMultiByte(CP_UTF8, 0, found.cFileName, -1, list->name, sizeof(list->name),
                             nullptr, nullptr)) {
      continue;
    }
    const File file = File::Open(list->PathOf(list->name));
    if (!IsPrivate(file)) continue;
    // In steps of 100 ns since 1601. A file may claim any time, so this must not overflow.
    constexpr uint64_t kYear1970 = 116'444'736'000'000'000;
    const FILETIME used = found.ftLastAccessTime;
    const uint64_t steps = std::clamp(uint64_t{used.dwHighDateTime} << 32 | used.dwLowDateTime,
                                      kYear1970, kYear1970 + INT64_MAX / 100);
    return Entry{list->name, static_cast<int64_t>(file.size()),
                 static_cast<int64_t>(steps - kYear1970) * 100};
  }
  return std::nullopt;
}

void PrivateFileList::Remove(const char* name) const {
  DeleteFileW(WideText(static_cast<Listing*>(stream_)->PathOf(name)).c_str());
}

}  // namespace tiercel::platform
