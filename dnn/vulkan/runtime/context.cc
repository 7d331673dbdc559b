#include "dnn/vulkan/runtime/context.h"

#include <algorithm>

#include "dnn/core/vector.h"

namespace tiercel::vulkan {
namespace {

// Contexts outlive the Model that opened them, so they cannot use its allocator.
struct Registry {
  Allocator host;
  Mutex mutex;
  Vector<Owned<Context>> contexts{host};
};

// Never destroyed, since a driver may be gone by the time that static objects are.
Registry& TheRegistry() {
  alignas(Registry) static std::byte storage[sizeof(Registry)];
  static Registry* const registry = new (storage) Registry();
  return *registry;
}

}  // namespace

Result<Context*> Context::Acquire(int ordinal) {
  Registry& registry = TheRegistry();
  const MutexLock lock(registry.mutex);
  for (const Owned<Context>& context : registry.contexts) {
    if (context->forked_) return context->CheckUsable();
    if (context->ordinal_ != ordinal || context->lost_) continue;
    ++context->users_;
    return context.get();
  }
  TIERCEL_ASSIGN(Owned<Context> context, MakeOwned<Context>(registry.host));
  TIERCEL_TRY(context->Open(ordinal));
  context->users_ = 1;
  TIERCEL_TRY(registry.contexts.Append(std::move(context)));
  return registry.contexts.back().get();
}

void Context::Release() {
  if (forked_) return;
  Registry& registry = TheRegistry();
  const MutexLock lock(registry.mutex);
  if (--users_ != 0 || !lost_) return;
  std::swap(*std::ranges::find(registry.contexts, this, &Owned<Context>::get),
            registry.contexts.back());
  registry.contexts.pop_back();
}

Context::Context()
    : memory_(*this, TheRegistry().host),
      fork_guard_(nullptr, [](void* self) { static_cast<Context*>(self)->forked_ = true; }, this) {}

Context::~Context() {
  if (device_ != VK_NULL_HANDLE) api.vkDestroyDevice(device_, nullptr);
  if (instance_ != VK_NULL_HANDLE) api.vkDestroyInstance(instance_, nullptr);
}

Status Context::Open(int ordinal) {
  ordinal_ = ordinal;
  TIERCEL_TRY(api.CreateInstance(instance_));
  TIERCEL_ASSIGN(adapter_, Adapter::Find(api, instance_, ordinal));
  TIERCEL_TRY(adapter_.CreateDevice(api, TheRegistry().host, device_));
  api.LoadDevice(device_);
  api.vkGetDeviceQueue(device_, adapter_.queue_family, 0, &queue_);
  return {};
}

Status Context::Check(VkResult result, const char* action) {
  if (result == VK_ERROR_DEVICE_LOST) lost_ = true;
  return StatusOf(result, action);
}

Status Context::CheckUsable() const {
  if (forked_) {
    return Error(StatusCode::kDevice,
                 "Vulkan cannot be used in a process that was forked after it started");
  }
  return StatusOf(lost_ ? VK_ERROR_DEVICE_LOST : VK_SUCCESS, "run");
}

Status Context::Submit(std::span<const VkCommandBuffer> commands, VkFence fence) {
  TIERCEL_TRY(CheckUsable());
  const VkSubmitInfo info = {.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                             .commandBufferCount = static_cast<uint32_t>(commands.size()),
                             .pCommandBuffers = commands.data()};
  const MutexLock lock(queue_mutex_);
  return Check(api.vkQueueSubmit(queue_, 1, &info, fence), "submit work");
}

void Context::WaitUntilIdle() {
  const MutexLock lock(queue_mutex_);
  static_cast<void>(Check(api.vkQueueWaitIdle(queue_), "wait"));
}

}  // namespace tiercel::vulkan
