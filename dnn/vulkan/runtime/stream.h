#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "dnn/core/backend.h"
#include "dnn/vulkan/runtime/recording.h"

namespace tiercel::vulkan {

// What a kernel writes when it finds an index out of range.
struct FaultRecord {
  uint32_t is_set;
  uint32_t step;
  uint32_t size;
  uint32_t unused;
  int64_t index;
};

// Gathers work, and submits it when it is waited for or the stream is left.
class VulkanStream final : public Stream {
 public:
  static Result<Owned<VulkanStream>> Create(Context& context, const Limits& limits,
                                            Allocator& host);
  VulkanStream(Context& context, const Limits& limits, Allocator& host);
  ~VulkanStream() override;

  Status Enter() override;
  void Leave() override;
  Status Copy(void* target, const void* source, size_t bytes, CopyDirection direction) override;
  Status Synchronize() override;
  std::optional<Fault> TakeFault() override;
  Result<Owned<Replay>> NewReplay() override;
  Status Time(FunctionRef<Status(size_t)> launch, std::span<double> milliseconds) override;

  Context& context() const { return context_; }
  const Limits& limits() const { return limits_; }
  // The address of its FaultRecord.
  const void* faults() const { return faults_; }
  // Where a kernel records its dispatches now.
  Result<Recording*> Current();

 private:
  class Recordings;
  struct Download {
    void* target;
    const std::byte* source;
    size_t bytes;
  };

  Status Initialize();
  // Queues what kernels have recorded so far.
  Status CloseDirect();
  Status Queue(Recording& recording);
  Status Submit(VkFence fence);
  Status Wait();
  Status CopyWithin(void* target, const void* source, size_t bytes);
  // Room in the staging buffer until the next Synchronize.
  Result<std::byte*> Stage(size_t bytes);

  Context& context_;
  const Limits& limits_;
  Allocator& host_;
  VkCommandPool pool_ = VK_NULL_HANDLE;
  VkFence fence_ = VK_NULL_HANDLE;
  void* faults_ = nullptr;
  FaultRecord* mapped_faults_ = nullptr;

  std::optional<Recording> direct_;  // Of kernels outside a Replay.
  size_t direct_queued_ = 0;
  Recording* capture_ = nullptr;
  Owned<Recordings> copies_;
  Vector<Batch> queued_;
  bool in_flight_ = false;
  uint64_t epoch_ = 1;  // Counts the waits.
  Status unreported_;   // From Leave.

  std::byte* staging_ = nullptr;
  size_t staging_bytes_ = 0;
  size_t staged_ = 0;
  Vector<Download> downloads_;
};

}  // namespace tiercel::vulkan
