#include "dnn/cuda/runtime/driver.h"

#include <atomic>
#include <bit>
#include <new>

#include "dnn/platform/fork_guard.h"

namespace tiercel::cuda {
namespace {

constinit Mutex loading;
constinit DriverApi installed;
constinit std::atomic<bool> is_loaded = false;

void AfterFork(void* /*object*/) {
  new (&loading) Mutex();  // The thread that held it is gone.
  if (is_loaded) installed.Disown();
}

}  // namespace

Result<DriverApi> DriverApi::Load(const char* file) {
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
  DriverApi api;
  TIERCEL_DRIVER_FUNCTIONS(TIERCEL_FIND_FUNCTION)
  return api;
}

Status DriverApi::Check(CUresult result, const char* action) const {
  if (result == CUDA_SUCCESS) return {};
  // The driver gives this code where the parent had started CUDA by other means than ours.
  if (disowned || result == CUDA_ERROR_NOT_INITIALIZED) {
    return Error(StatusCode::kDevice,
                 "CUDA cannot be used in a process that was forked after CUDA had started; fork "
                 "earlier, or spawn a new process and load the model there");
  }
  const char* reason = nullptr;
  cuGetErrorString(result, &reason);
  return Error(result == CUDA_ERROR_OUT_OF_MEMORY ? StatusCode::kOutOfMemory : StatusCode::kDevice,
               "CUDA failed to %s: %s (error %d)", action, reason != nullptr ? reason : "unknown",
               static_cast<int>(result));
}

void DriverApi::Disown() {
  disowned = true;
#define TIERCEL_FAIL(name) name = [](auto...) { return CUDA_ERROR_NOT_INITIALIZED; };
  TIERCEL_DRIVER_FUNCTIONS(TIERCEL_FAIL)
#undef TIERCEL_FAIL
}

Result<const DriverApi*> InstalledDriver() {
  static constinit ForkGuard::Storage guard = {};
  ForkGuard::InstallOnce(guard, nullptr, AfterFork, nullptr);
  const MutexLock lock(loading);
  if (!is_loaded) {
    TIERCEL_ASSIGN(installed, DriverApi::Load());
    is_loaded = true;
  }
  return &installed;
}

Result<TensorMap> FinishTensorMap(const DriverApi& driver, CUresult result,
                                  const CUtensorMap& encoded, uint64_t extent_bytes) {
  TIERCEL_TRY(driver.Check(result, "describe a tensor"));
  auto map = std::bit_cast<TensorMap>(encoded);
  // Drivers up to CUDA 13.1 set a bit that is wrong for a tensor under 128 KiB. NVIDIA's CUTLASS
  // clears it too.
  if (extent_bytes < (128 << 10)) map.opaque[1] &= ~(uint64_t{1} << 21);
  return map;
}

ContextScope::ContextScope(const DriverApi& driver, CUcontext context)
    : driver_(driver), result_(driver.cuCtxPushCurrent(context)) {
  if (result_ == CUDA_SUCCESS) driver_.cuThreadExchangeStreamCaptureMode(&other_mode_);
}

ContextScope::~ContextScope() {
  if (result_ != CUDA_SUCCESS) return;
  driver_.cuThreadExchangeStreamCaptureMode(&other_mode_);
  CUcontext popped = nullptr;
  driver_.cuCtxPopCurrent(&popped);
}

}  // namespace tiercel::cuda
