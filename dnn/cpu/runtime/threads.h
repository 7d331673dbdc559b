#pragma once

#include <cstdint>

#include "dnn/core/function_ref.h"
#include "dnn/core/interrupt.h"

namespace tiercel::cpu {

inline constexpr int kMaxThreads = 256;

// A claim on the process's one pool of worker threads. Workers start when a job first wants them,
// in a forked child too, and end with the last claim.
class ThreadPoolClaim {
 public:
  // For jobs of up to `threads` threads, the caller's among them.
  explicit ThreadPoolClaim(int threads);
  ThreadPoolClaim(const ThreadPoolClaim&) = delete;
  ThreadPoolClaim& operator=(const ThreadPoolClaim&) = delete;
  ~ThreadPoolClaim();

  int threads() const { return threads_; }

 private:
  int threads_;
};

// Calls task(index, slot) for each index below `count`, on the caller and on as many free workers
// as make `threads`, and waits for all. Calls that overlap in time have different slots, each below
// `threads`. Slot s starts on the s-th equal part of the indices, in order, so that consecutive
// jobs find their rows in the same core's cache; then it takes from the ends of the other parts.
//
// Tasks run in the caller's ThreadContext. Once its run is interrupted, the rest are left out.
// Allocates nothing, and may be called from many threads at once, under a claim.
void ParallelFor(int threads, int64_t count, FunctionRef<void(int64_t index, int slot)> task);

// Likewise for tasks that can fail. Gives one of the failures, or the interrupt.
Status ParallelTry(int threads, int64_t count, FunctionRef<Status(int64_t index, int slot)> task);

// How to divide some work among threads. It converts to the number of threads.
struct Parallelism {
  operator int() const { return threads; }

  int threads;
  // Cut into this many pieces, the work never delays an interrupt for long.
  int64_t min_pieces;
};

// Like ParallelFor, but calls task(begin, end, slot) on a few ranges per thread.
void ParallelRanges(Parallelism parallelism, int64_t count,
                    FunctionRef<void(int64_t begin, int64_t end, int slot)> task);

}  // namespace tiercel::cpu
