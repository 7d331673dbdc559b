#pragma once

#include <atomic>
#include <cstdint>

#include "dnn/core/status.h"
#include "dnn/platform/threads.h"

// Ending a run early. Long loops ask `Interrupted` and give up, leaving their outputs unfinished;
// whoever would use or keep those outputs calls `CheckInterrupt` first.

namespace tiercel {

// The reasons for which one Session's run may have to end. Once raised, it stays so for that run.
class Interrupt {
 public:
  // Returns nonzero to cancel the run.
  using Poll = int (*)(void* context);

  // For each run from now on; 0 is no limit.
  void set_timeout(double seconds) { timeout_ = seconds; }
  // `poll`, unless null, is called about every 10 ms on the thread of the run.
  void set_poll(Poll poll, void* context) {
    poll_ = poll;
    poll_context_ = context;
  }
  // From any thread.
  void Cancel() { Raise(StatusCode::kCancelled); }

  // Lowers it, and starts the clock.
  void StartRun();
  // From any thread that works for the run. It may notice a timeout a few milliseconds late.
  bool IsRaised() {
    if (reason_.load(std::memory_order_relaxed) != StatusCode::kOk) return true;
    return (timeout_ > 0 || poll_ != nullptr) && LookAtClock();
  }
  Status Check() { return IsRaised() ? Failure() : Status(); }
  // For the end of a run: by the exact clock.
  Status CheckAtEnd();

 private:
  friend class InterruptScope;

  void Raise(StatusCode reason) { reason_.store(reason, std::memory_order_relaxed); }
  bool LookAtClock();
  Status Failure() const;

  std::atomic<StatusCode> reason_ = StatusCode::kOk;
  double timeout_ = 0;
  double deadline_ = 0;
  Poll poll_ = nullptr;
  void* poll_context_ = nullptr;
  platform::ThreadId runner_ = 0;
  double next_poll_ = 0;  // Only the runner's.
};

// While it lives, the functions below answer for `interrupt`, which may be null, on this thread.
class [[nodiscard]] InterruptScope {
 public:
  enum class Role : uint8_t { kRunner, kHelper };

  InterruptScope(Interrupt* interrupt, Role role);
  InterruptScope(const InterruptScope&) = delete;
  InterruptScope& operator=(const InterruptScope&) = delete;
  ~InterruptScope();

  // Null outside a run.
  static Interrupt* Current();

 private:
  Interrupt* outer_;
};

bool Interrupted();
// For inner loops: looks only after some tens of thousands of units of `work`, such as elements.
bool Interrupted(int64_t work);
Status CheckInterrupt();

}  // namespace tiercel
