#pragma once

#include "dnn/core/problem.h"
#include "dnn/cuda/generated/device/params.h"
#include "dnn/cuda/generated/text.h"
#include "dnn/cuda/runtime/stream.h"

namespace tiercel::cuda::generated {

// A launch of a generated kernel, less its parameters. Once made, it is being compiled.
struct Launch {
  // Ends `text` with the file `name`, whose kernel has that name too. Sets `declined` instead if
  // the GPU lacks one of the types or the grid does not fit.
  static Result<Launch> Make(CudaDevice& device, Text& text, const char* name, const Dim3& grid);

  template <class Params>
  Status Run(const RunArgs& args, const Params& params) const {
    return CudaStream::Of(args).LaunchEntry(*function, config, AddressesOf(args), params);
  }
  static Addresses AddressesOf(const RunArgs& args);

  const char* declined = nullptr;
  const Function* function = nullptr;
  LaunchConfig config = {};
};

// Has the constant vectors among the inputs from `first` on read as float32. A lowered precision
// offers them in 16 bits, which would flush a small scale or bias to zero.
void WidenConstantVectors(Problem& problem, int first);

inline Dim3 GridFor(int64_t threads) { return {CeilDiv(threads, kBlockThreads)}; }

// The kernel of a step that is one launch.
template <class Params>
Prepared Generate(Problem& problem, Text& text, const char* name, const Dim3& grid,
                  const Params& params) {
  struct SingleLaunch final : Kernel {
    SingleLaunch(const Launch& launch, const Params& params) : launch(launch), params(params) {}
    Status Run(const RunArgs& args) override { return launch.Run(args, params); }

    Launch launch;
    Params params;
  };
  TIERCEL_ASSIGN(const Launch launch, Launch::Make(problem.device<CudaDevice>(), text, name, grid));
  if (launch.declined != nullptr) return Decline(launch.declined);
  return problem.NewKernel<SingleLaunch>(launch, params);
}

}  // namespace tiercel::cuda::generated
