#pragma once

#include <cstdint>

#include "dnn/core/vector.h"
#include "dnn/gpu/kernel_cache.h"
#include "dnn/platform/mutex.h"
#include "dnn/vulkan/runtime/api.h"
#include "dnn/vulkan/runtime/limits.h"

namespace tiercel::vulkan {

class Context;

struct Pipeline {
  VkPipeline handle = VK_NULL_HANDLE;  // Until it is compiled.
  VkPipelineLayout layout = VK_NULL_HANDLE;
  VkDescriptorSetLayout set_layout = VK_NULL_HANDLE;
};

// A Model's pipelines, one for each distinct shader. Thread-safe.
class Pipelines {
 public:
  Pipelines(Context& context, const gpu::KernelCache& cache, int push_words, Allocator& host);
  ~Pipelines();

  // It lives as long as this does, and is usable after Compile. `subgroup_size` is 0 for any.
  Result<const Pipeline*> Request(Vector<uint32_t> code, int bindings, int subgroup_size);
  // Compiles what has been requested, on all cores. What fails is tried again when next requested.
  Status Compile();

 private:
  struct Entry;

  Status MakeLayout(int bindings);
  Status Build(Entry& entry) const;

  Context& context_;
  const gpu::KernelCache& cache_;
  int push_words_;
  Allocator& host_;
  Mutex mutex_;
  Pipeline layouts_[kMaxBindings + 1];  // By the number of bindings.
  Vector<Owned<Entry>> entries_;
  Vector<Entry*> waiting_;
};

}  // namespace tiercel::vulkan
