#include "dnn/cuda/runtime/shared_library.h"

#include <dlfcn.h>

#include <climits>
#include <cstdio>

namespace tiercel::cuda {

Result<SharedLibrary> SharedLibrary::Open(const char* file, const char* description) {
  void* handle = dlopen(file, RTLD_LAZY | RTLD_LOCAL);
  if (handle == nullptr) {
    return Error(StatusCode::kDevice, "running on CUDA needs %s, which could not be loaded (%s)",
                 description, dlerror());  // NOLINT(concurrency-mt-unsafe): per thread in glibc.
  }
  return SharedLibrary(handle, file, description);
}

void SharedLibrary::LoadNeighbour(const char* file) const {
  char folder[PATH_MAX];
  if (dlinfo(handle_, RTLD_DI_ORIGIN, folder) != 0) return;
  char path[PATH_MAX + NAME_MAX + 1];
  std::snprintf(path, sizeof(path), "%s/%s", folder, file);
  dlopen(path, RTLD_LAZY | RTLD_LOCAL);
}

Result<void*> SharedLibrary::Address(const char* symbol) const {
  void* address = dlsym(handle_, symbol);
  if (address == nullptr) {
    return Error(StatusCode::kDevice, "running on CUDA needs %s, but %s is too old: it lacks %s",
                 description_, file_, symbol);
  }
  return address;
}

}  // namespace tiercel::cuda
