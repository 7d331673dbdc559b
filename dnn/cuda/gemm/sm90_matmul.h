#pragma once

#include <optional>

#include "dnn/core/function_ref.h"
#include "dnn/core/problem.h"
#include "dnn/cuda/gemm/sm90_gemm_launch.h"
#include "dnn/cuda/gemm/sm90_step.h"

// MatMul with constant weights on sm_90a's wgmma: 16-bit floats with the standard epilogue, and
// 8-bit integers and floats with a QuantizedEpilogue.

namespace tiercel::cuda::gemm {

// Chooses the plan for a shape. Where it gives none, the step is declined.
using Planner = FunctionRef<std::optional<Plan>(CudaDevice&, const Shape&)>;

Prepared PrepareSm90MatMul(Problem& problem);
Prepared PrepareSm90MatMulWith(Planner planner, Problem& problem);

// The rest serves convolutions too.

// Makes the kernel of a step that is one GEMM of its first input.
Prepared PrepareGemm(Problem& problem, Step& step, Planner planner, const WeightForm& form);
// Prepares a GEMM of dense rows that the caller's kernel will write first.
Prepared PrepareGemmWithin(Problem& problem, Step& step, Planner planner, const WeightForm& form,
                           FunctionRef<Prepared(const GemmLaunch&)> make_kernel);

// Packs the weights, and a quantized epilogue's scales and biases, and binds them in `step`.
Status PackConstants(Problem& problem, const PackedWeights& layout, const WeightForm& form,
                     Step& step);

template <class Launch>
class SingleKernel final : public Kernel {
 public:
  SingleKernel(const Launch& launch, const GemmBindings& bindings)
      : launch_(launch), bindings_(bindings) {}
  Status Run(const RunArgs& args) override {
    return launch_.Run(CudaStream::Of(args), bindings_.Resolve(args));
  }

 private:
  Launch launch_;
  GemmBindings bindings_;
};

}  // namespace tiercel::cuda::gemm
