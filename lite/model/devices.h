#pragma once

#include "dnn/core/allocator.h"
#include "dnn/core/backend.h"
#include "dnn/core/status.h"

namespace tiercel::lite {

// A device as callers name it.
class DeviceId {
 public:
  // "cpu", "cuda" or "cuda:N". Null or "" is the CPU.
  static Result<DeviceId> Parse(const char* name);

  bool is_cpu() const { return gpu_ < 0; }
  int gpu() const { return gpu_; }
  const char* name() const { return name_; }  // "cpu" or "cuda:N"
  bool operator==(const DeviceId& other) const { return gpu_ == other.gpu_; }

 private:
  int gpu_ = -1;
  char name_[20] = "cpu";
};

// A GPU's backend is a library of its own, opened here the first time and never closed.
Result<Owned<Device>> OpenDevice(const DeviceId& id, int threads, Allocator& host);

}  // namespace tiercel::lite
