#include "dnn/core/mutex.h"

#include <ctime>

namespace tiercel {

bool Mutex::LockSoon() {
  if (pthread_mutex_trylock(&mutex_) == 0) return true;
  constexpr int kSecond = 1'000'000'000;
  timespec until{};
  clock_gettime(CLOCK_REALTIME, &until);
  until.tv_nsec += kSecond / 100;
  until.tv_sec += until.tv_nsec / kSecond;
  until.tv_nsec %= kSecond;
  return pthread_mutex_timedlock(&mutex_, &until) == 0;
}

}  // namespace tiercel
