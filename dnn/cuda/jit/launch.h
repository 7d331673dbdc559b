#pragma once

#include "dnn/core/problem.h"
#include "dnn/cuda/device/params.h"
#include "dnn/cuda/jit/kernel_builder.h"
#include "dnn/cuda/jit/operands.h"
#include "dnn/cuda/runtime/stream.h"

namespace tiercel::cuda {

// Where a kernel finds one input: among the step's, or at a fixed address, which may be null.
struct InputBinding {
  int index = -1;
  const void* address = nullptr;
};

using InputBindings = InlineVector<InputBinding, kMaxInputs>;

// The step's first `count` inputs, in their order.
InputBindings FirstInputs(int count);

Addresses Resolve(const InputBindings& bindings, const RunArgs& args);

// How a kernel's file declares it.
enum class KernelForm : uint8_t {
  kPlain,  // As a __global__ function of Addresses and its parameters.
  kEntry,  // By TIERCEL_ENTRY or TIERCEL_KERNEL.
};

// The kernel of a step that is one launch. A subclass may change the parameters and the grid, and
// launch it several times.
template <class Params>
class BoundKernel : public Kernel {
 public:
  BoundKernel(const Function* function, const LaunchConfig& config, const InputBindings& bindings,
              const Params& params, KernelForm form = KernelForm::kPlain)
      : function_(function), config_(config), bindings_(bindings), params_(params), form_(form) {}

  Status Run(const RunArgs& args) override {
    CudaStream& stream = CudaStream::Of(args);
    const Addresses addresses = Resolve(bindings_, args);
    return form_ == KernelForm::kEntry ? stream.LaunchEntry(*function_, config_, addresses, params_)
                                       : stream.Launch(*function_, config_, addresses, params_);
  }

 protected:
  Params& params() { return params_; }
  Dim3& grid() { return config_.grid; }

 private:
  const Function* function_;
  LaunchConfig config_;
  InputBindings bindings_;
  Params params_;
  KernelForm form_;
};

inline Dim3 GridFor(int64_t threads) { return {CeilDiv(threads, kBlockThreads)}; }

// Starts compiling a TIERCEL_KERNEL, as KernelBuilder::Compile does, and binds it to all the step's
// inputs. It declines if the GPU lacks one of the types, or if `grid`, the largest that `Bound`
// will launch, does not fit.
template <class Params, class Bound = BoundKernel<Params>>
Prepared Generate(Problem& problem, KernelBuilder& builder, const char* file, const char* kernel,
                  const Dim3& grid, const Params& params) {
  auto& device = problem.device<CudaDevice>();
  const LaunchConfig config = {.grid = grid, .block = {kBlockThreads}};
  if (!builder.has_all_types()) return Decline("an unsupported element type");
  if (const char* reason = WhyLaunchUnsupported(config, device.limits())) return Decline(reason);
  TIERCEL_ASSIGN(const Function* function, builder.Compile(device, file, kernel));
  return problem.NewKernel<Bound>(function, config, FirstInputs(problem.input_count()), params,
                                  KernelForm::kEntry);
}

}  // namespace tiercel::cuda
