#pragma once

#include <atomic>
#include <cstdint>

namespace tiercel::platform {

// Never 0. The thread that forks keeps its id in the child.
using ThreadId = uintptr_t;
ThreadId CurrentThread();

using ThreadMain = void* (*)(void* argument);

// Both give 0 or an errno. A worker is named after the library and takes no signals, so that the
// host's go to its own threads.
int StartWorker(ThreadMain main, void* argument, ThreadId& worker);
int StartDetached(ThreadMain main, void* argument);
void JoinWorker(ThreadId worker);

// Offers the core to another thread.
void Yield();
// For each turn of a loop that waits for another core.
inline void SpinHint() {
#ifdef __x86_64__
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("isb");  // Most cores take `yield` for a no-op, and would spin at full power.
#endif
}

// Whether the system is a phone's or a tablet's, where waiting by spinning costs battery.
#if defined(__ANDROID__) || defined(__ENVIRONMENT_IPHONE_OS_VERSION_MIN_REQUIRED__)
inline constexpr bool kIsMobile = true;
#else
inline constexpr bool kIsMobile = false;
#endif

// Sleeps if the word still holds `expected`, until WakeOne, or for `seconds` unless that is 0. It
// may also return for no reason.
void WaitOnWord(std::atomic<uint32_t>* word, uint32_t expected, double seconds = 0);
void WakeOne(std::atomic<uint32_t>* word);

}  // namespace tiercel::platform
