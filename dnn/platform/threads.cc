// The clocks, threads and mutexes of POSIX systems.

#include "dnn/platform/threads.h"

#include <pthread.h>
#include <sched.h>
#include <unistd.h>

#include <bit>
#include <csignal>
#include <ctime>
#include <iterator>

#include "dnn/platform/clock.h"
#include "dnn/platform/mutex.h"

#ifdef __linux__
#include <linux/futex.h>
#include <sys/syscall.h>
#endif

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
  return {.tv_sec = static_cast<time_t>(nanoseconds / kBillion),
          .tv_nsec = static_cast<long>(nanoseconds % kBillion)};
}

int StartThread(ThreadMain main, void* argument, pthread_t& thread) {
  pthread_attr_t attributes;
  if (const int failure = pthread_attr_init(&attributes)) return failure;
  // A thread may plan a run, and musl gives it only 128 KB.
  constexpr size_t kLeastStackBytes = 2 << 20;
  size_t stack_bytes = 0;
  pthread_attr_getstacksize(&attributes, &stack_bytes);
  if (stack_bytes < kLeastStackBytes) pthread_attr_setstacksize(&attributes, kLeastStackBytes);
#ifdef __APPLE__  // This is how a thread asks for the fast cores.
  pthread_attr_set_qos_class_np(&attributes, QOS_CLASS_USER_INITIATED, 0);
#endif
  const int failure = pthread_create(&thread, &attributes, main, argument);
  pthread_attr_destroy(&attributes);
  return failure;
}

}  // namespace

double Seconds() { return static_cast<double>(Nanoseconds(CLOCK_MONOTONIC)) * 1e-9; }
#ifdef __linux__
double CoarseSeconds() { return static_cast<double>(Nanoseconds(CLOCK_MONOTONIC_COARSE)) * 1e-9; }
#else
double CoarseSeconds() { return Seconds(); }
#endif
int64_t WallNanoseconds() { return Nanoseconds(CLOCK_REALTIME); }

void Sleep(double seconds) {
  const timespec pause = ToTimespec(seconds);
  nanosleep(&pause, nullptr);
}

ThreadId CurrentThread() { return std::bit_cast<ThreadId>(pthread_self()); }

int StartWorker(ThreadMain main, void* argument, ThreadId& worker) {
  sigset_t all;
  sigset_t previous;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &previous);  // The worker inherits it.
  pthread_t thread = {};
  const int failure = StartThread(main, argument, thread);
  pthread_sigmask(SIG_SETMASK, &previous, nullptr);
  if (failure != 0) return failure;
#ifdef __linux__
  pthread_setname_np(thread, "tiercel");
#endif
  worker = std::bit_cast<ThreadId>(thread);
  return 0;
}

int StartDetached(ThreadMain main, void* argument) {
  pthread_t thread = {};
  const int failure = StartThread(main, argument, thread);
  if (failure == 0) pthread_detach(thread);
  return failure;
}

void JoinWorker(ThreadId worker) { pthread_join(std::bit_cast<pthread_t>(worker), nullptr); }

void Yield() { sched_yield(); }

#ifdef __linux__

void WaitOnWord(std::atomic<uint32_t>* word, uint32_t expected, double seconds) {
  const timespec limit = ToTimespec(seconds);
  syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, expected, seconds > 0 ? &limit : nullptr, nullptr,
          0);
}

void WakeOne(std::atomic<uint32_t>* word) {
  syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, 1, nullptr, nullptr, 0);
}

#else

// Apple's futex is private before iOS 17.4, so words share a few condition variables.
namespace {

struct Waiters {
  Mutex mutex;
  pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
};

Waiters& WaitersOn(const void* word) {
  static constinit Waiters table[61];  // A prime, which spreads addresses that are evenly spaced.
  return table[reinterpret_cast<uintptr_t>(word) % std::size(table)];
}

}  // namespace

void WaitOnWord(std::atomic<uint32_t>* word, uint32_t expected, double seconds) {
  Waiters& waiters = WaitersOn(word);
  const MutexLock lock(waiters.mutex);
  if (*word != expected) return;
  if (seconds > 0) {
    const timespec until = ToTimespec(seconds, WallNanoseconds());
    pthread_cond_timedwait(&waiters.condition, waiters.mutex.native(), &until);
  } else {
    pthread_cond_wait(&waiters.condition, waiters.mutex.native());
  }
}

void WakeOne(std::atomic<uint32_t>* word) {
  Waiters& waiters = WaitersOn(word);
  const MutexLock lock(waiters.mutex);
  pthread_cond_broadcast(&waiters.condition);
}

#endif

}  // namespace tiercel::platform

bool tiercel::Mutex::LockSoon() {
  if (pthread_mutex_trylock(&mutex_) == 0) return true;
#ifdef __APPLE__  // It has no timed lock.
  for (int look = 0; look < 50; ++look) {
    platform::Sleep(200e-6);
    if (pthread_mutex_trylock(&mutex_) == 0) return true;
  }
  return false;
#else
  const timespec until = platform::ToTimespec(0.01, platform::WallNanoseconds());
  return pthread_mutex_timedlock(&mutex_, &until) == 0;
#endif
}
