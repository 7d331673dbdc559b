#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <utility>

#include "dnn/core/backend.h"
#include "dnn/core/bump_allocator.h"
#include "dnn/core/weight_cache.h"
#include "dnn/cpu/runtime/external_threads.h"
#include "dnn/cpu/runtime/threads.h"
#include "lite/model/algorithm_lists.h"
#include "lite/model/devices.h"
#include "lite/model/model_file.h"
#include "lite/model/schedule.h"
#include "lite/model/shared.h"
#include "lite/model/string_table.h"
#include "serialization/format/program.h"
#include "tiercel/tiercel.h"

namespace tiercel::lite {

// See tiercel_model_options::observe.
struct Observer {
  decltype(tiercel_model_options::observe) observe = nullptr;
  void* context = nullptr;
};

struct ModelOptions {
  DeviceId device;
  std::optional<Precision> precision;  // Else the file's.
  int threads = 0;
  FileOptions file;
  MemorySource memory = SystemMemory();
  size_t memory_limit = SIZE_MAX;
  size_t device_memory_limit = SIZE_MAX;  // For a GPU.
  cpu::ExternalThreads external_threads;
  void (*log)(void* context, tiercel_log_level level, const char* message) = nullptr;
  void* log_context = nullptr;
  std::span<const tiercel_operator* const> operators;  // Read only while loading.
  std::span<const char* const> disabled_kernels;       // Likewise.
  Observer observer;
  // Tests put a simulated GPU here.
  decltype(&OpenDevice) open_device = OpenDevice;
};

// A verified file on a device. Immutable once loaded, but for its thread-safe caches of weights.
class Model : public Counted {
 public:
  static Result<Shared<Model>> Load(const char* path, const ModelOptions& options);
  static Result<Shared<Model>> Load(int descriptor, uint64_t offset, uint64_t size,
                                    const ModelOptions& options);
  static Result<Shared<Model>> Load(ExternalBytes external, const ModelOptions& options);

  explicit Model(Shared<HostMemory> host)
      : host_(std::move(host)), pool_(host_->allocator), strings_(host_->allocator) {}
  ~Model() { host_->outputs->SetCapacity(0); }

  const format::Program& program() const { return program_; }
  const Schedule& schedule() const { return schedule_; }
  Precision precision() const { return precision_; }
  const DeviceId& device_id() const { return device_id_; }
  Device& device() const { return *device_; }
  const AlgorithmLists& algorithms() const { return algorithms_; }
  const Observer& observer() const { return observer_; }
  const Shared<HostMemory>& host_memory() const { return host_; }
  Allocator& host() const { return host_->allocator; }

  // Constants as the device's kernels read them, and as the host's do. The same on the CPU.
  WeightCache& device_weights() const { return *device_weights_; }
  WeightCache& host_weights() const { return *host_weights_; }

  std::span<const tiercel_value_info> inputs() const { return inputs_; }
  std::span<const tiercel_value_info> outputs() const { return outputs_; }
  const StringTable& strings() const { return strings_; }

  const cpu::ExternalThreads& external_threads() const { return external_threads_; }
  // How many threads may share a copy between the caller's memory and a GPU.
  int copy_threads() const { return copy_threads_ ? copy_threads_->threads() : 1; }
  // By the number of its name. Never null for a CustomOp of the program.
  const tiercel_operator* FindOperator(int64_t name) const;
  [[gnu::format(printf, 3, 4)]] void Log(tiercel_log_level level, const char* format, ...) const;

 private:
  static Result<Shared<Model>> Create(ModelSource source, const ModelOptions& options);
  static Result<Shared<Model>> LoadFile(const char* name, Result<format::FileBytes> file,
                                        const ModelOptions& options);
  Status Open(ModelSource source, const ModelOptions& options);
  Status NumberStrings();
  Status RegisterOperators(const ModelOptions& options);
  Status OpenDevice(const ModelOptions& options);

  // In the order that they must outlive each other.
  Shared<HostMemory> host_;
  ModelFile file_;
  Owned<Device> device_;
  std::optional<cpu::ThreadPoolClaim> copy_threads_;
  BumpAllocator pool_;
  StringTable strings_;

  format::Program program_;
  Schedule schedule_;
  Precision precision_ = Precision::kFp32;
  DeviceId device_id_;
  AlgorithmLists algorithms_;
  Observer observer_;
  WeightCache* device_weights_ = nullptr;
  WeightCache* host_weights_ = nullptr;
  std::span<const tiercel_value_info> inputs_;
  std::span<const tiercel_value_info> outputs_;
  std::span<tiercel_operator> operators_;
  cpu::ExternalThreads external_threads_;
  decltype(ModelOptions::log) log_ = nullptr;
  void* log_context_ = nullptr;
};

}  // namespace tiercel::lite
