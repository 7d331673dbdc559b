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
using PlanChooser = FunctionRef<std::optional<GemmPlan>(CudaDevice&, const GemmShape&)>;

Prepared PrepareSm90MatMul(Problem& problem);
Prepared PrepareSm90MatMulWith(PlanChooser choose_plan, Problem& problem);

// The rest serves convolutions too.

// Makes the kernel of a step that is one GEMM of its first input.
Prepared PrepareGemm(Problem& problem, GemmStep& step, PlanChooser choose_plan,
                     const WeightForm& form);
// Prepares a GEMM of dense rows that the caller's kernel will write first.
Prepared PrepareGemmWithin(Problem& problem, GemmStep& step, PlanChooser choose_plan,
                           const WeightForm& form,
                           FunctionRef<Prepared(const GemmLaunch&)> make_kernel);

// Packs the weights, and a quantized epilogue's scales and biases, and binds them in `step`.
Status PackConstants(Problem& problem, const PackedWeights& layout, const WeightForm& form,
                     GemmStep& step);

template <class AnyLaunch>
class SingleKernel final : public Kernel {
 public:
  SingleKernel(const AnyLaunch& launch, const GemmBindings& bindings)
      : launch_(launch), bindings_(bindings) {}
  Status Run(const RunArgs& args) override {
    return launch_.Run(CudaStream::Of(args), bindings_.Resolve(args));
  }

 private:
  AnyLaunch launch_;
  GemmBindings bindings_;
};

}  // namespace tiercel::cuda::gemm
