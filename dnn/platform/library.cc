#include "dnn/platform/library.h"

#include <dlfcn.h>

#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <initializer_list>

namespace tiercel::platform {
namespace {

#ifdef __APPLE__
constexpr const char* kSuffix = ".dylib";
#else
constexpr const char* kSuffix = ".so";
#endif

// The library or the program that holds this code.
const char* OwnFile() {
  Dl_info self = {};
  const bool known = dladdr(reinterpret_cast<void*>(&OwnFile), &self) != 0;
#ifdef __linux__  // A program's name is there as it was typed.
  if (!known || std::strstr(self.dli_fname, kSuffix) == nullptr) return "/proc/self/exe";
#endif
  return known ? self.dli_fname : "";
}

void* OpenOwnLibrary(const char* name) {
  char folder[PATH_MAX];
  char path[PATH_MAX + 64];
  if (realpath(OwnFile(), folder) != nullptr) {
    *std::strrchr(folder, '/') = '\0';
    for (const char* step : {"", "/../lib"}) {
      std::snprintf(path, sizeof(path), "%s%s/lib%s%s", folder, step, name, kSuffix);
      if (void* library = dlopen(path, RTLD_NOW | RTLD_LOCAL)) return library;
    }
  }
  std::snprintf(path, sizeof(path), "lib%s%s", name, kSuffix);
  return dlopen(path, RTLD_NOW | RTLD_LOCAL);
}

}  // namespace

void* OpenLibrary(const char* file, const char*& failure) {
  void* library = dlopen(file, RTLD_LAZY | RTLD_LOCAL);
  if (library == nullptr) failure = dlerror();  // NOLINT(concurrency-mt-unsafe): per thread.
  return library;
}

#ifdef __GLIBC__
void* OpenLibraryBeside(void* library, const char* file) {
  char folder[PATH_MAX];
  if (dlinfo(library, RTLD_DI_ORIGIN, folder) != 0) return nullptr;
  char path[PATH_MAX + NAME_MAX + 1];
  std::snprintf(path, sizeof(path), "%s/%s", folder, file);
  return dlopen(path, RTLD_LAZY | RTLD_LOCAL);
}
#endif

void* FindSymbol(void* library, const char* symbol) { return dlsym(library, symbol); }

void* FindInOwnLibrary(const char* library, const char* symbol, const char*& failure) {
  void* handle = OpenOwnLibrary(library);
  void* address = handle != nullptr ? dlsym(handle, symbol) : nullptr;
  if (address == nullptr) failure = dlerror();
  return address;
}

}  // namespace tiercel::platform
