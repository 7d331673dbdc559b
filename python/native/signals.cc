#include "python/native/signals.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <csignal>

#include "python/native/gil.h"

namespace tiercel::python {
namespace {

using Clock = std::chrono::steady_clock;
using Action = struct sigaction;

// A call that has been polled predicts that one of the next so many will be.
constexpr int kCallsToWatch = 100;
// Other signals are looked for so seldom that waiting for the GIL takes 0.5% of a run.
constexpr int kRunPerWait = 200;
constexpr Clock::duration kLongestBetweenLooks = std::chrono::seconds(1);

// Shared with the handlers, which run on any thread.
std::atomic<bool> interrupted = false;
std::atomic<void (*)(int)> next_plain = nullptr;
std::atomic<void (*)(int, siginfo_t*, void*)> next_with_info = nullptr;

void OnPlain(int number) {
  next_plain.load()(number);
  interrupted = true;
}

void OnWithInfo(int number, siginfo_t* info, void* context) {
  next_with_info.load()(number, info, context);
  interrupted = true;
}

// Puts one of those before the process's own handler of SIGINT. For the main thread alone.
class Chain {
 public:
  // Whether it was not there already, so that a signal may have passed unseen.
  bool Link() {
    const Action current = Current();
    if (IsOurs(current) || !Calls(current) || MayCallOurs(current)) return false;
    Action ours = next_ = current;
    if (TakesInfo(current)) {
      next_with_info = current.sa_sigaction;
      ours.sa_sigaction = OnWithInfo;
    } else {
      next_plain = current.sa_handler;
      ours.sa_handler = OnPlain;
    }
    linked_ = sigaction(SIGINT, &ours, nullptr) == 0;
    return linked_;
  }

  void Unlink() {
    if (!linked_) return;
    const Action current = Current();
    if (IsOurs(current)) sigaction(SIGINT, &next_, nullptr);
    linked_ = !IsOurs(current) && MayCallOurs(current);
  }

 private:
  static Action Current() {
    Action action = {};
    sigaction(SIGINT, nullptr, &action);
    return action;
  }
  static bool TakesInfo(const Action& action) { return (action.sa_flags & SA_SIGINFO) != 0; }
  static bool Calls(const Action& action) {
    return action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN;
  }
  static bool IsOurs(const Action& action) {
    return action.sa_handler == OnPlain || action.sa_sigaction == OnWithInfo;
  }
  // A library that put its handler over ours may pass signals on, and linking would close a circle.
  bool MayCallOurs(const Action& action) const {
    return linked_ && Calls(action) && action.sa_handler != next_.sa_handler;
  }

  Action next_ = {};
  bool linked_ = false;
};

// The main thread's.
Chain chain;
int calls_to_watch = kCallsToWatch;
Clock::time_point next_look;

}  // namespace

// Linking now costs system calls, which a model of microseconds would notice. Linking at the first
// poll costs a wait for the GIL.
SignalScope::SignalScope() {
  if (!IsMainThread() || calls_to_watch == 0) return;
  --calls_to_watch;
  chain.Link();
  interrupted = false;
  if (PyErr_CheckSignals() == 0) return;
  chain.Unlink();
  throw nb::python_error();
}

SignalScope::~SignalScope() {
  if (IsMainThread()) chain.Unlink();
}

int HandleSignals(void* /*context*/) {
  if (!IsMainThread()) return 0;
  calls_to_watch = kCallsToWatch;
  const bool unwatched = chain.Link();
  const Clock::time_point start = Clock::now();
  if (!interrupted.exchange(false) && !unwatched && start < next_look) return 0;
  const WithGil gil;
  next_look = start + std::min(kRunPerWait * (Clock::now() - start), kLongestBetweenLooks);
  return PyErr_CheckSignals();
}

}  // namespace tiercel::python
