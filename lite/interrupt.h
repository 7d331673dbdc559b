#pragma once

#include <atomic>
#include <chrono>

#include "dnn/core/status.h"

namespace tiercel::lite {

// Ends a run early, between two of its steps.
class Interrupt {
 public:
  // For each run from now on; 0 is no limit.
  void set_timeout(double seconds) { timeout_ = seconds; }
  // From any thread.
  void Cancel() { cancelled_.store(true, std::memory_order_relaxed); }

  void StartRun() {
    cancelled_.store(false, std::memory_order_relaxed);
    if (timeout_ > 0) start_ = Clock::now();
  }

  Status Check() const {
    if (cancelled_.load(std::memory_order_relaxed))
      return Error(StatusCode::kCancelled, "the run was cancelled");
    if (timeout_ > 0 && std::chrono::duration<double>(Clock::now() - start_).count() > timeout_) {
      return Error(StatusCode::kTimedOut, "the run took longer than its limit of %g s", timeout_);
    }
    return {};
  }

 private:
  using Clock = std::chrono::steady_clock;

  std::atomic<bool> cancelled_ = false;
  double timeout_ = 0;
  Clock::time_point start_;
};

}  // namespace tiercel::lite
