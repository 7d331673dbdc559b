#pragma once

#include <atomic>
#include <cstdint>
#include <span>

#include "dnn/core/allocator.h"
#include "dnn/gpu/source.h"

namespace tiercel::gpu {

// Compiled kernels and tuning results, in a folder that processes share. It is disposable: a file
// that is missing, damaged or cannot be written only means compiling again. Thread-safe.
class KernelCache {
 public:
  // An empty `folder` keeps nothing. It must outlive this. The files that were used longest ago are
  // deleted to keep the rest within `limit` bytes; each other writer at the same time may add a
  // sixteenth. No file of another kind is counted or touched. `target` stands for the compiler and
  // the GPU: entries of another target, or of other includes, are not found.
  KernelCache(const char* folder, int64_t limit, Includes includes, uint64_t target);

  // The code that `source` compiles to, followed by 8 other bytes; or an empty buffer.
  Buffer Find(const char* source, Allocator& host) const;
  void Keep(const char* source, std::span<const std::byte> code, Allocator& host) const;

 private:
  void Trim(int64_t bytes, Allocator& host) const;

  const char* folder_;
  int64_t limit_;
  // What may be written before the folder is measured again.
  mutable std::atomic<int64_t> allowance_ = 0;
  uint64_t seed_;  // Stands for all that the code depends on beside its source.
};

}  // namespace tiercel::gpu
