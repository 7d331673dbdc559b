#pragma once

#include <algorithm>
#include <optional>
#include <span>

#include "dnn/core/backend.h"
#include "dnn/core/problem.h"
#include "dnn/cuda/runtime/algorithm_list.h"
#include "dnn/cuda/runtime/caller_graphs.h"
#include "dnn/cuda/runtime/driver.h"
#include "dnn/cuda/runtime/functions.h"
#include "dnn/cuda/runtime/launch_config.h"
#include "dnn/cuda/runtime/memory.h"
#include "dnn/cuda/runtime/settings.h"
#include "dnn/gpu/tuning.h"

namespace tiercel::cuda {

// State that an algorithm keeps for a whole device, such as a library's handle.
class Extension {
 public:
  virtual ~Extension() = default;
};

// One GPU, used through its primary context, which it shares with the application.
class CudaDevice final : public Device {
 public:
  static Result<Owned<CudaDevice>> Open(const DriverApi& driver, int ordinal,
                                        const Settings& settings, const AlgorithmList& list,
                                        Allocator& host);
  CudaDevice(const DriverApi& driver, const Settings& settings, Allocator& host);
  ~CudaDevice() override;

  const char* name() const override { return name_; }
  bool is_host() const override { return false; }
  bool Supports(Precision precision) const override;
  std::span<const Algorithm> algorithms() const override { return algorithms_; }
  std::span<const GroupAlgorithm> group_algorithms() const override { return group_algorithms_; }
  Allocator& memory() override { return memory_; }
  Allocator* pinned_memory() override { return &pinned_; }
  Status Upload(void* target, const void* source, size_t bytes) override;
  Status Download(void* target, const void* source, size_t bytes) override;
  // `borrowed` is a CUstream or cudaStream_t; 1 names the legacy default stream.
  Result<Owned<Stream>> NewStream(void* borrowed) override;
  Status FinishPreparing() override { return functions().Wait(); }
  Status Tune(FunctionRef<Result<double>()> measure,
              FunctionRef<void(size_t, size_t)> report) override {
    return tuning().Search(measure, report);
  }

  const DriverApi& driver() const { return driver_; }
  CUdevice handle() const { return device_; }
  CUcontext context() const { return context_; }
  Allocator& host() const { return host_; }
  const Settings& settings() const { return settings_; }
  // Of the real GPU, whatever the settings.
  const DeviceLimits& limits() const { return limits_; }
  // The capability that algorithms are chosen for.
  int capability() const { return std::min(limits_.capability, settings_.max_capability); }
  const CallerGraphs& caller_graphs() const { return *caller_graphs_; }
  Functions& functions() { return *functions_; }
  gpu::Tuning& tuning() { return *tuning_; }

  // This device's one T, which `Result<Owned<T>> T::Create(CudaDevice&)` makes on first use. The
  // context is current when it is made and destroyed.
  template <class T>
  Result<T*> Get() {
    static constexpr char kKey = 0;
    const auto create = [this]() -> Result<Owned<Extension>> {
      TIERCEL_ASSIGN(Owned<T> extension, T::Create(*this));
      return Owned<Extension>(std::move(extension));
    };
    TIERCEL_ASSIGN(Extension * extension, GetExtension(&kKey, create));
    return static_cast<T*>(extension);
  }

 private:
  struct KeyedExtension {
    const void* key;
    Owned<Extension> extension;
  };

  static void* Allocate(void* self, size_t bytes);
  static void Free(void* self, void* block, size_t bytes);
  static void* AllocatePinned(void* self, size_t bytes);
  static void FreePinned(void* self, void* block, size_t bytes);
  Status Initialize(int ordinal, const AlgorithmList& list);
  Status ReadLimits();
  int LargestCluster();
  Result<Extension*> GetExtension(const void* key, FunctionRef<Result<Owned<Extension>>()> create);

  const DriverApi& driver_;
  Settings settings_;
  Allocator& host_;
  char name_[24] = {};
  CUdevice device_ = 0;
  CUcontext context_ = nullptr;
  CUstream transfers_ = nullptr;
  DeviceLimits limits_;
  std::optional<CallerGraphs> caller_graphs_;  // Both come with the context.
  std::optional<DeviceMemory> blocks_;
  Allocator memory_;
  Allocator pinned_;
  Vector<Algorithm> algorithms_;
  Vector<GroupAlgorithm> group_algorithms_;
  Owned<Functions> functions_;
  Owned<gpu::Tuning> tuning_;
  Mutex extensions_mutex_;
  Vector<KeyedExtension> extensions_;
};

}  // namespace tiercel::cuda
