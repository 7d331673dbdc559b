#pragma once

#include <cstdint>

#include "dnn/cuda/runtime/driver.h"

namespace tiercel::cuda {

// What a device holds of the driver's, and a graph may refer to.
struct Resource {
  enum class Kind : uint8_t { kMemory, kHostMemory, kModule, kContext };

  Kind kind;
  uint64_t handle;  // An address, a CUmodule, or the CUdevice whose primary context it is.
  uint64_t epoch;   // CallerGraphs::Epoch when it was acquired, or earlier.
};

// The graphs that the application has captured one device's launches in. They hold bare addresses,
// and may be launched after the arena has moved or the Model is gone. So whatever the device had at
// a capture goes back to the driver only once that graph and its instances are destroyed.
// Thread-safe.
class CallerGraphs {
 public:
  struct Capture;

  CallerGraphs(const DriverApi& driver, CUcontext context);

  // Advances with each capture in the process.
  static uint64_t Epoch();
  // Gives back what only destroyed graphs held, on any device. The driver tells of their end on a
  // thread that may not call it, so this has to be called from time to time.
  static void Collect();

  // Bracket the launches on a stream that the application is capturing.
  Result<Capture*> Begin(CUstream stream) const;
  static void End(Capture* capture);

  // The context is released last.
  void Release(const Resource& resource) const;

 private:
  const DriverApi& driver_;
  CUcontext context_;
  uint64_t id_;
};

}  // namespace tiercel::cuda
