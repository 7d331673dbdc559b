#include "dnn/cuda/pool/sliding_window.h"

#include <numeric>

namespace tiercel::cuda::pool {
namespace {

constexpr int kThreads = 128;
// A row of the window is unrolled.
constexpr int kMaxRowTaps = 16;
constexpr int kMaxReach = 128;

}  // namespace

const char* SlidingWindow::Plan(Problem& problem, const WindowGeometry& geometry,
                                DType input_type) {
  const std::optional<PlaneWindow> window = AsPlane(geometry);
  if (!window) return "more than two spatial dimensions, or a window too large to index";
  if (window->taps_x.count > kMaxRowTaps || window->taps_x.Reach(1) > kMaxReach) {
    return "a window of more than 16 taps in a row, or wider than 128";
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
  if (const char* reason = WhyLaunchUnsupported(config, limits)) return reason;
  params.y = window->y;
  params.x = window->x;
  params.channels = static_cast<int>(channels);
  params.threads = static_cast<int>(threads(span));
  builder.Type("Input", x.type);
  builder.Type("Output", y.type);
  builder.Constant("kThreads", kThreads);
  builder.Constant("kPackSize", pack_size);
  builder.Constant("kSpan", span);
  builder.Constant("kTapsY", window->taps_y);
  builder.Constant("kTapsX", window->taps_x);
  return nullptr;
}

Prepared SlidingWindow::Finish(Problem& problem, const char* file, const InputBindings& bindings) {
  TIERCEL_ASSIGN(const Function* function,
                 builder.Compile(problem.device<CudaDevice>(), file, "slide_window"));
  return problem.NewKernel<BoundKernel<WindowParams>>(function, config, bindings, params);
}

}  // namespace tiercel::cuda::pool
