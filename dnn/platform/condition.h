#pragma once

#include <pthread.h>

#include "dnn/platform/mutex.h"

namespace tiercel::platform {

// A condition variable for a Mutex.
class Condition {
 public:
  constexpr Condition() = default;
  Condition(const Condition&) = delete;
  Condition& operator=(const Condition&) = delete;

  // The caller holds `mutex`, which is free meanwhile. It may also return for no reason.
  void Wait(Mutex& mutex) { pthread_cond_wait(&condition_, mutex.native()); }
  void WakeAll() { pthread_cond_broadcast(&condition_); }

 private:
  pthread_cond_t condition_ = PTHREAD_COND_INITIALIZER;
};

}  // namespace tiercel::platform
