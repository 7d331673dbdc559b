#include "dnn/cuda/hopper/algorithms.h"

#include <optional>

#include "dnn/cuda/hopper/plan_choice.h"
#include "dnn/cuda/hopper/product.h"
#include "dnn/cuda/hopper/stem_launch.h"

namespace tiercel::cuda::hopper {
namespace {

// Unfolding multiplies the input's size by the taps; with more channels the libraries do better.
constexpr int kMaxUnfoldedChannels = 16;

class StemKernel final : public Kernel {
 public:
  StemKernel(const StemLaunch& stem, const Bindings& bindings, const void* weights)
      : stem_(stem), bindings_(bindings), weights_(weights) {}
  Status Run(const RunArgs& args) override {
    return stem_.Run(CudaStream::Of(args), bindings_.Resolve(args, weights_));
  }

 private:
  StemLaunch stem_;
  Bindings bindings_;
  const void* weights_;
};

class UnfoldedKernel final : public Kernel {
 public:
  UnfoldedKernel(const UnfoldLaunch& unfold, Product& product)
      : unfold_(unfold), product_(product) {}
  Status Run(const RunArgs& args) override {
    Addresses addresses = product_.Resolve(args);
    TIERCEL_TRY(unfold_.Run(CudaStream::Of(args), addresses.input, args.workspace));
    addresses.input = args.workspace;
    return product_.RunAt(args, addresses);
  }

 private:
  UnfoldLaunch unfold_;
  Product& product_;
};

Prepared PrepareProduct(Problem& problem, const Step& step, Planner planner, int64_t row_stride,
                        const WeightForm& form) {
  std::optional<GemmLaunch> gemm;
  if (const char* reason = PlanProduct(problem, step, planner, row_stride, gemm)) {
    return Decline(reason);
  }
  TIERCEL_ASSIGN(const ByteRange weights, PackWeights(problem, gemm->weight_layout(), form));
  Prepared prepared;
  TIERCEL_ASSIGN(prepared.kernel, Product::Create(problem, *gemm, step.bindings, weights));
  return prepared;
}

}  // namespace

Prepared PrepareMatMulWith(Planner planner, Problem& problem) {
  Step step;
  if (const char* reason = ReadMatMul(problem, step)) return Decline(reason);
  return PrepareProduct(problem, step, planner, RequireRows(problem, step),
                        {kMatrixForm, &PackMatrix});
}

Prepared PrepareConvWith(Planner planner, Problem& problem) {
  Step step;
  if (const char* reason = ReadConv(problem, step)) return Decline(reason);
  const auto pack = [&](const Constant& filters, const PackedWeights& layout, void* packed) {
    PackFilters(filters, step.shape.taps(), layout, packed);
  };
  return PrepareProduct(problem, step, planner, RequireRows(problem, step),
                        {"hopper filters", pack});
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
  StemLaunch stem(step.shape, image, step.epilogue, MachineOf(device.limits()));
  if (const char* obstacle = LaunchObstacle(stem.config(), device.limits())) {
    return Decline(obstacle);
  }
  TIERCEL_TRY(stem.Load(device));
  const Axis& x = step.shape.x;
  const int64_t window = int64_t{x.dilation} << 32 | x.kernel << 8 | x.stride;
  const auto pack = [&](const Constant& filters, const PackedWeights&, void* packed) {
    stem.PackWeights(filters, packed);
  };
  TIERCEL_ASSIGN(const ByteRange weights,
                 PackWeights(problem, stem.weight_layout(), {"hopper stem", pack, window}));
  return problem.NewKernel<StemKernel>(stem, step.bindings, weights.data);
}

Prepared PrepareUnfoldedConv(Problem& problem) {
  Step step;
  if (const char* reason = ReadConv(problem, step)) return Decline(reason);
  if (step.shape.channels > kMaxUnfoldedChannels) return Decline("more than 16 channels");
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
  Prepared prepared =
      PrepareProduct(problem, step, &ChoosePlan, step.shape.channels, {"hopper unfolded", pack});
  if (prepared.kernel == nullptr) return prepared;
  TIERCEL_TRY(unfold.Load(device));
  prepared = problem.NewKernel<UnfoldedKernel>(unfold, static_cast<Product&>(*prepared.kernel));
  prepared.workspace_bytes = unfold.matrix_bytes();
  return prepared;
}

}  // namespace tiercel::cuda::hopper
