#include "dnn/vulkan/runtime/pipelines.h"

#include <xxhash.h>

#include <algorithm>
#include <atomic>
#include <cinttypes>
#include <cstdio>

#include "dnn/core/inline_vector.h"
#include "dnn/platform/processor.h"
#include "dnn/platform/threads.h"
#include "dnn/vulkan/runtime/context.h"

namespace tiercel::vulkan {

struct Pipelines::Entry {
  Pipeline pipeline;
  XXH128_hash_t hash;
  int subgroup_size;
  Vector<uint32_t> code;
  Status failure;
};

Pipelines::Pipelines(Context& context, const gpu::KernelCache& cache, int push_words,
                     Allocator& host)
    : context_(context),
      cache_(cache),
      push_words_(push_words),
      host_(host),
      entries_(host),
      waiting_(host) {}

Pipelines::~Pipelines() {
  if (context_.is_forked()) return;
  for (const Owned<Entry>& entry : entries_) {
    context_.api.vkDestroyPipeline(context_.device(), entry->pipeline.handle, nullptr);
  }
  for (const Pipeline& each : layouts_) {
    context_.api.vkDestroyPipelineLayout(context_.device(), each.layout, nullptr);
    context_.api.vkDestroyDescriptorSetLayout(context_.device(), each.set_layout, nullptr);
  }
}

Status Pipelines::MakeLayout(int bindings) {
  Pipeline& kept = layouts_[bindings];
  if (kept.layout != VK_NULL_HANDLE) return {};
  VkDescriptorSetLayoutBinding buffers[kMaxBindings];
  for (uint32_t i = 0; i < kMaxBindings; ++i) {
    buffers[i] = {i, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1, VK_SHADER_STAGE_COMPUTE_BIT};
  }
  const VkDescriptorSetLayoutCreateInfo set = {
      .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
      .bindingCount = static_cast<uint32_t>(bindings),
      .pBindings = buffers};
  const Api& api = context_.api;
  Pipeline made;
  TIERCEL_TRY(context_.Check(
      api.vkCreateDescriptorSetLayout(context_.device(), &set, nullptr, &made.set_layout),
      "describe a kernel"));
  const VkPushConstantRange range = {VK_SHADER_STAGE_COMPUTE_BIT, 0, 4u * push_words_};
  const VkPipelineLayoutCreateInfo info = {.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                           .setLayoutCount = 1,
                                           .pSetLayouts = &made.set_layout,
                                           .pushConstantRangeCount = 1,
                                           .pPushConstantRanges = &range};
  const VkResult result =
      api.vkCreatePipelineLayout(context_.device(), &info, nullptr, &made.layout);
  if (result == VK_SUCCESS) {
    kept = made;
  } else {
    api.vkDestroyDescriptorSetLayout(context_.device(), made.set_layout, nullptr);
  }
  return context_.Check(result, "describe a kernel");
}

Result<const Pipeline*> Pipelines::Request(Vector<uint32_t> code, int bindings, int subgroup_size) {
  const XXH128_hash_t hash = XXH3_128bits_withSeed(code.data(), code.size() * sizeof(uint32_t),
                                                   subgroup_size * (kMaxBindings + 1) + bindings);
  const MutexLock lock(mutex_);
  const Owned<Entry>* known = std::ranges::find_if(
      entries_, [&](const Owned<Entry>& each) { return XXH128_isEqual(each->hash, hash) != 0; });
  if (known == entries_.end()) {
    TIERCEL_TRY(MakeLayout(bindings));
    TIERCEL_ASSIGN(
        Owned<Entry> made,
        MakeOwned<Entry>(host_, Entry{layouts_[bindings], hash, subgroup_size, std::move(code)}));
    TIERCEL_TRY(entries_.Append(std::move(made)));
    known = &entries_.back();
  }
  Entry* entry = known->get();
  if (entry->pipeline.handle == VK_NULL_HANDLE && std::ranges::count(waiting_, entry) == 0) {
    TIERCEL_TRY(waiting_.Append(entry));
  }
  return &entry->pipeline;
}

// Each pipeline has a driver's cache and a file of its own, so threads share nothing, and the
// folder can drop what no model uses.
Status Pipelines::Build(Entry& entry) const {
  const Api& api = context_.api;
  VkDevice device = context_.device();
  char name[40];
  std::snprintf(name, sizeof(name), "%016" PRIx64 "%016" PRIx64, entry.hash.high64,
                entry.hash.low64);
  const Buffer kept = cache_.Find(name, host_);
  const VkPipelineCacheCreateInfo cache_info = {
      .sType = VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO,
      .initialDataSize = kept.size() != 0 ? kept.size() - sizeof(uint64_t) : 0,
      .pInitialData = kept.data()};
  const VkShaderModuleCreateInfo module_info = {
      .sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
      .codeSize = entry.code.size() * sizeof(uint32_t),
      .pCode = entry.code.data()};
  VkShaderModule module = VK_NULL_HANDLE;
  TIERCEL_TRY(context_.Check(api.vkCreateShaderModule(device, &module_info, nullptr, &module),
                             "load a kernel"));
  VkPipelineCache cache = VK_NULL_HANDLE;
  if (api.vkCreatePipelineCache(device, &cache_info, nullptr, &cache) != VK_SUCCESS) {
    cache = VK_NULL_HANDLE;
  }
  const VkPipelineShaderStageRequiredSubgroupSizeCreateInfo subgroups = {
      .sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO,
      .requiredSubgroupSize = static_cast<uint32_t>(entry.subgroup_size)};
  VkComputePipelineCreateInfo info = {
      .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
      .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                .module = module,
                .pName = "main"},
      .layout = entry.pipeline.layout};
  if (entry.subgroup_size != 0) {
    info.stage.pNext = &subgroups;
    info.stage.flags = VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT;
  }
  const VkResult result =
      api.vkCreateComputePipelines(device, cache, 1, &info, nullptr, &entry.pipeline.handle);
  size_t bytes = 0;
  Buffer compiled;
  if (result == VK_SUCCESS && kept.size() == 0 && cache != VK_NULL_HANDLE &&
      api.vkGetPipelineCacheData(device, cache, &bytes, nullptr) == VK_SUCCESS &&
      compiled.Reserve(host_, bytes).ok() &&
      api.vkGetPipelineCacheData(device, cache, &bytes, compiled.data()) == VK_SUCCESS) {
    cache_.Keep(name, {compiled.data(), bytes}, host_);
  }
  api.vkDestroyPipelineCache(device, cache, nullptr);
  api.vkDestroyShaderModule(device, module, nullptr);
  if (result == VK_SUCCESS) Vector<uint32_t> spent = std::move(entry.code);
  return context_.Check(result, "compile a kernel");
}

Status Pipelines::Compile() {
  const MutexLock lock(mutex_);
  if (waiting_.empty()) return {};
  struct Job {
    Pipelines& pipelines;
    std::atomic<size_t> next;
  } job = {*this, 0};
  const auto work = [](void* argument) -> void* {
    auto& [self, next] = *static_cast<Job*>(argument);
    for (size_t i = next++; i < self.waiting_.size(); i = next++) {
      self.waiting_[i]->failure = self.Build(*self.waiting_[i]);
    }
    return nullptr;
  };
  InlineVector<platform::ThreadId, 15> helpers;
  const auto wanted = std::min<int64_t>(platform::UsableCores(), std::ssize(waiting_)) - 1;
  platform::ThreadId helper = 0;
  while (helpers.size() < wanted && !helpers.full() &&
         platform::StartWorker(work, &job, helper) == 0) {
    helpers.push_back(helper);
  }
  work(&job);
  for (const platform::ThreadId each : helpers) platform::JoinWorker(each);
  Status status;
  for (Entry* entry : waiting_) {
    if (status.ok()) status = std::move(entry->failure);
  }
  waiting_.clear();
  return status;
}

}  // namespace tiercel::vulkan
