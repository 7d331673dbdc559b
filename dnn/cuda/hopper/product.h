#pragma once

#include <optional>

#include "dnn/core/problem.h"
#include "dnn/cuda/hopper/algorithms.h"
#include "dnn/cuda/hopper/gemm_launch.h"
#include "dnn/cuda/hopper/step.h"
#include "dnn/cuda/hopper/weight_chain.h"

// The stages of preparing one launch of the GEMM kernel, which several algorithms share.

namespace tiercel::cuda::hopper {

// Fills in `gemm`, or gives the reason to decline.
const char* PlanProduct(const Problem& problem, const Step& step, Planner planner,
                        int64_t row_stride, std::optional<GemmLaunch>& gemm);

// One packed form of the weights. `name` and `variant` tell it from the others of the same layout.
struct WeightForm {
  const char* name;
  FunctionRef<void(const Constant&, const PackedWeights&, void*)> pack;
  int64_t variant = 0;
};

// What PackMatrix writes, which the kernel for few rows reads too.
inline constexpr const char* kMatrixForm = "hopper matrix";

Result<ByteRange> PackWeights(Problem& problem, const PackedWeights& layout,
                              const WeightForm& form);

class Product final : public Kernel {
 public:
  // Lives in the problem's pool.
  static Result<Product*> Create(Problem& problem, GemmLaunch& gemm, const Bindings& bindings,
                                 ByteRange weights);
  Product(const GemmLaunch& gemm, const Bindings& bindings, ByteRange weights, WeightChains& chains,
          const Pool& pool);

  Status Run(const RunArgs& args) override { return RunAt(args, Resolve(args)); }
  // The same in two halves, for a caller that changes some addresses.
  Addresses Resolve(const RunArgs& args) const;
  Status RunAt(const RunArgs& args, const Addresses& addresses) {
    return gemm_.Run(CudaStream::Of(args), addresses);
  }

 private:
  GemmLaunch gemm_;
  Bindings bindings_;
  const void* weights_;
  WeightChains::Link link_;
};

}  // namespace tiercel::cuda::hopper
