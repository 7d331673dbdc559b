#pragma once

#include <cuda.h>

#include <cstdint>

#include "dnn/core/status.h"
#include "dnn/cuda/device/basics.h"
#include "dnn/cuda/runtime/shared_library.h"

namespace tiercel::cuda {

#define TIERCEL_DRIVER_FUNCTIONS(X)     \
  X(cuCtxGetId)                         \
  X(cuCtxPopCurrent)                    \
  X(cuCtxPushCurrent)                   \
  X(cuDeviceGet)                        \
  X(cuDeviceGetAttribute)               \
  X(cuDeviceGetCount)                   \
  X(cuDevicePrimaryCtxRelease)          \
  X(cuDevicePrimaryCtxRetain)           \
  X(cuEventCreate)                      \
  X(cuEventDestroy)                     \
  X(cuEventElapsedTime)                 \
  X(cuEventRecordWithFlags)             \
  X(cuEventSynchronize)                 \
  X(cuFuncGetAttribute)                 \
  X(cuFuncSetAttribute)                 \
  X(cuGetErrorString)                   \
  X(cuGraphDestroy)                     \
  X(cuGraphExecDestroy)                 \
  X(cuGraphExecKernelNodeSetParams)     \
  X(cuGraphExecUpdate)                  \
  X(cuGraphGetNodes)                    \
  X(cuGraphInstantiateWithFlags)        \
  X(cuGraphLaunch)                      \
  X(cuGraphRetainUserObject)            \
  X(cuInit)                             \
  X(cuLaunchKernelEx)                   \
  X(cuMemAlloc)                         \
  X(cuMemFree)                          \
  X(cuMemFreeHost)                      \
  X(cuMemHostAlloc)                     \
  X(cuMemcpyAsync)                      \
  X(cuModuleGetFunction)                \
  X(cuModuleLoadData)                   \
  X(cuModuleUnload)                     \
  X(cuOccupancyMaxPotentialClusterSize) \
  X(cuPointerGetAttributes)             \
  X(cuStreamBeginCapture)               \
  X(cuStreamCreate)                     \
  X(cuStreamDestroy)                    \
  X(cuStreamEndCapture)                 \
  X(cuStreamGetCaptureInfo)             \
  X(cuStreamIsCapturing)                \
  X(cuStreamSynchronize)                \
  X(cuTensorMapEncodeIm2col)            \
  X(cuTensorMapEncodeTiled)             \
  X(cuThreadExchangeStreamCaptureMode)  \
  X(cuUserObjectCreate)                 \
  X(cuUserObjectRelease)

// The functions of the NVIDIA driver that the backend calls. Tests fill in stand-ins.
struct DriverApi {
  // Fails unless the driver is installed and new enough.
  static Result<DriverApi> Load(const char* file = "libcuda.so.1");

  // `action` completes "CUDA failed to ...": "launch a kernel".
  Status Check(CUresult result, const char* action) const;

  // For the child of a fork, which has its parent's objects but neither its threads nor its
  // context. From then on every function fails at once.
  void Disown();

  bool disowned = false;

  TIERCEL_DRIVER_FUNCTIONS(TIERCEL_DECLARE_FUNCTION)
};

// The installed driver. It is disowned in a child that is forked after this has given it.
Result<const DriverApi*> InstalledDriver();

// Turns what one of the driver's cuTensorMapEncode functions gave into a map that TMA can use.
// `extent_bytes` is the distance from the tensor's first byte to the end of its last element.
Result<TensorMap> FinishTensorMap(const DriverApi& driver, CUresult result,
                                  const CUtensorMap& encoded, uint64_t extent_bytes);

// Makes a context current on this thread for a while, and then restores the application's own.
// Meanwhile the thread's capture mode is relaxed. Otherwise allocating, freeing or waiting would
// fail, and ruin the graph, whenever some thread of the application captures in global mode.
class [[nodiscard]] ContextScope {
 public:
  ContextScope(const DriverApi& driver, CUcontext context);
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;
  ~ContextScope();

  // After a failure, each call that needed the context fails too.
  CUresult result() const { return result_; }

 private:
  const DriverApi& driver_;
  CUresult result_;
  CUstreamCaptureMode other_mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
};

}  // namespace tiercel::cuda
