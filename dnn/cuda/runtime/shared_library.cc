#include "dnn/cuda/runtime/shared_library.h"

#include <dlfcn.h>

namespace tiercel::cuda {

Result<SharedLibrary> SharedLibrary::Open(const char* file, const char* description) {
  void* handle = dlopen(file, RTLD_LAZY | RTLD_LOCAL);
  if (handle == nullptr) {
    return Error(StatusCode::kDevice, "running on CUDA needs %s, which could not be loaded (%s)",
                 description, dlerror());  // NOLINT(concurrency-mt-unsafe): per thread in glibc.
  }
  return SharedLibrary(handle, file, description);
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
