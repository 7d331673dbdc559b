#pragma once

#include <optional>

#include "dnn/core/status.h"
#include "dnn/platform/mutex.h"

// NVIDIA's libraries are opened by name on first use, so that the backend loads on any machine and
// can say what is missing. None is ever closed.

namespace tiercel::cuda {

class SharedLibrary {
 public:
  // `description` completes "... is needed": "cuDNN 9".
  static Result<SharedLibrary> Open(const char* file, const char* description);

  // Loads a file from this library's own folder, if it is there. Whoever asks for it by name
  // afterwards gets that one.
  void LoadNeighbour(const char* file) const;

  template <class Pointer>
  Status Find(const char* symbol, Pointer& function) const {
    TIERCEL_ASSIGN(void* address, Address(symbol));
    function = reinterpret_cast<Pointer>(address);
    return {};
  }

 private:
  SharedLibrary(void* handle, const char* file, const char* description)
      : handle_(handle), file_(file), description_(description) {}
  Result<void*> Address(const char* symbol) const;

  void* handle_;
  const char* file_;
  const char* description_;
};

// The process's one table of a library's functions, from `Api::Load()`. A failure is tried again.
template <class Api>
Result<const Api*> LoadOnce() {
  static constinit Mutex mutex;
  static constinit std::optional<Api> api;
  const MutexLock lock(mutex);
  if (!api) {
    TIERCEL_ASSIGN(api, Api::Load());
  }
  return &*api;
}

}  // namespace tiercel::cuda

// For lists of functions. NVIDIA's headers rename some by macro (cuMemAlloc is cuMemAlloc_v2), so
// a name is expanded before it is quoted.
// NOLINTNEXTLINE(bugprone-macro-parentheses): a declaration.
#define TIERCEL_DECLARE_FUNCTION(name) decltype(&::name) name = nullptr;
#define TIERCEL_FIND_FUNCTION(name) TIERCEL_TRY(library.Find(TIERCEL_QUOTE(name), api.name));
#define TIERCEL_QUOTE(name) #name
