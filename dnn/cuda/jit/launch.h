#pragma once

#include "dnn/core/problem.h"
#include "dnn/cuda/device/params.h"
#include "dnn/cuda/jit/kernel_builder.h"
#include "dnn/cuda/jit/operands.h"
#include "dnn/cuda/runtime/stream.h"

namespace tiercel::cuda {

// Where a kernel finds one input: among the step's, or at a fixed address, which may be null.
struct Binding {
  int index = -1;
  const void* address = nullptr;
};

using Bindings = InlineVector<Binding, kMaxInputs>;

// The step's first `count` inputs, in their order.
Bindings FirstInputs(int count);

Addresses Resolve(const Bindings& bindings, const RunArgs& args);

// The kernel of a step that is one launch with a configuration of its own.
template <class Params>
class BoundKernel final : public Kernel {
 public:
  BoundKernel(const Function* function, const LaunchConfig& config, const Bindings& bindings,
              const Params& params)
      : function_(function), config_(config), bindings_(bindings), params_(params) {}
  Status Run(const RunArgs& args) override {
    return CudaStream::Of(args).Launch(*function_, config_, Resolve(bindings_, args), params_);
  }

 private:
  const Function* function_;
  LaunchConfig config_;
  Bindings bindings_;
  Params params_;
};

// A launch of a TIERCEL_KERNEL, less its parameters. Once made, it is being compiled.
struct Launch {
  // Compiles as KernelBuilder::Compile does. Sets `declined` instead if the GPU lacks one of the
  // types or the grid does not fit.
  static Result<Launch> Make(CudaDevice& device, KernelBuilder& builder, const char* file,
                             const char* kernel, const Dim3& grid);

  template <class Params>
  Status Run(const RunArgs& args, const Params& params) const {
    return CudaStream::Of(args).LaunchEntry(
        *function, config, Resolve(FirstInputs(static_cast<int>(args.inputs.size())), args),
        params);
  }

  const char* declined = nullptr;
  const Function* function = nullptr;
  LaunchConfig config = {};
};

inline Dim3 GridFor(int64_t threads) { return {CeilDiv(threads, kBlockThreads)}; }

// The kernel of a step that is one launch of a TIERCEL_KERNEL.
template <class Params>
Prepared Generate(Problem& problem, KernelBuilder& builder, const char* file, const char* kernel,
                  const Dim3& grid, const Params& params) {
  struct SingleLaunch final : Kernel {
    SingleLaunch(const Launch& launch, const Params& params) : launch(launch), params(params) {}
    Status Run(const RunArgs& args) override { return launch.Run(args, params); }

    Launch launch;
    Params params;
  };
  TIERCEL_ASSIGN(const Launch launch,
                 Launch::Make(problem.device<CudaDevice>(), builder, file, kernel, grid));
  if (launch.declined != nullptr) return Decline(launch.declined);
  return problem.NewKernel<SingleLaunch>(launch, params);
}

}  // namespace tiercel::cuda
