#pragma once

#include <cstddef>
#include <cstdint>

#include "dnn/core/allocator.h"
#include "dnn/core/vector.h"
#include "dnn/cuda/runtime/caller_graphs.h"
#include "dnn/cuda/runtime/driver.h"
#include "dnn/cuda/runtime/launch_config.h"
#include "dnn/cuda/runtime/nvrtc.h"
#include "dnn/cuda/runtime/settings.h"
#include "dnn/gpu/kernel_cache.h"
#include "dnn/gpu/source.h"
#include "dnn/platform/condition.h"
#include "dnn/platform/mutex.h"

namespace tiercel::cuda {

// A kernel's code on the GPU. It has opted in to all the shared memory that a block may have.
struct Function {
  CUfunction handle = nullptr;  // Null if compiling it failed.
  int static_shared_bytes = 0;
  Status failure;
};

// The kernels that one device has loaded, each once. They live as long as this does. Thread-safe.
class Functions {
 public:
  Functions(const DriverApi& driver, CUcontext context, const CallerGraphs& graphs,
            const DeviceLimits& limits, gpu::Includes includes, const Settings& settings,
            Allocator& host);
  Functions(const Functions&) = delete;
  Functions& operator=(const Functions&) = delete;
  ~Functions();

  // The extern "C" kernel `name`, a literal, of an embedded fat binary. Each step of each plan may
  // ask, so names are compared by their addresses.
  Result<const Function*> Load(const void* fatbin, const char* name);

  // Starts compiling the extern "C" kernel `name`, a literal. Read the result only after Wait.
  Result<const Function*> Compile(const gpu::Source& source, const char* name);
  // Likewise the indirect form of a TIERCEL_ENTRY that Compile gave.
  Result<const Function*> CompileIndirect(const Function& direct);
  // Gives the failure of a kernel that was asked for since the last call, if any.
  Status Wait();

  const gpu::KernelCache& cache() const { return cache_; }

 private:
  struct Entry {
    const void* fatbin = nullptr;
    uint64_t hash = 0;  // Of the source.
    Buffer source;
    const char* name = nullptr;
    CUmodule module = nullptr;  // Null where an earlier entry owns it.
    Function function;
  };

  Status Resolve(CUmodule module, const char* name, Function& function) const;
  Status Build(Entry& entry) const;
  void Work();

  const DriverApi& driver_;
  CUcontext context_;
  const CallerGraphs& graphs_;
  const DeviceLimits& limits_;
  gpu::Includes includes_;
  gpu::KernelCache cache_;
  Allocator& host_;
  const int max_workers_;

  Mutex mutex_;
  platform::Condition idle_;
  Vector<Owned<Entry>> loaded_;
  Vector<Owned<Entry>> generated_;
  size_t started_ = 0;  // How many of generated_ a worker has taken.
  int workers_ = 0;
  const Status* unreported_ = nullptr;
};

}  // namespace tiercel::cuda
