#include "dnn/platform/fork_guard.h"

#include <new>
#include <utility>

namespace tiercel {
namespace {

constinit Mutex list_mutex;
constinit ForkGuard* first = nullptr;

}  // namespace

void ForkGuard::RegisterHandlers() {
#ifndef _WIN32
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, [] { pthread_atfork(BeforeFork, AfterForkInParent, AfterForkInChild); });
#endif
}

void ForkGuard::Link(Mutex* held, Recover recover, void* object) {
  held_ = held;
  recover_ = recover;
  object_ = object;
  next_ = std::exchange(first, this);
  if (next_ != nullptr) next_->previous_ = this;
}

ForkGuard::ForkGuard(Mutex* held, Recover recover, void* object) {
  RegisterHandlers();
  const MutexLock lock(list_mutex);
  Link(held, recover, object);
}

void ForkGuard::InstallOnce(Storage& storage, Mutex* held, Recover recover, void* object) {
  RegisterHandlers();
  const MutexLock lock(list_mutex);
  if (!std::exchange(storage.is_used, true))
    (new (storage.bytes) ForkGuard())->Link(held, recover, object);
}

ForkGuard::~ForkGuard() {
  const MutexLock lock(list_mutex);
  (previous_ != nullptr ? previous_->next_ : first) = next_;
  if (next_ != nullptr) next_->previous_ = previous_;
}

void ForkGuard::BeforeFork() {
  list_mutex.Lock();
  for (const ForkGuard* guard = first; guard != nullptr; guard = guard->next_) {
    if (guard->held_ != nullptr) guard->held_->Lock();
  }
}

void ForkGuard::AfterForkInParent() {
  for (const ForkGuard* guard = first; guard != nullptr; guard = guard->next_) {
    if (guard->held_ != nullptr) guard->held_->Unlock();
  }
  list_mutex.Unlock();
}

void ForkGuard::AfterForkInChild() {
  for (const ForkGuard* guard = first; guard != nullptr; guard = guard->next_) {
    guard->recover_(guard->object_);
  }
  AfterForkInParent();
}

}  // namespace tiercel
