#include "dnn/vulkan/runtime/recording.h"

#include <algorithm>

namespace tiercel::vulkan {
namespace {

constexpr uint32_t kSetsInPool = 64;
constexpr VkPipelineStageFlags kStages =
    VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT;
constexpr VkAccessFlags kWrites = VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT;
constexpr VkAccessFlags kAccesses =
    kWrites | VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_TRANSFER_READ_BIT;

bool Conflict(const Access& a, const Access& b) {
  return (a.writes || b.writes) && a.range.buffer == b.range.buffer &&
         a.range.offset < b.range.offset + b.range.range &&
         b.range.offset < a.range.offset + a.range.range;
}

}  // namespace

Recording::Recording(Context& context, const Limits& limits, VkCommandPool pool, Allocator& host)
    : context_(context),
      api_(context.api),
      limits_(limits),
      pool_(pool),
      batches_(host),
      set_pools_(host) {}

Recording::~Recording() {
  if (context_.is_forked()) return;
  for (const Batch& batch : batches_) {
    api_.vkFreeCommandBuffers(context_.device(), pool_, 1, &batch.commands);
  }
  for (VkDescriptorPool pool : set_pools_) {
    api_.vkDestroyDescriptorPool(context_.device(), pool, nullptr);
  }
}

void Recording::Reset() {
  if (is_open_) api_.vkResetCommandBuffer(current(), 0);
  for (int64_t i = 0; i < CeilDiv(sets_, kSetsInPool); ++i) {
    api_.vkResetDescriptorPool(context_.device(), set_pools_[i], 0);
  }
  used_ = sets_ = 0;
  is_open_ = false;
}

// A copy has a batch to itself, so within a batch only kernels wait for each other.
void Recording::Barrier(VkPipelineStageFlags later, VkAccessFlags access) {
  const bool between_kernels = later == VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT;
  const VkMemoryBarrier barrier = {
      VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr,
      between_kernels ? VkAccessFlags{VK_ACCESS_SHADER_WRITE_BIT} : kWrites, access};
  api_.vkCmdPipelineBarrier(current(), between_kernels ? later : kStages, later, 0, 1, &barrier, 0,
                            nullptr, 0, nullptr);
  since_barrier_.clear();
}

void Recording::Order(std::span<const Access> accesses) {
  const auto waits = [&](const Access& access) {
    return std::ranges::any_of(since_barrier_,
                               [&](const Access& a) { return Conflict(a, access); });
  };
  if (since_barrier_.size() + std::ssize(accesses) > since_barrier_.capacity() ||
      std::ranges::any_of(accesses, waits)) {
    Barrier(VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT,
            VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_SHADER_WRITE_BIT);
  }
  for (const Access& access : accesses) since_barrier_.push_back(access);
}

Status Recording::MakeRoom(int64_t work) {
  if (is_open_ && batches_[used_ - 1].work + work > limits_.submission_work) {
    TIERCEL_TRY(Close().status());
  }
  if (!is_open_) {
    if (used_ == batches_.size()) {
      TIERCEL_TRY(batches_.Reserve(used_ + 1));
      const VkCommandBufferAllocateInfo info = {
          .sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
          .commandPool = pool_,
          .commandBufferCount = 1};
      Batch batch = {};
      TIERCEL_TRY(context_.Check(
          api_.vkAllocateCommandBuffers(context_.device(), &info, &batch.commands), "record"));
      TIERCEL_TRY(batches_.Append(batch));
    }
    const VkCommandBufferBeginInfo info = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
    TIERCEL_TRY(
        context_.Check(api_.vkBeginCommandBuffer(batches_[used_].commands, &info), "record"));
    batches_[used_++].work = 0;
    is_open_ = true;
    Barrier(kStages, kAccesses);
  }
  batches_[used_ - 1].work += work;
  return {};
}

Result<std::span<const Batch>> Recording::Close() {
  if (is_open_) {
    Barrier(VK_PIPELINE_STAGE_HOST_BIT, VK_ACCESS_HOST_READ_BIT | VK_ACCESS_HOST_WRITE_BIT);
    const VkResult result = api_.vkEndCommandBuffer(current());
    is_open_ = false;
    if (result != VK_SUCCESS) --used_;
    TIERCEL_TRY(context_.Check(result, "record"));
  }
  return std::span<const Batch>(batches_.data(), used_);
}

Result<VkDescriptorSet> Recording::NewSet(VkDescriptorSetLayout layout) {
  const size_t index = sets_ / kSetsInPool;
  if (index == set_pools_.size()) {
    TIERCEL_TRY(set_pools_.Reserve(index + 1));
    const VkDescriptorPoolSize size = {VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
                                       kSetsInPool * kMaxBindings};
    const VkDescriptorPoolCreateInfo info = {.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
                                             .maxSets = kSetsInPool,
                                             .poolSizeCount = 1,
                                             .pPoolSizes = &size};
    VkDescriptorPool pool = VK_NULL_HANDLE;
    TIERCEL_TRY(context_.Check(
        api_.vkCreateDescriptorPool(context_.device(), &info, nullptr, &pool), "bind operands"));
    TIERCEL_TRY(set_pools_.Append(pool));
  }
  const VkDescriptorSetAllocateInfo info = {.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
                                            .descriptorPool = set_pools_[index],
                                            .descriptorSetCount = 1,
                                            .pSetLayouts = &layout};
  VkDescriptorSet set = VK_NULL_HANDLE;
  TIERCEL_TRY(context_.Check(api_.vkAllocateDescriptorSets(context_.device(), &info, &set),
                             "bind operands"));
  ++sets_;
  return set;
}

Status Recording::Dispatch(const Pipeline& pipeline, std::span<const Access> bindings,
                           std::span<uint32_t> push, int64_t groups, int64_t work) {
  if (pipeline.handle == VK_NULL_HANDLE) {
    return Error(StatusCode::kDevice, "the driver failed to compile its kernel");
  }
  TIERCEL_ASSIGN(VkDescriptorSet set, NewSet(pipeline.set_layout));
  VkWriteDescriptorSet writes[kMaxBindings];
  for (uint32_t i = 0; i < bindings.size(); ++i) {
    writes[i] = {.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                 .dstSet = set,
                 .dstBinding = i,
                 .descriptorCount = 1,
                 .descriptorType = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
                 .pBufferInfo = &bindings[i].range};
  }
  api_.vkUpdateDescriptorSets(context_.device(), bindings.size(), writes, 0, nullptr);
  const int64_t each = work / groups + 1;
  const int64_t most = std::min(std::max<int64_t>(limits_.submission_work / each, limits_.cores),
                                limits_.max_groups);
  const int64_t share = CeilDiv(groups, CeilDiv(groups, most));
  for (int64_t first = 0; first < groups; first += share) {
    const int64_t count = std::min(share, groups - first);
    TIERCEL_TRY(MakeRoom(count * each));
    Order(bindings);
    push[0] = first;
    api_.vkCmdBindPipeline(current(), VK_PIPELINE_BIND_POINT_COMPUTE, pipeline.handle);
    api_.vkCmdBindDescriptorSets(current(), VK_PIPELINE_BIND_POINT_COMPUTE, pipeline.layout, 0, 1,
                                 &set, 0, nullptr);
    api_.vkCmdPushConstants(current(), pipeline.layout, VK_SHADER_STAGE_COMPUTE_BIT, 0,
                            push.size_bytes(), push.data());
    api_.vkCmdDispatch(current(), count, 1, 1);
  }
  return {};
}

Status Recording::Copy(const Place& target, const Place& source, size_t bytes) {
  TIERCEL_TRY(Close().status());
  TIERCEL_TRY(MakeRoom(static_cast<int64_t>(bytes)));
  const VkBufferCopy region = {source.offset, target.offset, bytes};
  api_.vkCmdCopyBuffer(current(), source.buffer, target.buffer, 1, &region);
  return Close().status();
}

Status Recording::Timestamp(VkQueryPool pool, uint32_t query) {
  TIERCEL_TRY(MakeRoom(0));
  api_.vkCmdResetQueryPool(current(), pool, query, 1);
  api_.vkCmdWriteTimestamp(current(), VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, pool, query);
  return {};
}

}  // namespace tiercel::vulkan
