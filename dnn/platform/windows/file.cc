#include "dnn/platform/file.h"

#include <fcntl.h>
#include <io.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>

#include "dnn/platform/windows/win32.h"

// The Universal CRT has this, but MinGW's headers do not declare it.
extern "C" _CRTIMP _invalid_parameter_handler __cdecl _set_thread_local_invalid_parameter_handler(
    _invalid_parameter_handler handler);

namespace tiercel::platform {
namespace {

// As on other systems, the file may be replaced or deleted while it is open.
constexpr DWORD kShared = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;
constexpr uint64_t kViewAlignment = 64 << 10;

int LastErrno() {
  switch (GetLastError()) {
    case ERROR_FILE_NOT_FOUND:
    case ERROR_PATH_NOT_FOUND:
    case ERROR_INVALID_NAME:
      return ENOENT;
    case ERROR_ACCESS_DENIED:
    case ERROR_SHARING_VIOLATION:
      return EACCES;
    case ERROR_INVALID_HANDLE:
      return EBADF;
    case ERROR_NOT_ENOUGH_MEMORY:
      return ENOMEM;
    default:
      return EIO;
  }
}

// By default, the C library ends the process for a descriptor that is not open.
HANDLE HandleOf(int descriptor) {
  const auto outer = _set_thread_local_invalid_parameter_handler(
      [](const wchar_t*, const wchar_t*, const wchar_t*, unsigned, uintptr_t) {});
  const intptr_t handle = _get_osfhandle(descriptor);
  _set_thread_local_invalid_parameter_handler(outer);
  return reinterpret_cast<HANDLE>(handle);
}

int DescriptorOf(HANDLE handle) {
  if (handle == INVALID_HANDLE_VALUE) {
    errno = LastErrno();
    return -1;
  }
  const int descriptor = _open_osfhandle(reinterpret_cast<intptr_t>(handle), _O_RDONLY);
  if (descriptor < 0) CloseHandle(handle);
  return descriptor;
}

}  // namespace

File File::Open(const char* path) {
  // The flag lets a folder open, so that the error can say what it is.
  return Adopt(DescriptorOf(CreateFileW(WideText(path).c_str(), GENERIC_READ, kShared, nullptr,
                                        OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS, nullptr)));
}

// Reading through a true duplicate would move the caller's position.
File File::Duplicate(int descriptor) {
  const HANDLE handle = HandleOf(descriptor);
  if (handle == INVALID_HANDLE_VALUE) return {};
  return Adopt(DescriptorOf(ReOpenFile(handle, GENERIC_READ, kShared, 0)));
}

File File::Adopt(int descriptor) {
  File file;
  if (descriptor < 0) return file;
  file.state_.descriptor = descriptor;
  const HANDLE handle = HandleOf(descriptor);
  BY_HANDLE_FILE_INFORMATION facts = {};
  if (GetFileType(handle) == FILE_TYPE_DISK && GetFileInformationByHandle(handle, &facts)) {
    const bool is_folder = (facts.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY) != 0;
    file.state_.kind = is_folder ? Kind::kFolder : Kind::kRegular;
    file.state_.size = uint64_t{facts.nFileSizeHigh} << 32 | facts.nFileSizeLow;
  }
  return file;
}

File::~File() {
  if (is_open()) _close(descriptor());
}

int64_t File::Read(uint64_t position, std::span<std::byte> target) const {
  const HANDLE handle = HandleOf(descriptor());
  size_t done = 0;
  while (done < target.size()) {
    OVERLAPPED place = {};
    place.Offset = static_cast<DWORD>(position + done);
    place.OffsetHigh = static_cast<DWORD>((position + done) >> 32);
    const auto wanted = static_cast<DWORD>(std::min<size_t>(target.size() - done, 1 << 30));
    DWORD count = 0;
    if (!ReadFile(handle, target.data() + done, wanted, &count, &place) &&
        GetLastError() != ERROR_HANDLE_EOF) {
      errno = LastErrno();
      return -1;
    }
    if (count == 0) break;
    done += count;
  }
  return static_cast<int64_t>(done);
}

const std::byte* File::Map(uint64_t position, size_t bytes) const {
  const size_t lead = position % kViewAlignment;
  const uint64_t start = position - lead;
  const HANDLE mapping =
      CreateFileMappingW(HandleOf(descriptor()), nullptr, PAGE_READONLY, 0, 0, nullptr);
  const void* view = mapping == nullptr
                         ? nullptr
                         : MapViewOfFile(mapping, FILE_MAP_READ, static_cast<DWORD>(start >> 32),
                                         static_cast<DWORD>(start), lead + bytes);
  if (view == nullptr) errno = LastErrno();
  if (mapping != nullptr) CloseHandle(mapping);
  return view != nullptr ? static_cast<const std::byte*>(view) + lead : nullptr;
}

void File::Unmap(std::span<const std::byte> mapping) {
  UnmapViewOfFile(mapping.data() - reinterpret_cast<uintptr_t>(mapping.data()) % kViewAlignment);
}

void NameDescriptor(int descriptor, std::span<char> name) {
  std::snprintf(name.data(), name.size(), "descriptor %d", descriptor);
}

}  // namespace tiercel::platform
