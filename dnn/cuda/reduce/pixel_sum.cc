
#include "dnn/cuda/reduce/pixel_sum.cuh"

#include <algorithm>

#include "dnn/cuda/jit/launch.h"

namespace tiercel::cuda::reduce {
namespace {

constexpr int kMaxLanes = 16;
// Below this a cluster's barriers cost more than its blocks save.
constexpr int64_t kLeastBlockBytes = 32 << 10;

}  // namespace

// A sum or mean over neighbouring axes that are not the last, such as global average pooling. What
// follows them must be a multiple of 16 bytes.
Prepared PreparePixelSum(Problem& problem) {
  const ReduceKind kind = problem.op<ReduceOp>().kind;
  if (kind != ReduceKind::kSum && kind != ReduceKind::kMean) return Decline("not a sum or a mean");
  auto& device = problem.device<CudaDevice>();
  const TensorDesc& x = problem.input(0);
  const DType output = problem.output().type;
  if (!IsServed(x.type, device) || !IsServed(output, device)) return Decline("an unsupported type");
  if (!x.IsDense() || problem.inputs()[0].alignment < 16) return Decline("a strided input");
  if (x.elements() == 0) return Decline("an empty input");
  int last_axis = -1;
  int first_axis = x.rank();
  const std::span<const int64_t> axes = problem.inputs()[1].host_values;
  for (const int64_t axis : axes) {
    const auto counted = static_cast<int>(axis < 0 ? axis + x.rank() : axis);
    first_axis = std::min(first_axis, counted);
    last_axis = std::max(last_axis, counted);
  }
  const int64_t channels = ElementCount(std::span(x.shape).subspan(last_axis + 1));
  const int64_t images = ElementCount(std::span(x.shape).first(first_axis));
  if (axes.empty() || images * channels != problem.output().elements()) {
    return Decline("axes that are not adjacent");
  }
  const int64_t pixels = x.elements() / images / channels;
  const auto pack_size = static_cast<int64_t>(16 / SizeOf(x.type));
  if (channels % pack_size != 0) return Decline("rows that are not a multiple of 16 bytes");
  if (std::max(pixels, channels) > kMaxSize) return Decline("an image size above 2^28");

  const int64_t tiles = CeilDiv(channels / pack_size, kMaxLanes);
  const int64_t lanes = CeilDiv(channels / pack_size, tiles);
  const int64_t tile_bytes = pixels * lanes * 16;
  const DeviceLimits& limits = device.limits();
  const int64_t useful = std::min(tile_bytes / kLeastBlockBytes,
                                  CeilDiv<int64_t>(4 * limits.multiprocessors, tiles * images));
  const int largest = device.capability() >= 90 ? limits.max_cluster_blocks : 1;
  const int64_t cluster = std::clamp<int64_t>(useful, 1, std::min(largest, kPixelSumMaxCluster));
  // The general reduction divides these better.
  if (useful > 4 * cluster) return Decline("too few images of this size to fill the GPU");
  if (pixels < kMaxLanes) return Decline("fewer than 16 pixels");
  const LaunchConfig config = {.grid = {cluster, tiles, images},
                               .block = {kPixelSumThreads},
                               .cluster = {cluster},
                               .dynamic_shared_bytes = kPixelSumThreads * pack_size * 4};
  if (const char* reason = WhyLaunchUnsupported(config, limits)) return Decline(reason);
  const PixelSumParams params = {Divisor(static_cast<int>(lanes)), static_cast<int>(pixels),
                                 static_cast<int>(channels),
                                 kind == ReduceKind::kMean ? 1 / static_cast<float>(pixels) : 1};
  KernelBuilder builder;
  builder.Type("Input", x.type);
  builder.Type("Output", problem.RequireOutput(0, output).type);
  TIERCEL_ASSIGN(const Function* function,
                 builder.Compile(device, "reduce/pixel_sum.cuh", "pixel_sum"));
  return problem.NewKernel<BoundKernel<PixelSumParams>>(function, config, FirstInputs(1), params);
}

}  // namespace tiercel::cuda::reduce
