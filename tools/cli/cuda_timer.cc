#include "tools/cli/cuda_timer.h"

#include "convert/arrays/errors.h"
#include "dnn/platform/library.h"
#include "tools/cli/io/readers.h"

namespace tiercel::cli {
namespace {

// From cuda.h, which a build without the toolkit lacks.
constexpr int kErrorNotFound = 500;
constexpr unsigned kStreamNonBlocking = 1;
constexpr unsigned kEventDefault = 0;

}  // namespace

template <typename... Arguments>
int CudaTimer::TryCall(const char* function, Arguments... arguments) const {
  const auto entry =
      reinterpret_cast<int (*)(Arguments...)>(platform::FindSymbol(driver_, function));
  return entry == nullptr ? kErrorNotFound : entry(arguments...);
}

template <typename... Arguments>
void CudaTimer::Call(const char* function, Arguments... arguments) const {
  if (const int code = TryCall(function, arguments...); code != 0) {
    const char* reason = nullptr;
    TryCall("cuGetErrorString", code, &reason);
    throw Failure(std::string(function) + " failed: " + (reason ? reason : std::to_string(code)));
  }
}

CudaTimer::CudaTimer(const std::string& device) {
  const char* failure = nullptr;
  driver_ = platform::OpenLibrary("libcuda.so.1", failure);
  if (driver_ == nullptr) throw Failure("cannot open the CUDA driver, libcuda.so.1");
  void* context = nullptr;
  Call("cuInit", 0U);
  Call("cuDeviceGet", &device_, std::stoi(device.substr(device.find(':') + 1)));
  Call("cuDevicePrimaryCtxRetain", &context, device_);
  Call("cuCtxSetCurrent", context);
  Call("cuStreamCreate", &stream_, kStreamNonBlocking);
  Call("cuEventCreate", &start_, kEventDefault);
  Call("cuEventCreate", &stop_, kEventDefault);
}

CudaTimer::~CudaTimer() {
  TryCall("cuEventDestroy_v2", start_);
  TryCall("cuEventDestroy_v2", stop_);
  TryCall("cuStreamDestroy_v2", stream_);
  TryCall("cuDevicePrimaryCtxRelease_v2", device_);
}

void CudaTimer::Start() const { Call("cuEventRecord", start_, stream_); }

void CudaTimer::Stop() const { Call("cuEventRecord", stop_, stream_); }

double CudaTimer::Milliseconds() const {
  float milliseconds = 0;
  Call("cuEventSynchronize", stop_);
  Call("cuEventElapsedTime", &milliseconds, start_, stop_);
  return milliseconds;
}

}  // namespace tiercel::cli
