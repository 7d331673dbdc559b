#pragma once

#include <cstdint>
#include <span>

#include "dnn/core/allocator.h"
#include "dnn/cuda/runtime/nvrtc.h"

namespace tiercel::cuda {

// Compiled kernels and tuning results, in a folder that processes share. It is disposable: a file
// that is missing, damaged or cannot be written only means compiling again. Thread-safe.
class KernelCache {
 public:
  // An empty `folder` keeps nothing. It must outlive this.
  KernelCache(const char* folder, Includes includes, int capability);

  // The code that `source` compiles to, followed by 8 other bytes; or an empty buffer.
  Buffer Find(const char* source, Allocator& host) const;
  void Keep(const char* source, std::span<const std::byte> code) const;

 private:
  const char* folder_;
  uint64_t seed_;  // Stands for all that the code depends on beside its source.
};

}  // namespace tiercel::cuda
