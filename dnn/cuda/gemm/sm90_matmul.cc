#include "dnn/cuda/gemm/sm90_matmul.h"

#include <optional>

#include "dnn/cuda/gemm/sm90_plan_choice.h"

namespace tiercel::cuda::gemm {
namespace {

// `make_kernel` makes the step's kernel of a GEMM that is loaded and whose constants are packed.
template <class MakeKernel>
Prepared PrepareLaunch(Problem& problem, GemmStep& step, PlanChooser choose_plan,
                       const WeightForm& form, bool reads_input, MakeKernel make_kernel) {
  if (const char* reason = WhyGemmUnsupported(step.shape)) return Decline(reason);
  auto& device = problem.device<CudaDevice>();
  const std::optional<GemmPlan> plan = choose_plan(device, step.shape);
  if (!plan) return Decline("a shape that no schedule suits");
  const int64_t row_stride = reads_input ? RequireTmaRows(problem, step) : step.shape.channels;
  GemmLaunch gemm(step.shape, *plan, row_stride, step.epilogue, step.quantized.params);
  if (const char* reason = WhyLaunchUnsupported(gemm.config(), device.limits()))
    return Decline(reason);
  TIERCEL_TRY(gemm.Load(device));
  TIERCEL_TRY(PackConstants(problem, GemmLaunch::WeightLayout(step.shape), form, step));
  return make_kernel(gemm);
}

}  // namespace

Status PackConstants(Problem& problem, const PackedWeights& layout, const WeightForm& form,
                     GemmStep& step) {
  TIERCEL_ASSIGN(step.bindings.weights, PackWeights(problem, layout, form));
  if (step.quantized.params.output == QuantizedOutput::kAccumulators) return {};
  TIERCEL_ASSIGN(step.bindings.packed_bias, PackColumnTerms(problem, step.quantized));
  return {};
}

Prepared PrepareGemm(Problem& problem, GemmStep& step, PlanChooser choose_plan,
                     const WeightForm& form) {
  return PrepareLaunch(problem, step, choose_plan, form, /*reads_input=*/true,
                       [&](const GemmLaunch& gemm) {
                         return problem.NewKernel<SingleKernel<GemmLaunch>>(gemm, step.bindings);
                       });
}

Prepared PrepareGemmWithin(Problem& problem, GemmStep& step, PlanChooser choose_plan,
                           const WeightForm& form,
                           FunctionRef<Prepared(const GemmLaunch&)> make_kernel) {
  return PrepareLaunch(problem, step, choose_plan, form, /*reads_input=*/false, make_kernel);
}

Prepared PrepareSm90MatMulWith(PlanChooser choose_plan, Problem& problem) {
  GemmStep step;
  if (const char* reason = ReadMatMul(problem, step)) return Decline(reason);
  // A GEMM's rows are mostly a batch times a length, and sooner or later want every tile. No
  // request but the first should wait for the driver to load one.
  if (WhyGemmUnsupported(step.shape) == nullptr) {
    TIERCEL_TRY(LoadEveryGemm(problem.device<CudaDevice>(), step.shape.type));
  }
  return PrepareGemm(problem, step, choose_plan, {kMatrixForm, &PackMatrix});
}

Prepared PrepareSm90MatMul(Problem& problem) { return PrepareSm90MatMulWith(&ChoosePlan, problem); }

}  // namespace tiercel::cuda::gemm
