#include "dnn/cuda/conv/sm90_conv.h"

#include <algorithm>

#include "dnn/cuda/conv/sm90_stem_launch.h"
#include "dnn/cuda/gemm/sm90_plan_choice.h"

namespace tiercel::cuda::conv {
namespace {

using gemm::ChoosePlan;
using gemm::ConvAxis;
using gemm::GemmAddresses;
using gemm::GemmBindings;
using gemm::GemmLaunch;
using gemm::GemmShape;
using gemm::GemmStep;
using gemm::MachineOf;
using gemm::PackConstants;
using gemm::PackedWeights;
using gemm::PackGroupedFilters;
using gemm::PlanChooser;
using gemm::PrepareGemm;
using gemm::PrepareGemmWithin;
using gemm::ReadConv;
using gemm::RequireImage;
using gemm::SingleKernel;

// Unfolding multiplies the input's size by the taps; with more channels of floats the libraries do
// better.
constexpr int kMaxUnfoldedChannels = 16;
// Narrower groups would leave most of each tile empty, and cuDNN is faster.
constexpr int kLeastGroupChannels = 24;

class UnfoldedKernel final : public Kernel {
 public:
  UnfoldedKernel(const UnfoldLaunch& unfold, const GemmLaunch& gemm, const GemmBindings& bindings)
      : gemm_(gemm), unfold_(unfold), bindings_(bindings) {}
  Status Run(const RunArgs& args) override {
    GemmAddresses addresses = bindings_.Resolve(args);
    TIERCEL_TRY(unfold_.Run(CudaStream::Of(args), addresses.input, args.workspace));
    addresses.input = args.workspace;
    return gemm_.Run(CudaStream::Of(args), addresses);
  }

 private:
  GemmLaunch gemm_;
  UnfoldLaunch unfold_;
  GemmBindings bindings_;
};

}  // namespace

Prepared PrepareSm90ConvWith(PlanChooser choose_plan, Problem& problem) {
  GemmStep step;
  if (const char* reason = ReadConv(problem, step)) return Decline(reason);
  if (step.shape.padding != 0) return Decline("padding that is not zero");
  const GemmShape& shape = step.shape;
  if (shape.groups > 1 && std::min(shape.channels, shape.columns) < kLeastGroupChannels) {
    return Decline("narrow groups");
  }
  if (shape.channels < kMaxUnfoldedChannels && shape.channels % 8 != 0) {
    return Decline("few channels, which are better unfolded");
  }
  const auto pack = [&](const Constant& filters, const PackedWeights& layout, void* packed) {
    PackGroupedFilters(filters, shape.taps(), shape.columns, layout, packed);
  };
  return PrepareGemm(problem, step, choose_plan, {"hopper filters", pack, shape.groups});
}

Prepared PrepareSm90Conv(Problem& problem) { return PrepareSm90ConvWith(&ChoosePlan, problem); }

Prepared PrepareSm90Stem(Problem& problem) {
  GemmStep step;
  if (const char* reason = ReadConv(problem, step)) return Decline(reason);
  const Dims input = problem.input(0).shape;
  if (input.size() == 5) {
    // Its planes and images need not be evenly spaced together.
    step.shape.images = static_cast<int>(input[0]);
    step.shape.z.input = static_cast<int>(input[1]);
  }
  if (const char* reason = StemLaunch::WhyUnsupported(step.shape)) return Decline(reason);
  const TensorDesc image = RequireImage(problem, step);
  if (const char* reason = WhyImageUnsupported(image)) return Decline(reason);
  auto& device = problem.device<CudaDevice>();
  StemLaunch stem(step.shape, image, step.epilogue, MachineOf(device.limits()),
                  step.quantized.params);
  if (const char* reason = WhyLaunchUnsupported(stem.config(), device.limits())) {
    return Decline(reason);
  }
  TIERCEL_TRY(stem.Load(device));
  const ConvAxis& x = step.shape.x;
  const int64_t window = int64_t{x.dilation} << 32 | x.kernel << 8 | x.stride;
  const auto pack = [&](const Constant& filters, const PackedWeights&, void* packed) {
    stem.PackWeights(filters, packed);
  };
  TIERCEL_TRY(PackConstants(problem, stem.weight_layout(), {"hopper stem", pack, window}, step));
  return problem.NewKernel<SingleKernel<StemLaunch>>(stem, step.bindings);
}

Prepared PrepareSm90Unfolded(Problem& problem) {
  GemmStep step;
  if (const char* reason = ReadConv(problem, step)) return Decline(reason);
  if (IsFloat8(step.shape.type)) return Decline("float8");
  if (step.shape.type == DType::kFloat32) return Decline("float32");
  if (step.shape.groups > 1 || problem.input(0).rank() > 4) {
    return Decline("groups, or three spatial dimensions");
  }
  if (step.shape.channels > kMaxUnfoldedChannels && !IsByte(step.shape.type)) {
    return Decline("more than 16 channels");
  }
  const TensorDesc image = RequireImage(problem, step);
  if (const char* reason = WhyImageUnsupported(image)) return Decline(reason);
  UnfoldLaunch unfold(step.shape, image);
  auto& device = problem.device<CudaDevice>();
  if (const char* reason = WhyLaunchUnsupported(unfold.config(), device.limits())) {
    return Decline(reason);
  }
  const auto pack = [&](const Constant& filters, const PackedWeights& layout, void* packed) {
    unfold.PackWeights(filters, layout, packed);
  };
  step.shape = UnfoldLaunch::Gemm(step.shape);
  const auto after_unfolding = [&](const GemmLaunch& gemm) -> Prepared {
    TIERCEL_TRY(unfold.Load(device));
    Prepared prepared = problem.NewKernel<UnfoldedKernel>(unfold, gemm, step.bindings);
    prepared.workspace_bytes = unfold.matrix_bytes();
    return prepared;
  };
  return PrepareGemmWithin(problem, step, &ChoosePlan, {"hopper unfolded", pack}, after_unfolding);
}

}  // namespace tiercel::cuda::conv
