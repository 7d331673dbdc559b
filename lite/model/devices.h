#pragma once

#include "dnn/core/allocator.h"
#include "dnn/core/backend.h"
#include "dnn/core/status.h"

namespace tiercel::lite {

struct GpuBackend;

// A device as callers name it.
class DeviceId {
 public:
  // "cpu", or "cuda" or "vulkan" with an optional ":N". Null or "" is the CPU.
  static Result<DeviceId> Parse(const char* name);

  bool is_cpu() const { return backend_ == nullptr; }
  bool is_cuda() const;
  const GpuBackend* backend() const { return backend_; }
  int gpu() const { return gpu_; }
  const char* name() const { return name_; }  // "cpu", "cuda:N" or "vulkan:N"
  bool operator==(const DeviceId& other) const {
    return backend_ == other.backend_ && gpu_ == other.gpu_;
  }

 private:
  const GpuBackend* backend_ = nullptr;
  int gpu_ = -1;
  char name_[20] = "cpu";
};

// A GPU's backend is a library of its own, opened here the first time and never closed.
Result<Owned<Device>> OpenDevice(const DeviceId& id, int threads, Allocator& host);

}  // namespace tiercel::lite
