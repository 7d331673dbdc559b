#pragma once

#include <cuda.h>

#include "dnn/core/status.h"
#include "dnn/cuda/runtime/shared_library.h"

namespace tiercel::cuda {

#define TIERCEL_DRIVER_FUNCTIONS(X) \
  X(cuCtxPopCurrent)                \
  X(cuCtxPushCurrent)               \
  X(cuDeviceGet)                    \
  X(cuDeviceGetAttribute)           \
  X(cuDeviceGetCount)               \
  X(cuDevicePrimaryCtxRelease)      \
  X(cuDevicePrimaryCtxRetain)       \
  X(cuEventCreate)                  \
  X(cuEventDestroy)                 \
  X(cuEventElapsedTime)             \
  X(cuEventRecordWithFlags)         \
  X(cuFuncGetAttribute)             \
  X(cuFuncSetAttribute)             \
  X(cuGetErrorString)               \
  X(cuGraphDestroy)                 \
  X(cuGraphExecDestroy)             \
  X(cuGraphExecKernelNodeSetParams) \
  X(cuGraphExecUpdate)              \
  X(cuGraphGetNodes)                \
  X(cuGraphInstantiateWithFlags)    \
  X(cuGraphLaunch)                  \
  X(cuInit)                         \
  X(cuLaunchKernelEx)               \
  X(cuMemAlloc)                     \
  X(cuMemFree)                      \
  X(cuMemFreeHost)                  \
  X(cuMemHostAlloc)                 \
  X(cuMemcpyAsync)                  \
  X(cuModuleGetFunction)            \
  X(cuModuleLoadData)               \
  X(cuModuleUnload)                 \
  X(cuOccupancyMaxActiveClusters)   \
  X(cuStreamBeginCapture)           \
  X(cuStreamCreate)                 \
  X(cuStreamDestroy)                \
  X(cuStreamEndCapture)             \
  X(cuStreamGetCaptureInfo)         \
  X(cuStreamIsCapturing)            \
  X(cuStreamSynchronize)            \
  X(cuTensorMapEncodeIm2col)        \
  X(cuTensorMapEncodeTiled)

// The functions of the NVIDIA driver that the backend calls. Tests fill in stand-ins.
struct Driver {
  // Fails unless the driver is installed and new enough.
  static Result<Driver> Load(const char* file = "libcuda.so.1");

  // `action` completes "CUDA failed to ...": "launch a kernel".
  Status Check(CUresult result, const char* action) const;

  TIERCEL_DRIVER_FUNCTIONS(TIERCEL_DECLARE_FUNCTION)
};

// Makes a context current on this thread for a while, and then restores the application's own.
class [[nodiscard]] ContextScope {
 public:
  // If this fails, so does each call that needed the context.
  ContextScope(const Driver& driver, CUcontext context)
      : driver_(driver), pushed_(driver.cuCtxPushCurrent(context) == CUDA_SUCCESS) {}
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;
  ~ContextScope() {
    CUcontext popped = nullptr;
    if (pushed_) driver_.cuCtxPopCurrent(&popped);
  }

 private:
  const Driver& driver_;
  bool pushed_;
};

}  // namespace tiercel::cuda
