#include <algorithm>
#include <bit>
#include <numeric>

#include "dnn/cuda/conv/local_params.h"
#include "dnn/cuda/jit/launch.h"

namespace tiercel::cuda::conv {
namespace {

constexpr int kThreads = 256;
// Enough threads on a multiprocessor to hide the latency of their loads.
constexpr int kBusyThreads = 768;

// What both algorithms do with a step.
class LocalLaunch {
 public:
  explicit LocalLaunch(Problem& problem)
      : problem_(problem),
        device_(problem.device<CudaDevice>()),
        window_(ResolveWindow(problem.op<LocalConvOp>(), problem.input(0).shape,
                              problem.input(1).shape, problem.output().shape)) {}

  const WindowGeometry& window() const { return window_; }
  const DeviceLimits& limits() const { return device_.limits(); }
  KernelBuilder& builder() { return builder_; }

  // Makes the operands dense, the input only if `dense_input`. Gives the reason to decline, or
  // null.
  const char* RequireOperands(bool dense_input) {
    if (!AreServed(problem_)) return "an unsupported type";
    const std::optional<StandardEpilogue> form = MatchStandardEpilogue(problem_);
    if (!form) return "an unsupported epilogue";
    epilogue_ = *form;
    DType residual = DType::kFloat32;
    if (form->residual >= 0) {
      if (problem_.input(form->residual).elements() != problem_.output().elements() ||
          form->residual == form->bias) {
        return "a broadcast residual";
      }
      residual = problem_.RequireInput(form->residual).type;
    }
    if (form->bias >= 0) problem_.RequireInput(form->bias, DType::kFloat32);
    const DType type = problem_.ComputeType(0);
    if (dense_input || problem_.input(0).type != type) problem_.RequireInput(0, type);
    problem_.RequireInput(1, type);
    builder_.Include("conv/local_params.h");
    builder_.Type("Input", problem_.input(0).type);
    builder_.Type("Output", problem_.RequireOutput(0, problem_.output().type).type);
    builder_.Type("Residual", residual);
    builder_.Type("Activation", ActivationName(*form));
    builder_.Constant("kResidualPlace", ResidualPlace(*form));
    builder_.Constant("kHasBias", form->bias >= 0);
    return nullptr;
  }

  template <class Index>
  Prepared Finish(const char* file, const char* kernel, const LaunchConfig& config, int64_t items) {
    if (const char* reason = WhyLaunchUnsupported(config, limits())) return Decline(reason);
    const Dims& w = problem_.input(1).shape;
    const Dims& pitches = problem_.input(0).strides;
    const auto axis = [&](int i) {
      return LocalAxis<Index>(window_.input[i], window_.output[i], window_.output[i] / w[i],
                              window_.kernel[i], window_.strides[i], window_.dilations[i],
                              window_.pads_begin[i], pitches[i + 1]);
    };
    const LocalParams<Index> params(axis(0), axis(1), pitches[0], pitches[3],
                                    problem_.output().shape[0], w[2], w[5], w[6], items,
                                    epilogue_.scale, Bounds{epilogue_.low, epilogue_.high});
    TIERCEL_ASSIGN(const Function* function, builder_.Compile(device_, file, kernel));
    const InputBindings bindings = {{0}, {1}, {epilogue_.bias}, {epilogue_.residual}};
    return problem_.NewKernel<BoundKernel<LocalParams<Index>>>(function, config, bindings, params);
  }

