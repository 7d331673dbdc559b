#pragma once

#include "dnn/platform/mutex.h"

namespace tiercel::platform {

// A condition variable for a Mutex.
class Condition {
 public:
  constexpr Condition() = default;
  Condition(const Condition&) = delete;
  Condition& operator=(const Condition&) = delete;

  // The caller holds `mutex`, which is free meanwhile. It may also return for no reason.
  void Wait(Mutex& mutex);
  void WakeAll();

 private:
#ifdef _WIN32
  void* condition_ = nullptr;  // A CONDITION_VARIABLE.
#else
  pthread_cond_t condition_ = PTHREAD_COND_INITIALIZER;
#endif
};

#ifndef _WIN32
inline void Condition::Wait(Mutex& mutex) { pthread_cond_wait(&condition_, mutex.native()); }
inline void Condition::WakeAll() { pthread_cond_broadcast(&condition_); }
#endif

}  // namespace tiercel::platform
