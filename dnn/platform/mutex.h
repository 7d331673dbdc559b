#pragma once

#ifndef _WIN32
#include <pthread.h>
#endif

namespace tiercel {

// std::mutex reports failure by throwing, which would link the exception runtime.
class Mutex {
 public:
  constexpr Mutex() = default;
  Mutex(const Mutex&) = delete;
  Mutex& operator=(const Mutex&) = delete;

  void Lock();
  // False if it is still another thread's after about 10 ms.
  [[nodiscard]] bool LockSoon();
  void Unlock();

  auto* native() { return &mutex_; }

 private:
#ifdef _WIN32
  void* mutex_ = nullptr;  // An SRWLOCK, without the macros of windows.h.
#else
  pthread_mutex_t mutex_ = PTHREAD_MUTEX_INITIALIZER;
#endif
};

#ifndef _WIN32
inline void Mutex::Lock() { pthread_mutex_lock(&mutex_); }
inline void Mutex::Unlock() { pthread_mutex_unlock(&mutex_); }
#endif

class [[nodiscard]] MutexLock {
 public:
  explicit MutexLock(Mutex& mutex) : mutex_(mutex) { mutex_.Lock(); }
  MutexLock(const MutexLock&) = delete;
  MutexLock& operator=(const MutexLock&) = delete;
  ~MutexLock() { mutex_.Unlock(); }

 private:
  Mutex& mutex_;
};

}  // namespace tiercel