 private:
  Problem& problem_;
  CudaDevice& device_;
  WindowGeometry window_;
  StandardEpilogue epilogue_;
  KernelBuilder builder_;
};

// How many of kKeptOutOf GEMMs' weights the second-level cache can hold between runs. An
// H100 may keep a line in both halves of it, and measured slower with more than half.
int64_t KeptShare(const TensorDesc& weights, const DeviceLimits& limits) {
  const int64_t capacity = limits.cache_bytes / 2;
  return std::min<int64_t>(kKeptOutOf, kKeptOutOf * capacity / weights.dense_bytes());
}

}  // namespace

// Neither algorithm's shared memory depends on the image's size.
Prepared PrepareLocalRegisters(Problem& problem) {
  LocalLaunch launch(problem);
  const Dims w = problem.input(1).shape;
  const std::optional<PlaneWindow> plane = AsPlane(launch.window());
  if (!plane || problem.input(0).elements() == 0)
    return Decline("an empty input, or a window too large to index");
  const int64_t gemms = w[0] * w[1] * w[2];
  const int64_t rows = problem.output().elements() / gemms / w[6];
  // A single row reads so little input that gathering its channels beats a launch to copy them.
  const bool gathers = rows == 1 && !problem.input(0).IsDense();
  if (const char* reason = launch.RequireOperands(!gathers)) return Decline(reason);

  const int64_t step = std::gcd(w[5], 4);
  const int64_t width = std::gcd(w[6], 4);
  const int64_t steps = w[3] * w[4] * w[5] / step;
  const int64_t busy = kBusyThreads * launch.limits().multiprocessors;
  const auto items = [&](int64_t strip) { return gemms * CeilDiv(rows, strip) * (w[6] / width); };
  // Tall strips load least, and splitting K makes up for the threads that they cost.
  const auto most_slices =
      static_cast<int64_t>(std::bit_floor<uint64_t>(std::clamp<int64_t>(steps / 2, 1, 8)));
  auto strip = static_cast<int64_t>(std::bit_ceil<uint64_t>(std::min<int64_t>(rows, 8)));
  while (strip > 1 && 2 * items(strip) * most_slices < busy) strip /= 2;
  int64_t slices = 1;
  const int64_t resident = strip > 2 ? 1 : 2;
  // Single rows all stream their weights at once, in one wave of blocks.
  const int64_t enough =
      strip == 1 ? resident * kThreads * launch.limits().multiprocessors / 2 : 4 * busy / strip;
  while (slices < most_slices && items(strip) * slices < enough) slices *= 2;

  const int64_t block_items = kThreads / slices;
  // A window's corner may lie in the padding, before or past the input.
  const auto padded = [](const PlaneAxis& e) { return 1.0 * e.input + e.pad_begin + e.pad_end; };
  const TensorDesc& x = problem.input(0);
  const double extents[] = {1.0 * x.shape[0], padded(plane->y), padded(plane->x), 1.0 * x.shape[3]};
  double input_span = 0;
  for (int axis = 0; axis < 4; ++axis) input_span += extents[axis] * std::abs(x.strides[axis]);
  const LaunchConfig config = {
      .grid = {CeilDiv(items(strip), block_items)},
      .block = {block_items, slices},
      .dynamic_shared_bytes = slices > 1 ? kThreads * strip * width * 4 : 0,
      .max_index = std::max({static_cast<int64_t>(std::min(input_span, 0x1p62)),
                             problem.output().elements() + kThreads, ElementCount(w) / gemms})};
  KernelBuilder& builder = launch.builder();
  builder.Constant("kRows", strip);
  builder.Constant("kWidth", width);
  builder.Constant("kStep", step);
  builder.Constant("kSlices", slices);
  builder.Constant("kItems", block_items);
  builder.Constant("kAhead", strip > 2 ? 1 : 4 - strip);
  builder.Constant("kResident", resident);
  builder.Constant("kConstantWeights", problem.IsConstant(1));
  builder.Constant("kDenseChannels", !gathers);
  builder.Constant("kKept",
                   rows > strip ? kKeptOutOf : KeptShare(problem.input(1), launch.limits()));
  builder.Constant("kGroupChannels", w[5]);
  builder.Constant("kColumns", w[6]);
  builder.Constant("kTapsY", plane->taps_y);
  builder.Constant("kTapsX", plane->taps_x);
  return launch.Finish<int>("conv/local_registers.cuh", "local_conv_registers", config,
                            items(strip));
}

Prepared PrepareLocalPlain(Problem& problem) {
  LocalLaunch launch(problem);
  if (const char* reason = launch.RequireOperands(true)) return Decline(reason);
  const int64_t items = problem.output().elements();
  const LaunchConfig config = {
      .grid = {std::min(CeilDiv<int64_t>(items, kThreads), launch.limits().max_grid.x)},
      .block = {kThreads},
      .max_index = kMaxElements,
      .index_bits = 64};
  return launch.Finish<long long>("conv/local_plain.cuh", "local_conv_plain", config, items);
}

}  // namespace tiercel::cuda::conv
