#pragma once

#include <array>
#include <optional>
#include <span>

#include "dnn/core/backend.h"
#include "dnn/cuda/device/params.h"
#include "dnn/cuda/runtime/device.h"

namespace tiercel::cuda {

// A launch of one of our kernels that has been validated. It borrows its attributes and arguments.
struct KernelLaunch {
  const Function* function;
  CUlaunchConfig config;
  Dim3 cluster;
  void** arguments;
  // The sizes of a TIERCEL_ENTRY's two arguments; zero for another kernel.
  std::array<size_t, 2> entry_bytes;
};

class CudaStream final : public Stream {
 public:
  static CudaStream& Of(const RunArgs& args) { return static_cast<CudaStream&>(*args.stream); }

  explicit CudaStream(CudaDevice& device) : device_(device), driver_(device.driver()) {}
  ~CudaStream() override;
  Status Initialize(CUstream borrowed);

  Status Enter() override;
  void Leave() override;
  Status Copy(void* target, const void* source, size_t bytes, CopyDirection direction) override;
  Status Synchronize() override;
  bool IsPageable(const void* host) const override;
  Status Mark(int fence) override;
  Status Await(int fence) override;
  std::optional<Fault> TakeFault() override;
  void* native_handle() const override { return current_; }
  Result<Owned<Replay>> NewReplay() override;
  Status Time(FunctionRef<Status(size_t)> launch, std::span<double> milliseconds) override;

  // The one way to launch a kernel of ours; `arguments` are its parameters, by value.
  //
  // The launch uses PDL wherever the GPU and the settings allow, so the kernel may start
  // while earlier ones still run. Every block must execute griddepcontrol.wait, and before that may
  // write no global memory and read none but constants.
  template <class... Arguments>
  Status Launch(const Function& function, const LaunchConfig& config,
                const Arguments&... arguments) {
    const void* addresses[] = {&arguments...};
    return LaunchWith(function, config, addresses);
  }

  // Likewise for a kernel that TIERCEL_ENTRY defines, which a graph can give new arguments cheaply.
  template <class A, class P>
  Status LaunchEntry(const Function& function, const LaunchConfig& config, const A& a, const P& p) {
    static_assert(alignof(A) == sizeof(uint64_t) && alignof(P) <= alignof(A));
    const void* addresses[] = {&a, &p};
    return LaunchWith(function, config, addresses, {sizeof(A), sizeof(P)});
  }

  // Calls `launch`, and gives each kernel that it launches to `take` instead, which may Submit it.
  Status Intercept(FunctionRef<Status()> launch, FunctionRef<Status(const KernelLaunch&)> take);
  Status Submit(const KernelLaunch& kernel) const;

  // Turns what `launch` queues into a graph, which the caller destroys, instead of running it.
  // Null if the driver would not; that depends on what the application's other threads do.
  CUgraph Capture(FunctionRef<Status()> launch);
  // Whether the application is capturing its stream into a graph of its own. Known from Enter.
  bool IsCapturedByCaller() const { return capture_ != nullptr; }

  CudaDevice& device() const { return device_; }
  // Where work goes now. It differs during Capture, so ask on each run.
  CUstream handle() const { return current_; }
  FaultRecord* fault_record() const { return fault_; }

 private:
  Status LaunchWith(const Function& function, LaunchConfig config, const void** arguments,
                    std::array<size_t, 2> entry_bytes = {});
  Status TimeWith(std::span<CUevent> events, FunctionRef<Status(size_t)> launch,
                  std::span<double> milliseconds);

  CudaDevice& device_;
  const DriverApi& driver_;
  CUstream owned_ = nullptr;
  // Graphs are recorded on a stream of their own, because the legacy stream cannot be captured.
  CUstream recording_ = nullptr;
  CUstream current_ = nullptr;
  FaultRecord* fault_ = nullptr;
  CUevent fences_[kFenceCount] = {};  // Made on first use.
  uint64_t epoch_ = CallerGraphs::Epoch();
  std::optional<ContextScope> scope_;  // From Enter to Leave.
  CallerGraphs::Capture* capture_ = nullptr;
  const FunctionRef<Status(const KernelLaunch&)>* interceptor_ = nullptr;
};

}  // namespace tiercel::cuda
