#include "dnn/vulkan/runtime/device.h"

#include <xxhash.h>

#include <cstdio>

#include "dnn/vulkan/runtime/context.h"
#include "dnn/vulkan/runtime/pipelines.h"
#include "dnn/vulkan/runtime/stream.h"

namespace tiercel::vulkan {
namespace {

Memory& MemoryOf(void* device) { return static_cast<VulkanDevice*>(device)->context().memory(); }

// Changes with the GPU and with each release of its driver.
uint64_t DriverHash(const VkPhysicalDeviceProperties& properties) {
  const uint32_t numbers[] = {properties.vendorID, properties.deviceID, properties.driverVersion};
  return XXH3_64bits_withSeed(properties.pipelineCacheUUID, VK_UUID_SIZE,
                              XXH3_64bits(numbers, sizeof(numbers)));
}

}  // namespace

Result<Owned<VulkanDevice>> VulkanDevice::Open(int ordinal, Configure configure,
                                               std::span<const Algorithm> algorithms,
                                               Allocator& host) {
  TIERCEL_ASSIGN(Owned<VulkanDevice> device, MakeOwned<VulkanDevice>(host, algorithms, host));
  TIERCEL_TRY(device->Initialize(ordinal, configure));
  return device;
}

VulkanDevice::VulkanDevice(std::span<const Algorithm> algorithms, Allocator& host)
    : algorithms_(algorithms),
      host_(host),
      memory_({"GPU", this,
               [](void* self, size_t bytes) {
                 return MemoryOf(self).Allocate(bytes, Memory::Kind::kDevice);
               },
               [](void* self, void* block, size_t /*bytes*/) { MemoryOf(self).Free(block); }}) {}

VulkanDevice::~VulkanDevice() {
  transfers_ = {};
  pipelines_ = {};
  if (context_ != nullptr) context_->Release();
}

Status VulkanDevice::Initialize(int ordinal, Configure configure) {
  std::snprintf(name_, sizeof(name_), "vulkan:%d", ordinal);
  TIERCEL_ASSIGN(context_, Context::Acquire(ordinal));
  TIERCEL_ASSIGN(settings_, configure(context_->adapter().limits));
  cache_.emplace(settings_.cache_folder, settings_.cache_bytes, gpu::Includes(),
                 DriverHash(context_->adapter().properties));
  tuning_.emplace(*cache_, limits().cores, host_);
  TIERCEL_ASSIGN(pipelines_,
                 MakeOwned<Pipelines>(host_, *context_, *cache_, limits().push_words, host_));
  TIERCEL_ASSIGN(transfers_, NewStream(nullptr));
  return {};
}

const char* VulkanDevice::product() const { return context_->adapter().properties.deviceName; }

Status VulkanDevice::Transfer(void* target, const void* source, size_t bytes,
                              CopyDirection direction) {
  TIERCEL_TRY(context_->CheckUsable());
  const MutexLock lock(transfers_mutex_);
  Status copied = transfers_->Copy(target, source, bytes, direction);
  TIERCEL_TRY(transfers_->Synchronize());
  return copied;
}

Result<Owned<Stream>> VulkanDevice::NewStream(void* borrowed) {
  if (borrowed != nullptr) {
    return Error(StatusCode::kInvalidArgument, "a CUDA stream was given for a model on %s", name_);
  }
  TIERCEL_ASSIGN(Owned<VulkanStream> stream, VulkanStream::Create(*context_, limits(), host_));
  return Owned<Stream>(std::move(stream));
}

Status VulkanDevice::FinishPreparing() { return pipelines_->Compile(); }

}  // namespace tiercel::vulkan
