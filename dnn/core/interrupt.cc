#include "dnn/core/interrupt.h"

#include <utility>

#include "dnn/platform/clock.h"

namespace tiercel {
namespace {

constexpr double kSecondsBetweenPolls = 0.01;
// Under a millisecond on the reference kernels.
constexpr int64_t kWorkBetweenLooks = 1 << 14;

struct ThreadState {
  Interrupt* interrupt = nullptr;
  int64_t work_until_look = 0;
};
constinit thread_local ThreadState this_thread;

}  // namespace

void Interrupt::StartRun() {
  Raise(StatusCode::kOk);
  if (timeout_ > 0) deadline_ = platform::Seconds() + timeout_;
  if (poll_ != nullptr) next_poll_ = platform::CoarseSeconds() + kSecondsBetweenPolls;
}

bool Interrupt::LookAtClock() {
  const double now = platform::CoarseSeconds();
  if (timeout_ > 0 && now > deadline_) {
    Raise(StatusCode::kTimedOut);
    return true;
  }
  if (poll_ == nullptr || runner_ != platform::CurrentThread() || now < next_poll_) {
    return false;
  }
  const bool cancels = poll_(poll_context_) != 0;
  next_poll_ = platform::CoarseSeconds() + kSecondsBetweenPolls;
  if (cancels) Cancel();
  return cancels;
}

Status Interrupt::CheckAtEnd() {
  if (timeout_ > 0 && platform::Seconds() > deadline_) Raise(StatusCode::kTimedOut);
  return reason_.load(std::memory_order_relaxed) == StatusCode::kOk ? Status() : Failure();
}

Status Interrupt::Failure() const {
  if (reason_.load(std::memory_order_relaxed) == StatusCode::kCancelled) {
    return Error(StatusCode::kCancelled, "the run was cancelled");
  }
  return Error(StatusCode::kTimedOut, "the run took longer than its limit of %g s", timeout_);
}

InterruptScope::InterruptScope(Interrupt* interrupt, Role role)
    : outer_(std::exchange(this_thread.interrupt, interrupt)) {
  if (interrupt != nullptr && role == Role::kRunner) interrupt->runner_ = platform::CurrentThread();
}

InterruptScope::~InterruptScope() { this_thread.interrupt = outer_; }

Interrupt* InterruptScope::Current() { return this_thread.interrupt; }

bool Interrupted() { return this_thread.interrupt != nullptr && this_thread.interrupt->IsRaised(); }

bool Interrupted(int64_t work) {
  ThreadState& state = this_thread;
  state.work_until_look -= work;
  if (state.work_until_look > 0) return false;
  const bool raised = Interrupted();
  // Every enclosing loop must hear of it at once.
  state.work_until_look = raised ? 0 : kWorkBetweenLooks;
  return raised;
}

Status CheckInterrupt() {
  return this_thread.interrupt != nullptr ? this_thread.interrupt->Check() : Status();
}

}  // namespace tiercel
