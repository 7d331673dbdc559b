// The clocks, threads and mutexes of Windows.

#include "dnn/platform/threads.h"

#include <process.h>

#include <cerrno>
#include <cmath>
#include <cstdlib>

#include "dnn/platform/clock.h"
#include "dnn/platform/condition.h"
#include "dnn/platform/mutex.h"
#include "dnn/platform/windows/win32.h"

namespace tiercel::platform {
namespace {

static_assert(sizeof(SRWLOCK) == sizeof(void*) && sizeof(CONDITION_VARIABLE) == sizeof(void*));

SRWLOCK* LockOf(Mutex& mutex) { return reinterpret_cast<SRWLOCK*>(mutex.native()); }

DWORD Milliseconds(double seconds) { return static_cast<DWORD>(std::ceil(seconds * 1e3)); }

struct Start {
  ThreadMain main;
  void* argument;
};

unsigned RunThread(void* block) {
  const Start start = *static_cast<Start*>(block);
  std::free(block);
  start.main(start.argument);
  return 0;
}

}  // namespace

double Seconds() {
  LARGE_INTEGER ticks;
  LARGE_INTEGER rate;
  QueryPerformanceCounter(&ticks);
  QueryPerformanceFrequency(&rate);
  return static_cast<double>(ticks.QuadPart) / static_cast<double>(rate.QuadPart);
}

double CoarseSeconds() { return Seconds(); }

int64_t WallNanoseconds() {
  constexpr int64_t kTicksFrom1601To1970 = 116'444'736'000'000'000;
  FILETIME now;
  GetSystemTimePreciseAsFileTime(&now);
  return ((int64_t{now.dwHighDateTime} << 32 | now.dwLowDateTime) - kTicksFrom1601To1970) * 100;
}

void Sleep(double seconds) { ::Sleep(Milliseconds(seconds)); }

ThreadId CurrentThread() { return GetCurrentThreadId(); }

// `worker` gets the thread's handle, which only JoinWorker understands.
int StartWorker(ThreadMain main, void* argument, ThreadId& worker) {
  auto* start = static_cast<Start*>(std::malloc(sizeof(Start)));
  if (start == nullptr) return ENOMEM;
  *start = {main, argument};
  constexpr unsigned kStackBytes = 2 << 20;
  worker = _beginthreadex(nullptr, kStackBytes, RunThread, start, STACK_SIZE_PARAM_IS_A_RESERVATION,
                          nullptr);
  if (worker != 0) return 0;
  std::free(start);
  return EAGAIN;
}

int StartDetached(ThreadMain main, void* argument) {
  ThreadId thread = 0;
  const int failure = StartWorker(main, argument, thread);
  if (failure == 0) CloseHandle(reinterpret_cast<HANDLE>(thread));
  return failure;
}

void JoinWorker(ThreadId worker) {
  WaitForSingleObject(reinterpret_cast<HANDLE>(worker), INFINITE);
  CloseHandle(reinterpret_cast<HANDLE>(worker));
}

void Yield() { SwitchToThread(); }

void WaitOnWord(std::atomic<uint32_t>* word, uint32_t expected, double seconds) {
  WaitOnAddress(word, &expected, sizeof(expected), seconds > 0 ? Milliseconds(seconds) : INFINITE);
}

void WakeOne(std::atomic<uint32_t>* word) { WakeByAddressSingle(word); }

void Condition::Wait(Mutex& mutex) {
  SleepConditionVariableSRW(reinterpret_cast<CONDITION_VARIABLE*>(&condition_), LockOf(mutex),
                            INFINITE, 0);
}

void Condition::WakeAll() {
  WakeAllConditionVariable(reinterpret_cast<CONDITION_VARIABLE*>(&condition_));
}

}  // namespace tiercel::platform

namespace tiercel {

void Mutex::Lock() { AcquireSRWLockExclusive(platform::LockOf(*this)); }
void Mutex::Unlock() { ReleaseSRWLockExclusive(platform::LockOf(*this)); }

// These locks have no timed wait.
bool Mutex::LockSoon() {
  const double deadline = platform::Seconds() + 0.01;
  while (TryAcquireSRWLockExclusive(platform::LockOf(*this)) == 0) {
    if (platform::Seconds() > deadline) return false;
    platform::Sleep(1e-3);
  }
  return true;
}

}  // namespace tiercel
