#pragma once

#include <atomic>
#include <span>

#include "dnn/platform/fork_guard.h"
#include "dnn/platform/mutex.h"
#include "dnn/vulkan/runtime/adapter.h"
#include "dnn/vulkan/runtime/api.h"
#include "dnn/vulkan/runtime/memory.h"

namespace tiercel::vulkan {

// A GPU's logical device, queue and memory. All the Models on that GPU share it, so that they can
// pass tensors and share arenas. Thread-safe.
class Context {
 public:
  // The process's context for "vulkan:ordinal". It stays open, unless its device is lost: then the
  // next call opens another, and the lost one goes with its last user. Pair it with Release.
  static Result<Context*> Acquire(int ordinal);
  void Release();

  Context();
  ~Context();

  VkDevice device() const { return device_; }
  const Adapter& adapter() const { return adapter_; }
  Memory& memory() { return memory_; }

  // As StatusOf, and it remembers a lost device.
  Status Check(VkResult result, const char* action);
  // Fails if the device was lost, and in a forked child.
  Status CheckUsable() const;
  // The driver's threads are then gone, so nothing may be called, not even to free.
  bool is_forked() const { return forked_; }

  Status Submit(std::span<const VkCommandBuffer> commands, VkFence fence);
  void WaitUntilIdle();

  Api api;  // Tests replace its functions.

 private:
  Status Open(int ordinal);

  int ordinal_ = 0;
  int users_ = 0;
  VkInstance instance_ = VK_NULL_HANDLE;
  VkDevice device_ = VK_NULL_HANDLE;
  VkQueue queue_ = VK_NULL_HANDLE;
  Adapter adapter_;
  Memory memory_;
  Mutex queue_mutex_;
  std::atomic<bool> lost_ = false;
  bool forked_ = false;
  ForkGuard fork_guard_;
};

}  // namespace tiercel::vulkan
