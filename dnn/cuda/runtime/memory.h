#pragma once

#include <cstddef>

#include "dnn/core/vector.h"
#include "dnn/cuda/runtime/caller_graphs.h"
#include "dnn/cuda/runtime/driver.h"
#include "dnn/platform/mutex.h"

namespace tiercel::cuda {

// A GPU's memory. The driver rounds each allocation up to pages of 2 MB, which would add a third
// to a model's weights, so a run of allocations with no free between them shares blocks. No part
// of a block is handed out twice, since only the driver's own free waits for the GPU. Thread-safe;
// the context must be current.
class DeviceMemory {
 public:
  DeviceMemory(const DriverApi& driver, const CallerGraphs& graphs, Allocator& host)
      : driver_(driver), graphs_(graphs), blocks_(host), held_(host) {}

  // 0 if there is not enough.
  CUdeviceptr Allocate(size_t bytes);
  void Free(CUdeviceptr address);

 private:
  struct Block {
    CUdeviceptr start;
    size_t size;
    size_t used;
    int tenants;
  };

  // These need the mutex.
  CUdeviceptr AllocateWhole(size_t bytes);
  Block* FindBlockFor(size_t bytes);

  const DriverApi& driver_;
  const CallerGraphs& graphs_;
  Mutex mutex_;
  Vector<Block> blocks_;
  Vector<Resource> held_;  // All that the driver has given, shared or not.
  size_t run_bytes_ = 0;   // Allocated in blocks since the last free from one.
};

}  // namespace tiercel::cuda
