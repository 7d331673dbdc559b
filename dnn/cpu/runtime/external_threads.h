#pragma once

#include <cstdint>

#include "dnn/core/function_ref.h"

namespace tiercel::cpu {

// An application's own thread pool. `run` calls task(task_context, i) once for each i below
// `count`, on any threads, and returns when all have.
struct ExternalThreads {
  void* context = nullptr;
  void (*run)(void* context, int32_t count, void (*task)(void*, int32_t),
              void* task_context) = nullptr;
};

// While it lives, this thread's ParallelFor uses `threads`, if they are set, and not our own pool.
class [[nodiscard]] UsingExternalThreads {
 public:
  explicit UsingExternalThreads(const ExternalThreads& threads);
  UsingExternalThreads(const UsingExternalThreads&) = delete;
  UsingExternalThreads& operator=(const UsingExternalThreads&) = delete;
  ~UsingExternalThreads();

 private:
  const ExternalThreads* outer_;
};

// ParallelFor on the threads in use. False, with nothing done, if there are none.
bool RunOnExternalThreads(int threads, int64_t count, FunctionRef<void(int64_t, int)> task);

}  // namespace tiercel::cpu
