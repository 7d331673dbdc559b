#include "dnn/cuda/runtime/shared_library.h"

#include "dnn/platform/library.h"

namespace tiercel::cuda {

Result<SharedLibrary> SharedLibrary::Open(const char* file, const char* description) {
  const char* failure = nullptr;
  void* handle = platform::OpenLibrary(file, failure);
  if (handle == nullptr) {
    return Error(StatusCode::kDevice, "running on CUDA needs %s, which could not be loaded (%s)",
                 description, failure);
  }
  return SharedLibrary(handle, file, description);
}

void SharedLibrary::LoadNeighbour(const char* file) const {
  platform::OpenLibraryBeside(handle_, file);
}

Result<void*> SharedLibrary::Address(const char* symbol) const {
  void* address = platform::FindSymbol(handle_, symbol);
  if (address == nullptr) {
    return Error(StatusCode::kDevice, "running on CUDA needs %s, but %s is too old: it lacks %s",
                 description_, file_, symbol);
  }
  return address;
}

}  // namespace tiercel::cuda
