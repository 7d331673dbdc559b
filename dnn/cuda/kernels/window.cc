#include "dnn/cuda/kernels/window.h"

#include <numeric>

#include "dnn/cuda/kernels/program.h"

namespace tiercel::cuda::kernels {
namespace {

constexpr int kThreads = 128;
// A row of the window is unrolled.
constexpr int kMaxRowTaps = 16;
constexpr int kMaxReach = 128;

// The launch of device/window.cuh, but for its operation.
struct Sliding {
  // Gives the reason to decline, or null.
  const char* Plan(Problem& problem, const WindowGeometry& geometry, DType input_type) {
    const std::optional<PlaneWindow> window = AsPlane(geometry);
    if (!window) return "more than two dimensions, or an enormous window";
    if (window->taps_x.count > kMaxRowTaps || window->taps_x.Reach(1) > kMaxReach) {
      return "a very wide window";
    }
    const TensorDesc& x = problem.RequireInput(0, input_type);
    const TensorDesc& y = problem.RequireOutput(0, problem.output().type);
    const int64_t channels = x.shape.back();
    const int64_t pack_size = std::gcd(channels, static_cast<int64_t>(16 / SizeOf(x.type)));
    const DeviceLimits& limits = problem.device<CudaDevice>().limits();
    const auto threads = [&](int span) {
      return y.elements() / pack_size / window->x.output * CeilDiv(window->x.output, span);
    };
    // Sharing loads pays only where windows overlap, and once the GPU is full.
    int span = window->taps_x.stride == 1 ? 4 : 2;
    if (window->taps_x.stride >= window->taps_x.count || window->taps_x.dilation > 1) span = 1;
    if (threads(span) < 512 * limits.multiprocessors) span = 1;
    config = {.grid = {CeilDiv(threads(span), kThreads)},
              .block = {kThreads},
              .max_index = std::max(threads(span) + kThreads, channels)};
    if (const char* obstacle = LaunchObstacle(config, limits)) return obstacle;
    params.y = window->y;
    params.x = window->x;
    params.channels = static_cast<int>(channels);
    params.threads = static_cast<int>(threads(span));
    program.Type("Input", x.type);
    program.Type("Output", y.type);
    program.Constant("kThreads", kThreads);
    program.Constant("kPackSize", pack_size);
    program.Constant("kSpan", span);
    program.Constant("kTapsY", window->taps_y);
    program.Constant("kTapsX", window->taps_x);
    return nullptr;
  }

  Prepared Finish(Problem& problem, const Bindings& bindings) {
    TIERCEL_ASSIGN(const Function* function,
                   program.Compile(problem.device<CudaDevice>(), "window.cuh", "slide_window"));
    return problem.NewKernel<BoundKernel<WindowParams>>(function, config, bindings, params);
  }

  Program program;
  LaunchConfig config;
  WindowParams params = {};
};

}  // namespace

Prepared PreparePool(Problem& problem) {
  if (!AreServed(problem)) return Decline("this type");
  const auto& op = problem.op<PoolOp>();
  const TensorDesc& x = problem.input(0);
  Sliding sliding;
  if (const char* reason =
          sliding.Plan(problem, ResolveWindow(op, x.shape, problem.output().shape), x.type)) {
    return Decline(reason);
  }
  const char* average = op.count_padding ? "AveragePool<true>" : "AveragePool<false>";
  sliding.program.source().Add("#define TIERCEL_OPERATION %s\n",
                               op.kind == PoolKind::kMax ? "MaxPool" : average);
  return sliding.Finish(problem, FirstInputs(1));
}

Prepared PrepareDepthwise(Problem& problem) {
  const auto& op = problem.op<ConvOp>();
  const Dims w = problem.input(1).shape;
  const int64_t channels = w[0];
  if (op.groups != channels || w.back() != 1) return Decline("filters that mix channels");
  if (!AreServed(problem)) return Decline("this type");
  if (!problem.IsConstant(1)) return Decline("weights that are not constant");
  const std::optional<StandardEpilogue> epilogue = MatchStandardEpilogue(problem);
  if (!epilogue) return Decline("an epilogue of another form");
  DType residual_type = DType::kFloat32;
  if (epilogue->residual >= 0) {
    if (problem.input(epilogue->residual).elements() != problem.output().elements() ||
        epilogue->residual == epilogue->bias) {
      return Decline("a broadcast residual");
    }
    residual_type = problem.RequireInput(epilogue->residual).type;
  }
  if (epilogue->bias >= 0) problem.RequireInput(epilogue->bias, DType::kFloat32);

  const DType type = problem.input(0).type;
  Sliding sliding;
  if (const char* reason = sliding.Plan(
          problem, ResolveWindow(op, problem.input(0).shape, w, problem.output().shape), type)) {
    return Decline(reason);
  }
  sliding.params.scale = epilogue->scale;
  sliding.params.bounds = {epilogue->low, epilogue->high};
  sliding.program.source().Add("#define TIERCEL_OPERATION Depthwise<%s, %d, %s>\n",
                               ActivationName(*epilogue), ResidualPlace(*epilogue),
                               DeviceName(residual_type));
  const int64_t taps = ElementCount(w) / channels;
  TIERCEL_ASSIGN(
      const void* weights,
      PackElements(problem, 1, {"taps first", {static_cast<int64_t>(type), channels}}, type,
                   taps * channels, [&](int64_t i) { return i % channels * taps + i / channels; }));
  return sliding.Finish(problem,
                        {{0}, {.address = weights}, {epilogue->bias}, {epilogue->residual}});
}

}  // namespace tiercel::cuda::kernels
