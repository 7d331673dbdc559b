#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <unordered_map>
#include <utility>

#include "megengine_lite/errors.h"

namespace tiercel::megengine_lite {

// The objects that callers hold. A handle is a serial number and not an address, because Lite's
// Python package destroys a network's tensors long after the network, and must hit nothing else.
template <class T>
class Handles {
 public:
  // Never destroyed: wrappers release their objects while the process exits.
  static Handles& Get() {
    static auto& handles = *new Handles;
    return handles;
  }

  void* Add(std::shared_ptr<T> object) {
    const std::lock_guard lock(mutex_);
    void* handle = reinterpret_cast<void*>(++count_);  // NOLINT(performance-no-int-to-ptr)
    objects_.emplace(handle, std::move(object));
    return handle;
  }

  // Null if there is none.
  std::shared_ptr<T> Find(void* handle) {
    const std::lock_guard lock(mutex_);
    const auto found = objects_.find(handle);
    return found != objects_.end() ? found->second : nullptr;
  }

  std::shared_ptr<T> At(void* handle) {
    std::shared_ptr<T> object = Find(handle);
    if (!object) Fail("expected a handle, found NULL or one that has been destroyed");
    return object;
  }

  void Remove(void* handle) {
    typename Objects::node_type removed;  // Destroyed once the lock is released.
    const std::lock_guard lock(mutex_);
    removed = objects_.extract(handle);
  }

 private:
  using Objects = std::unordered_map<void*, std::shared_ptr<T>>;

  std::mutex mutex_;
  uintptr_t count_ = 0;
  Objects objects_;
};

}  // namespace tiercel::megengine_lite
