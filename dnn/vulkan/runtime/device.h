#pragma once

#include <optional>
#include <span>

#include "dnn/core/backend.h"
#include "dnn/core/problem.h"
#include "dnn/gpu/tuning.h"
#include "dnn/vulkan/runtime/limits.h"
#include "dnn/vulkan/runtime/settings.h"

namespace tiercel::vulkan {

class Context;
class Pipelines;

// One GPU, as one Model uses it.
class VulkanDevice final : public Device {
 public:
  using Configure = FunctionRef<Result<Settings>(const Limits& limits)>;

  // `configure` is given the GPU's own limits. `algorithms` outlive the device.
  static Result<Owned<VulkanDevice>> Open(int ordinal, Configure configure,
                                          std::span<const Algorithm> algorithms, Allocator& host);
  VulkanDevice(std::span<const Algorithm> algorithms, Allocator& host);
  ~VulkanDevice() override;

  const char* name() const override { return name_; }
  bool is_host() const override { return false; }
  bool Supports(Precision precision) const override {
    return precision == Precision::kFp32 || precision == Precision::kFp16;
  }
  std::span<const Algorithm> algorithms() const override { return algorithms_; }
  std::span<const GroupAlgorithm> group_algorithms() const override { return {}; }
  Allocator& memory() override { return memory_; }
  Status Upload(void* target, const void* source, size_t bytes) override {
    return Transfer(target, source, bytes, CopyDirection::kToDevice);
  }
  Status Download(void* target, const void* source, size_t bytes) override {
    return Transfer(target, source, bytes, CopyDirection::kToHost);
  }
  Result<Owned<Stream>> NewStream(void* borrowed) override;
  Status FinishPreparing() override;
  Status Tune(FunctionRef<Result<double>()> measure,
              FunctionRef<void(size_t, size_t)> report) override {
    return tuning_->Search(measure, report);
  }

  // The driver's name for the GPU.
  const char* product() const;
  Context& context() const { return *context_; }
  Allocator& host() const { return host_; }
  const Limits& limits() const { return settings_.limits; }
  const gpu::KernelCache& cache() const { return *cache_; }
  Pipelines& pipelines() const { return *pipelines_; }
  gpu::Tuning& tuning() { return *tuning_; }

 private:
  Status Initialize(int ordinal, Configure configure);
  Status Transfer(void* target, const void* source, size_t bytes, CopyDirection direction);

  std::span<const Algorithm> algorithms_;
  Allocator& host_;
  char name_[24] = {};
  Context* context_ = nullptr;
  Settings settings_;
  Allocator memory_;
  std::optional<gpu::KernelCache> cache_;
  std::optional<gpu::Tuning> tuning_;
  Owned<Pipelines> pipelines_;
  Mutex transfers_mutex_;
  Owned<Stream> transfers_;
};

}  // namespace tiercel::vulkan
