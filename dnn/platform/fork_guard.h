#pragma once

#include "dnn/platform/mutex.h"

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

  // For an object with static storage, which needs no guard of its own: makes one that lasts as
  // long as the process in `storage`, which starts as zeros, unless it has one already.
  // Thread-safe.
  struct Storage;
  static void InstallOnce(Storage& storage, Mutex* held, Recover recover, void* object);

 private:
  ForkGuard() = default;
  // With the list locked.
  void Link(Mutex* held, Recover recover, void* object);

  static void RegisterHandlers();
  static void BeforeFork();
  static void AfterForkInParent();
  static void AfterForkInChild();

  Mutex* held_ = nullptr;
  Recover recover_ = nullptr;
  void* object_ = nullptr;
  ForkGuard* previous_ = nullptr;
  ForkGuard* next_ = nullptr;
};

struct ForkGuard::Storage {
  alignas(ForkGuard) unsigned char bytes[sizeof(ForkGuard)];
  bool is_used;
};

}  // namespace tiercel
