#include "dnn/platform/library.h"

#include <cstdio>
#include <cwchar>
#include <iterator>

#include "dnn/platform/windows/win32.h"

namespace tiercel::platform {
namespace {

const char* Failure(const char* name) {
  static constinit thread_local char text[256] = {};
  std::snprintf(text, sizeof(text), "%s: Windows error %lu", name, GetLastError());
  return text;
}

// Null if the file is not beside the library or the program that holds this code.
void* OpenBesideSelf(const char* file) {
  HMODULE self = nullptr;
  GetModuleHandleExW(
      GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT,
      reinterpret_cast<const wchar_t*>(&OpenBesideSelf), &self);
  wchar_t path[4096] = {};
  GetModuleFileNameW(self, path, std::size(path) - 1);
  wchar_t* slash = std::wcsrchr(path, L'\\');
  if (slash == nullptr) return nullptr;
  const auto room = static_cast<int>(std::end(path) - (slash + 1));
  if (MultiByteToWideChar(CP_UTF8, 0, file, -1, slash + 1, room) == 0) return nullptr;
  return LoadLibraryExW(path, nullptr, LOAD_WITH_ALTERED_SEARCH_PATH);
}

}  // namespace

void* OpenLibrary(const char* file, const char*& failure) {
  // The flag keeps the current folder out of the search.
  void* library = LoadLibraryExW(WideText(file).c_str(), nullptr, LOAD_LIBRARY_SEARCH_DEFAULT_DIRS);
  if (library == nullptr) failure = Failure(file);
  return library;
}

void* FindSymbol(void* library, const char* symbol) {
  return reinterpret_cast<void*>(GetProcAddress(static_cast<HMODULE>(library), symbol));
}

void* FindInOwnLibrary(const char* library, const char* symbol, const char*& failure) {
  char file[64];
  std::snprintf(file, sizeof(file), "%s.dll", library);
  void* handle = OpenBesideSelf(file);
  if (handle == nullptr) handle = OpenLibrary(file, failure);
  if (handle == nullptr) return nullptr;
  void* address = FindSymbol(handle, symbol);
  if (address == nullptr) failure = Failure(symbol);
  return address;
}

}  // namespace tiercel::platform
