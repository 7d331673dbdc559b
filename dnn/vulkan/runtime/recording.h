#pragma once

#include <cstdint>
#include <span>

#include "dnn/core/inline_vector.h"
#include "dnn/core/vector.h"
#include "dnn/vulkan/runtime/context.h"
#include "dnn/vulkan/runtime/pipelines.h"

namespace tiercel::vulkan {

// Bytes of a buffer that a command touches.
struct Access {
  VkDescriptorBufferInfo range = {};
  bool writes = false;
};

// A command buffer, and an estimate of the operations in it.
struct Batch {
  VkCommandBuffer commands;
  int64_t work;
};

// Commands in order, with a barrier only where one touches what another since the last barrier has
// written, or writes what that has read. They are cut into batches that are short enough to submit.
class Recording {
 public:
  Recording(Context& context, const Limits& limits, VkCommandPool pool, Allocator& host);
  Recording(const Recording&) = delete;
  ~Recording();

  // Runs `groups` workgroups, in several dispatches if they are too many or too much work for one.
  // It sets push[0] to the number of each dispatch's first group.
  Status Dispatch(const Pipeline& pipeline, std::span<const Access> bindings,
                  std::span<uint32_t> push, int64_t groups, int64_t work);
  Status Copy(const Place& target, const Place& source, size_t bytes);
  // Notes the time at which all that came before has finished.
  Status Timestamp(VkQueryPool pool, uint32_t query);

  // Ends the open batch, and gives all since the last Reset. More may be recorded afterwards.
  Result<std::span<const Batch>> Close();
  // None of its batches may be pending.
  void Reset();

  int64_t dispatches() const { return sets_; }

 private:
  // Makes sure of an open batch with room for that much work.
  Status MakeRoom(int64_t work);
  void Order(std::span<const Access> accesses);
  void Barrier(VkPipelineStageFlags later, VkAccessFlags access);
  Result<VkDescriptorSet> NewSet(VkDescriptorSetLayout layout);
  VkCommandBuffer current() const { return batches_[used_ - 1].commands; }

  Context& context_;
  const Api& api_;
  const Limits& limits_;
  VkCommandPool pool_;
  Vector<Batch> batches_;
  size_t used_ = 0;
  bool is_open_ = false;
  Vector<VkDescriptorPool> set_pools_;
  int64_t sets_ = 0;
  InlineVector<Access, 64> since_barrier_;
};

}  // namespace tiercel::vulkan
