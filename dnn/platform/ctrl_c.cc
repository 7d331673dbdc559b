#include "dnn/platform/ctrl_c.h"

#include <atomic>
#include <csignal>

namespace tiercel::platform {
namespace {

using Action = struct sigaction;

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

// Puts one of those before the process's own handler of SIGINT.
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

Chain chain;

}  // namespace

bool WatchCtrlC() { return chain.Link(); }
void StopWatchingCtrlC() { chain.Unlink(); }
bool TakeCtrlC() { return interrupted.exchange(false); }

}  // namespace tiercel::platform
