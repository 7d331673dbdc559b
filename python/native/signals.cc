#include "python/native/signals.h"

#include <algorithm>
#include <chrono>

#include "dnn/platform/ctrl_c.h"
#include "python/native/gil.h"

namespace tiercel::python {
namespace {

using Clock = std::chrono::steady_clock;

// A call that has been polled predicts that one of the next so many will be.
constexpr int kCallsToWatch = 100;
// Other signals are looked for so seldom that waiting for the GIL takes 0.5% of a run.
constexpr int kRunPerWait = 200;
constexpr Clock::duration kLongestBetweenLooks = std::chrono::seconds(1);

// The main thread's.
int calls_to_watch = kCallsToWatch;
Clock::time_point next_look;

}  // namespace

// Watching now costs system calls, which a model of microseconds would notice. Starting at the
// first poll costs a wait for the GIL.
SignalScope::SignalScope() {
  if (!IsMainThread() || calls_to_watch == 0) return;
  --calls_to_watch;
  platform::WatchCtrlC();
  platform::TakeCtrlC();
  if (PyErr_CheckSignals() == 0) return;
  platform::StopWatchingCtrlC();
  throw nb::python_error();
}

SignalScope::~SignalScope() {
  if (IsMainThread()) platform::StopWatchingCtrlC();
}

int HandleSignals() {
  if (!IsMainThread()) return 0;
  calls_to_watch = kCallsToWatch;
  const bool unwatched = platform::WatchCtrlC();
  const Clock::time_point start = Clock::now();
  if (!platform::TakeCtrlC() && !unwatched && start < next_look) return 0;
  const WithGil gil;
  next_look = start + std::min(kRunPerWait * (Clock::now() - start), kLongestBetweenLooks);
  return PyErr_CheckSignals();
}

}  // namespace tiercel::python
