#include "dnn/cuda/runtime/driver.h"

namespace tiercel::cuda {

Result<Driver> Driver::Load(const char* file) {
  TIERCEL_ASSIGN(const SharedLibrary library,
                 SharedLibrary::Open(file, "an NVIDIA GPU and its driver"));
  decltype(&cuDriverGetVersion) get_version = nullptr;
  TIERCEL_TRY(library.Find("cuDriverGetVersion", get_version));
  // Code from one toolkit runs on every driver of the same major version.
  constexpr int kNeededMajor = CUDA_VERSION / 1000;
  int version = 0;
  if (get_version(&version) == CUDA_SUCCESS && version / 1000 < kNeededMajor) {
    return Error(StatusCode::kDevice,
                 "the NVIDIA driver is too old: it supports CUDA %d.%d, and %d.0 is needed",
                 version / 1000, version % 1000 / 10, kNeededMajor);
  }
  Driver api;
  TIERCEL_DRIVER_FUNCTIONS(TIERCEL_FIND_FUNCTION)
  return api;
}

Status Driver::Check(CUresult result, const char* action) const {
  if (result == CUDA_SUCCESS) return {};
  const char* reason = nullptr;
  cuGetErrorString(result, &reason);
  return Error(result == CUDA_ERROR_OUT_OF_MEMORY ? StatusCode::kOutOfMemory : StatusCode::kDevice,
               "CUDA failed to %s: %s (error %d)", action, reason != nullptr ? reason : "unknown",
               static_cast<int>(result));
}

}  // namespace tiercel::cuda
