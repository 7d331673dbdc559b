#pragma once

#include <cstdint>

#include "dnn/core/interrupt.h"

namespace tiercel::cpu {

// What a thread that helps with a job takes over from the job's caller.
struct ThreadContext {
  static ThreadContext OfThisThread();

  Interrupt* interrupt;
  // Rounding and flushing to zero. Were they the helper's own, a result's bits would depend on
  // which thread took which task.
  uint64_t float_mode;
};

// While it lives, this thread works in that context.
class [[nodiscard]] UsingThreadContext {
 public:
  explicit UsingThreadContext(const ThreadContext& context);
  UsingThreadContext(const UsingThreadContext&) = delete;
  UsingThreadContext& operator=(const UsingThreadContext&) = delete;
  ~UsingThreadContext();

 private:
  InterruptScope interrupt_;
  uint64_t own_float_mode_;
};

}  // namespace tiercel::cpu
