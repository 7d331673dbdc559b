// The clocks, threads and mutexes of Linux.

#include "dnn/platform/threads.h"

#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <ctime>

#include "dnn/platform/clock.h"
#include "dnn/platform/mutex.h"

namespace tiercel::platform {
namespace {

constexpr int64_t kBillion = 1'000'000'000;

int64_t Nanoseconds(clockid_t clock) {
  timespec now{};
  clock_gettime(clock, &now);
  return now.tv_sec * kBillion + now.tv_nsec;
}

timespec ToTimespec(double seconds, int64_t after_nanoseconds = 0) {
  const int64_t nanoseconds = after_nanoseconds + static_cast<int64_t>(seconds * 1e9);
  return {.tv_sec = nanoseconds / kBillion, .tv_nsec = nanoseconds % kBillion};
}

}  // namespace

double Seconds() { return static_cast<double>(Nanoseconds(CLOCK_MONOTONIC)) * 1e-9; }
double CoarseSeconds() { return static_cast<double>(Nanoseconds(CLOCK_MONOTONIC_COARSE)) * 1e-9; }
int64_t WallNanoseconds() { return Nanoseconds(CLOCK_REALTIME); }

void Sleep(double seconds) {
  const timespec pause = ToTimespec(seconds);
  nanosleep(&pause, nullptr);
}

ThreadId CurrentThread() { return pthread_self(); }

int StartWorker(ThreadMain main, void* argument, ThreadId& worker) {
  sigset_t all;
  sigset_t previous;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &previous);  // The worker inherits it.
  pthread_t thread = {};
  const int failure = pthread_create(&thread, nullptr, main, argument);
  pthread_sigmask(SIG_SETMASK, &previous, nullptr);
  if (failure != 0) return failure;
  pthread_setname_np(thread, "tiercel");
  worker = thread;
  return 0;
}

int StartDetached(ThreadMain main, void* argument) {
  pthread_t thread = {};
  const int failure = pthread_create(&thread, nullptr, main, argument);
  if (failure == 0) pthread_detach(thread);
  return failure;
}

void JoinWorker(ThreadId worker) { pthread_join(worker, nullptr); }

void Yield() { sched_yield(); }

void WaitOnWord(std::atomic<uint32_t>* word, uint32_t expected, double seconds) {
  const timespec limit = ToTimespec(seconds);
  syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, expected, seconds > 0 ? &limit : nullptr, nullptr,
          0);
}

void WakeOne(std::atomic<uint32_t>* word) {
  syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, 1, nullptr, nullptr, 0);
}

}  // namespace tiercel::platform

bool tiercel::Mutex::LockSoon() {
  if (pthread_mutex_trylock(&mutex_) == 0) return true;
  const timespec until = platform::ToTimespec(0.01, platform::WallNanoseconds());
  return pthread_mutex_timedlock(&mutex_, &until) == 0;
}
