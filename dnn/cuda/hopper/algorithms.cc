#include "dnn/cuda/hopper/algorithms.h"

#include <optional>

#include "dnn/cuda/hopper/gemm_functions.h"
#include "dnn/cuda/hopper/gemm_launch.h"
#include "dnn/cuda/hopper/plan_choice.h"
#include "dnn/cuda/hopper/stem_launch.h"
#include "dnn/cuda/hopper/step.h"

namespace tiercel::cuda::hopper {
namespace {

// Unfolding multiplies the input's size by the taps; with more channels of floats the libraries do
// better.
constexpr int kMaxUnfoldedChannels = 16;

template <class Launch>
class SingleKernel final : public Kernel {
 public:
  SingleKernel(const Launch& launch, const Bindings& bindings)
      : launch_(launch), bindings_(bindings) {}
  Status Run(const RunArgs& args) override {
    return launch_.Run(CudaStream::Of(args), bindings_.Resolve(args));
  }

 private:
  Launch launch_;
  Bindings bindings_;
};

class UnfoldedKernel final : public Kernel {
 public:
  UnfoldedKernel(const UnfoldLaunch& unfold, const GemmLaunch& gemm, const Bindings& bindings)
      : gemm_(gemm), unfold_(unfold), bindings_(bindings) {}
  Status Run(const RunArgs& args) override {
    Addresses addresses = bindings_.Resolve(args);
    TIERCEL_TRY(unfold_.Run(CudaStream::Of(args), addresses.input, args.workspace));
    addresses.input = args.workspace;
    return gemm_.Run(CudaStream::Of(args), addresses);
  }

 private:
  GemmLaunch gemm_;
  UnfoldLaunch unfold_;
  Bindings bindings_;
};

Status PackConstants(Problem& problem, const PackedWeights& layout, const WeightForm& form,
                     Step& step) {
  TIERCEL_ASSIGN(step.bindings.weights, PackWeights(problem, layout, form));
  if (step.quantized.params.output == QuantizedOutput::kSums) return {};
  TIERCEL_ASSIGN(step.bindings.packed_bias, PackColumnTerms(problem, step.quantized));
  return {};
}

// With `unfold`, the step's shape is that of the product that remains.
Prepared PrepareProduct(Problem& problem, Step& step, Planner planner, const WeightForm& form,
                        UnfoldLaunch* unfold = nullptr) {
  if (const char* obstacle = GemmObstacle(step.shape)) return Decline(obstacle);
  auto& device = problem.device<CudaDevice>();
  const std::optional<Plan> plan = planner(device, step.shape);
  if (!plan) return Decline("a shape that no schedule suits");
  const int64_t row_stride = unfold != nullptr ? step.shape.channels : RequireRows(problem, step);
  GemmLaunch gemm(step.shape, *plan, row_stride, step.epilogue, step.quantized.params);
  if (const char* obstacle = LaunchObstacle(gemm.config(), device.limits()))
    return Decline(obstacle);
  TIERCEL_TRY(gemm.Load(device));
  TIERCEL_TRY(PackConstants(problem, GemmLaunch::WeightLayout(step.shape), form, step));
  if (unfold == nullptr) return problem.NewKernel<SingleKernel<GemmLaunch>>(gemm, step.bindings);
  TIERCEL_TRY(unfold->Load(device));
  Prepared prepared = problem.NewKernel<UnfoldedKernel>(*unfold, gemm, step.bindings);
  prepared.workspace_bytes = unfold->matrix_bytes();
  return prepared;
}

}  // namespace

Prepared PrepareMatMulWith(Planner planner, Problem& problem) {
  Step step;
  if (const char* reason = ReadMatMul(problem, step)) return Decline(reason);
  // A product's rows are mostly a batch times a length, and sooner or later want every tile. No
  // request but the first should wait for the driver to load one.
  if (GemmObstacle(step.shape) == nullptr) {
    TIERCEL_TRY(LoadEveryGemm(problem.device<CudaDevice>(), step.shape.type));
  }
  return PrepareProduct(problem, step, planner, {kMatrixForm, &PackMatrix});
}

Prepared PrepareConvWith(Planner planner, Problem& problem) {
  Step step;
  if (const char* reason = ReadConv(problem, step)) return Decline(reason);
  if (step.shape.padding != 0) return Decline("padding that is not zero");
  const auto pack = [&](const Constant& filters, const PackedWeights& layout, void* packed) {
    PackFilters(filters, step.shape.taps(), layout, packed);
  };
  return PrepareProduct(problem, step, planner, {"hopper filters", pack});
}

Prepared PrepareMatMul(Problem& problem) { return PrepareMatMulWith(&ChoosePlan, problem); }
Prepared PrepareConv(Problem& problem) { return PrepareConvWith(&ChoosePlan, problem); }

Prepared PrepareStemConv(Problem& problem) {
  Step step;
  if (const char* reason = ReadConv(problem, step)) return Decline(reason);
  if (const char* obstacle = StemLaunch::Obstacle(step.shape)) return Decline(obstacle);
  const TensorDesc image = RequireImage(problem, step);
  if (const char* obstacle = ImageObstacle(image)) return Decline(obstacle);
  auto& device = problem.device<CudaDevice>();
  StemLaunch stem(step.shape, image, step.epilogue, MachineOf(device.limits()),
                  step.quantized.params);
  if (const char* obstacle = LaunchObstacle(stem.config(), device.limits())) {
    return Decline(obstacle);
  }
  TIERCEL_TRY(stem.Load(device));
  const Axis& x = step.shape.x;
  const int64_t window = int64_t{x.dilation} << 32 | x.kernel << 8 | x.stride;
  const auto pack = [&](const Constant& filters, const PackedWeights&, void* packed) {
    stem.PackWeights(filters, packed);
  };
  TIERCEL_TRY(PackConstants(problem, stem.weight_layout(), {"hopper stem", pack, window}, step));
  return problem.NewKernel<SingleKernel<StemLaunch>>(stem, step.bindings);
}

Prepared PrepareUnfoldedConv(Problem& problem) {
  Step step;
  if (const char* reason = ReadConv(problem, step)) return Decline(reason);
  if (IsFloat8(step.shape.type)) return Decline("float8");
  if (step.shape.channels > kMaxUnfoldedChannels && !IsByte(step.shape.type)) {
    return Decline("more than 16 channels");
  }
  const TensorDesc image = RequireImage(problem, step);
  if (const char* obstacle = ImageObstacle(image)) return Decline(obstacle);
  UnfoldLaunch unfold(step.shape, image);
  auto& device = problem.device<CudaDevice>();
  if (const char* obstacle = LaunchObstacle(unfold.config(), device.limits())) {
    return Decline(obstacle);
  }
  const auto pack = [&](const Constant& filters, const PackedWeights& layout, void* packed) {
    unfold.PackWeights(filters, layout, packed);
  };
  step.shape = UnfoldLaunch::Product(step.shape);
  return PrepareProduct(problem, step, &ChoosePlan, {"hopper unfolded", pack}, &unfold);
}

}  // namespace tiercel::cuda::hopper
