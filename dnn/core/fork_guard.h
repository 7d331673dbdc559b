#pragma once

#include "dnn/core/mutex.h"

namespace tiercel {

// Keeps an object usable in a forked child, where every thread but the forking one has vanished.
// Make it the object's last member.
class ForkGuard {
 public:
  using Recover = void (*)(void* object);

  // `held`, unless null, is locked across each fork, so it must only ever be held briefly.
  // `recover` is then called in the child, and must not allocate or free.
  ForkGuard(Mutex* held, Recover recover, void* object);
  ForkGuard(const ForkGuard&) = delete;
  ForkGuard& operator=(const ForkGuard&) = delete;
  ~ForkGuard();

 private:
  static void BeforeFork();
  static void AfterForkInParent();
  static void AfterForkInChild();

  Mutex* held_;
  Recover recover_;
  void* object_;
  ForkGuard* previous_ = nullptr;
  ForkGuard* next_ = nullptr;
};

}  // namespace tiercel
