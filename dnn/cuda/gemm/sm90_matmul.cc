#include "dnn/cuda/gemm/sm90_matmul.h"

#include <optional>

#include "dnn/core/views.h"
#include "dnn/cuda/elementwise/map.h"
#include "dnn/cuda/gemm/sm90_plan_choice.h"

namespace tiercel::cuda::gemm {
namespace {

// Copies rows that are not a multiple of 16 bytes to a pitch that is. TMA reads zeros for the gaps.
class SpacedRowsKernel final : public Kernel {
 public:
  SpacedRowsKernel(Kernel* copy, const GemmLaunch& gemm, const GemmBindings& bindings)
      : gemm_(gemm), bindings_(bindings), copy_(copy) {}

  Status Run(const RunArgs& args) override {
    RunArgs copying = args;
    copying.inputs = args.inputs.first(1);
    copying.outputs = {&args.workspace, 1};
    TIERCEL_TRY(copy_->Run(copying));
    GemmAddresses addresses = bindings_.Resolve(args);
    addresses.input = args.workspace;
    return gemm_.Run(CudaStream::Of(args), addresses);
  }

 private:
  GemmLaunch gemm_;
  GemmBindings bindings_;
  Kernel* copy_;
};

// `make_kernel` makes the step's kernel of a GEMM that is loaded and whose constants are packed.
template <class MakeKernel>
Prepared PrepareLaunch(Problem& problem, GemmStep& step, PlanChooser choose_plan,
                       const WeightForm& form, int64_t row_stride, MakeKernel make_kernel) {
  if (const char* reason = WhyGemmUnsupported(step.shape, row_stride)) return Decline(reason);
  auto& device = problem.device<CudaDevice>();
  const std::optional<GemmPlan> plan = choose_plan(device, step.shape);
  if (!plan) return Decline("a shape that no schedule suits");
  GemmLaunch gemm(step.shape, *plan, row_stride, step.epilogue, step.quantized.params);
  if (const char* reason = WhyLaunchUnsupported(gemm.config(), device.limits()))
    return Decline(reason);
  TIERCEL_TRY(gemm.Load(device));
  TIERCEL_TRY(PackConstants(problem, GemmLaunch::WeightLayout(step.shape), form, step));
  return make_kernel(gemm);
}

Prepared PrepareSpacedRows(Problem& problem, GemmStep& step, PlanChooser choose_plan,
                           const WeightForm& form) {
  const Dims shape = problem.input(0).shape;
  Dims spaced = shape;
  spaced.back() = RoundUp<int64_t>(shape.back(), 8);
  Operand rows;
  rows.desc = TensorDesc::Dense(step.shape.type, spaced);
  const size_t bytes = rows.desc.dense_bytes();
  rows.desc.shape = shape;
  Problem copying(problem.context(), CopyOp(DType::kFloat32), problem.precision(),
                  problem.inputs().first(1), {&rows, 1});
  Prepared copy = elementwise::PrepareMap(copying);
  if (copy.kernel == nullptr) return copy;
  return PrepareLaunch(
      problem, step, choose_plan, form, spaced.back(), [&](const GemmLaunch& gemm) {
        Prepared prepared = problem.NewKernel<SpacedRowsKernel>(copy.kernel, gemm, step.bindings);
        prepared.workspace_bytes = bytes;
        return prepared;
      });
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
  if (IsHalfWidth(step.shape.type) && step.shape.channels % 8 != 0 && step.shape.groups == 1) {
    return PrepareSpacedRows(problem, step, choose_plan, form);
  }
  return PrepareLaunch(problem, step, choose_plan, form, RequireTmaRows(problem, step),
                       [&](const GemmLaunch& gemm) {
                         return problem.NewKernel<SingleKernel<GemmLaunch>>(gemm, step.bindings);
                       });
}

Prepared PrepareGemmWithin(Problem& problem, GemmStep& step, PlanChooser choose_plan,
                           const WeightForm& form,
                           FunctionRef<Prepared(const GemmLaunch&)> make_kernel) {
  return PrepareLaunch(problem, step, choose_plan, form, step.shape.channels, make_kernel);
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
