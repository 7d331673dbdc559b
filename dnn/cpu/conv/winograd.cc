// 3x3 convolution by Winograd's F(4x4, 3x3), with a quarter of the multiplications. The taps of a
// third dimension count as more channels.
//
// Transformed weights would be four times as large, and a layer with few tiles would wait on
// memory for them. So they are made in the cache as they are needed, from the direct algorithm's
// packing, or once for each run if many blocks share them. The direct algorithm takes over when a
// sum is not finite, because the transforms would spread a NaN over its tile and turn infinities
// into NaN.

#include <algorithm>
#include <atomic>

#include "dnn/cpu/conv/algorithms.h"
#include "dnn/cpu/conv/conv_weights.h"
#include "dnn/cpu/conv/winograd_tiling.h"
#include "dnn/cpu/epilogue/fused_epilogue.h"
#include "dnn/cpu/runtime/operands.h"

namespace tiercel::cpu {
namespace {

constexpr int kTaps = 9;
// A point's weights take this share of the second-level cache, and all 36 about a quarter.
constexpr int64_t kCacheShare = 128;
// Keeps the 36 points of one element out of the same cache set.
constexpr int64_t kSkew = 16;

// Weights are transformed once if each thread has this many blocks, and they then take at most this
// many second-level caches.
constexpr int64_t kBlocksToShareWeights = 3;
constexpr int64_t kMaxSharedCaches = 4;
constexpr int64_t kMaxSharedK = 128;

// The floats need not exist.
void Prefetch(const float* base, int64_t first, int64_t count) {
  const uintptr_t begin = reinterpret_cast<uintptr_t>(base) + first * sizeof(float);
  for (uintptr_t at = begin; at < begin + count * sizeof(float); at += kAlignment) {
    __builtin_prefetch(reinterpret_cast<const void*>(at), 0, 2);
  }
}

// Compares cycles for one input channel and one vector of filters. The transforms are too inexact
// for 16 bits, so there it is float32 that competes with the direct algorithm's pairs.
bool SavesTime(const WindowShape& shape, const FloatGemm& float_gemm) {
  constexpr double kWeightTransform = 70;
  constexpr double kTileTransform = 150;
  const int64_t count = WinogradTiling(shape).count;
  const auto tiles = static_cast<double>(count);
  const double transforms =
      kWeightTransform * static_cast<double>(CeilDiv(count, WinogradTiling::kMaxTiles)) +
      tiles * kTileTransform / static_cast<double>(shape.filters) +
      tiles * kTileTransform / static_cast<double>(shape.z.kernel * shape.channels);
  const double direct = 9.0 / 2 / float_gemm.speedup() * static_cast<double>(shape.output_pixels());
  return tiles * kWinogradPoints / 2 + transforms < 0.8 * direct;
}

class WinogradConv final : public CpuKernel {
 public:
  WinogradConv(const CpuDevice& device, const WindowShape& shape, int64_t pixel_stride,
               const PackedMatrices& weights, const FusedEpilogue& epilogue, Kernel& direct)
      : simd_(device.simd()),
        shape_(shape),
        tiling_(shape),
        pixel_stride_(pixel_stride),
        weights_(weights),
        epilogue_(epilogue),
        direct_(direct),
        threads_(
            device.ThreadsFor(device.GemmCycles(static_cast<double>(tiling_.count) * 4 *
                                                static_cast<double>(weights.floats_per_matrix())))),
        blocks_(tiling_.Blocks(threads_)),
        shares_weights_(blocks_ >= kBlocksToShareWeights * threads_ &&
                        kWinogradPoints / kTaps * weights.floats_per_matrix() <=
                            kMaxSharedCaches * device.cache_floats()),
        width_(std::min<int64_t>(simd_.panel_width, RoundUp<int64_t>(shape.filters, simd_.lanes))),
        panels_(CeilDiv(shape.filters, width_)),
        k_size_(
            shares_weights_
                ? Part::MaxSize(shape.channels, CeilDiv(shape.channels, kMaxSharedK), simd_.lanes)
                : std::min(shape.channels, device.cache_floats() / kCacheShare / width_)),
        parts_(CeilDiv(shape.channels, k_size_)) {
    const int64_t tiles = Part::MaxSize(tiling_.count, blocks_);
    input_stride_ = tiles * k_size_ + kSkew;
    weight_stride_ = k_size_ * width_ + kSkew;
    product_stride_ = tiles * width_ + kSkew;
    packed_ = Reserve<float>(weights.scratch_floats());
    zeros_ = Reserve<float>(shape.channels);
    inputs_ = Reserve<float>(steps() * kWinogradPoints * input_stride_, threads_);
    point_weights_ =
        Reserve<float>(kWinogradPoints * weight_stride_,
                       shares_weights_ ? static_cast<int>(panels_ * steps()) : threads_);
    products_ = Reserve<float>(kWinogradPoints * product_stride_, threads_);
  }

  Status Run(const RunArgs& args) override {
    const float* weights = weights_.Get(args, packed_.In(args));
    std::fill_n(zeros_.In(args), shape_.channels, 0.0f);
    if (shares_weights_) {
      ParallelFor(threads_, panels_ * steps(), [&](int64_t task, int /*slot*/) {
        TransformWeights(StepOf(weights, task / steps(), task % steps()),
                         point_weights_.In(args, static_cast<int>(task)));
      });
    }
    ScratchContents transformed(threads_);
    std::atomic<bool> finite = true;
    ParallelFor(threads_, blocks_ * panels_, [&](int64_t task, int slot) {
      const int64_t block = task / panels_;
      const Part tiles = Part::Of(tiling_.count, blocks_, block);
      if (transformed.Replace(slot, block) != block) TransformInputs(args, slot, tiles);
      Multiply(args, slot, tiles.size, weights, task % panels_);
      if (!TransformOutputs(args, slot, tiles, FiltersOf(task % panels_))) finite = false;
    });
    return finite ? Status() : direct_.Run(args);
  }

 private:
  // Some channels of one plane of a panel's filters.
  struct Step {
    const float* taps;
    int64_t tap_stride;
    int64_t width;
    int64_t k_size;
    bool ends_plane;
  };

  int64_t steps() const { return shape_.z.kernel * parts_; }
  Part FiltersOf(int64_t panel) const { return Part::Of(shape_.filters, panels_, panel, width_); }

  Step StepOf(const float* weights, int64_t panel, int64_t index) const {
    const Part filters = FiltersOf(panel);
    const int64_t width = RoundUp<int64_t>(filters.size, simd_.lanes);
    const int64_t channels = shape_.channels;
    const int64_t channel = index % parts_ * k_size_;
    const int64_t row = index / parts_ * kTaps * channels + channel;
    return {weights + filters.begin * shape_.taps() * channels + row * width, channels * width,
            width, std::min(k_size_, channels - channel), channel + k_size_ >= channels};
  }

  void TransformWeights(const Step& step, float* points) const {
    simd_.winograd_weights(step.taps, step.tap_stride, step.k_size * step.width, points,
                           weight_stride_);
  }

  // Gives [steps, points, tiles, k_size_], the order in which Multiply reads.
  void TransformInputs(const RunArgs& args, int slot, Part tiles) const {
    for (int64_t tile = 0; tile < tiles.size; ++tile) {
      float* points = inputs_.In(args, slot) + tile * k_size_;
      for (int64_t z_tap = 0; z_tap < shape_.z.kernel; ++z_tap) {
        const float* pixels[kWinogradPoints];
        tiling_.FindPixels<float>(shape_, tiles.begin + tile, z_tap, args.inputs[0], pixel_stride_,
                                  zeros_.In(args), pixels);
        for (int64_t channel = 0; channel < shape_.channels; channel += k_size_) {
          simd_.winograd_input(pixels, channel, std::min(k_size_, shape_.channels - channel),
                               points, input_stride_);
          points += kWinogradPoints * input_stride_;
        }
      }
    }
  }

  void Multiply(const RunArgs& args, int slot, int64_t tiles, const float* weights,
                int64_t panel) const {
    GemmArgs gemm = {.rows = tiles,
                     .taps = 1,
                     .a = inputs_.In(args, slot),
                     .a_stride = k_size_,
                     .c_stride = width_,
                     .epilogue = kNoEpilogue};
    for (int64_t index = 0; index < steps(); ++index, gemm.accumulate = true) {
      const Step step = StepOf(weights, panel, index);
      float* points = point_weights_.In(
          args, shares_weights_ ? static_cast<int>(panel * steps() + index) : slot);
      if (!shares_weights_) TransformWeights(step, points);
      gemm.columns = step.width;
      gemm.k_size = gemm.packed_k = step.k_size;
      // The weights that follow, of these filters or the next, arrive from memory meanwhile.
      const int64_t next =
          step.k_size * step.width + (step.ends_plane ? (kTaps - 1) * step.tap_stride : 0);
      const int64_t share = k_size_ * step.width / (kWinogradPoints / kTaps);
      for (int point = 0; point < kWinogradPoints; ++point, gemm.a += input_stride_) {
        gemm.b = points + point * weight_stride_;
        gemm.c = products_.In(args, slot) + point * product_stride_;
        if (shares_weights_) {
          gemm.prefetch = gemm.b + weight_stride_;
        } else {
          Prefetch(step.taps, next + point % kTaps * step.tap_stride + point / kTaps * share,
                   share);
        }
        simd_.gemm(gemm);
      }
    }
  }

  bool TransformOutputs(const RunArgs& args, int slot, Part tiles, Part filters) const {
    bool finite = true;
    const int64_t stride = epilogue_.output_stride();
    const int64_t image_width = shape_.x.output;
    for (int64_t tile = 0; tile < tiles.size; ++tile) {
      const WinogradTiling::Corner corner = tiling_.CornerOf(shape_, tiles.begin + tile);
      const int64_t pixel = (corner.plane * shape_.y.output + corner.y) * image_width + corner.x;
      const WinogradOutputArgs output = {
          .products = products_.In(args, slot) + tile * width_,
          .point_stride = product_stride_,
          .channels = filters.size,
          .output = FloatOutput(args) + pixel * stride + filters.begin,
          .pixel_stride = stride,
          .row_step = shape_.y.dilation * image_width,
          .column_step = shape_.x.dilation,
          .height = WinogradTiling::Extent(shape_.y, corner.y),
          .width = WinogradTiling::Extent(shape_.x, corner.x),
          .epilogue = epilogue_.InRegisters(args, pixel, filters.begin)};
      finite &= simd_.winograd_output(output);
      const int64_t run = output.column_step == 1 ? output.width : 1;
      for (int64_t y = 0; y < output.height; ++y) {
        for (int64_t x = 0; x < output.width; x += run) {
          const int64_t offset = y * output.row_step + x * output.column_step;
          epilogue_.Complete(args, {pixel + offset, run}, filters, output.output + offset * stride,
                             stride);
        }
      }
    }
    return finite;
  }

  const Microkernels& simd_;
  WindowShape shape_;
  WinogradTiling tiling_;
  int64_t pixel_stride_;
  PackedMatrices weights_;
  FusedEpilogue epilogue_;
  Kernel& direct_;
  int threads_;
  int64_t blocks_;  // Of tiles.
  bool shares_weights_;
  int64_t width_;  // Of a panel.
  int64_t panels_;
  int64_t k_size_;  // The channels that are multiplied at once.
  int64_t parts_;   // Of the channels.
  // From one point to the next.
  int64_t input_stride_;
  int64_t weight_stride_;
  int64_t product_stride_;
  Scratch<float> packed_;
  Scratch<float> zeros_;
  Scratch<float> inputs_;
  Scratch<float> point_weights_;
  Scratch<float> products_;
};

}  // namespace

Prepared PrepareWinogradConv(Problem& problem) {
  if (const char* reason = WindowShape::WhyNot(problem)) return Decline(reason);
  const WindowShape shape = WindowShape::Of(problem);
  if (const char* reason = WinogradTiling::WhyNot(shape)) return Decline(reason);
  if (!SavesTime(shape, FloatGemm::InPrecisionOf(problem)))
    return Decline("too few pixels or channels to repay its transforms");
  const std::optional<FusedEpilogue> epilogue = FusedEpilogue::Match(problem);
  if (!epilogue) return Decline(kUnusualEpilogue);

  Prepared direct = PrepareDirectConvWith(problem, FloatGemm::InFloat32(problem));
  if (direct.kernel == nullptr) return direct;
  TIERCEL_ASSIGN(const PackedMatrices weights, PackFilters(problem, shape));
  Prepared prepared =
      NewKernel<WinogradConv>(problem, CpuDevice::Of(problem), shape, RequireMatrix(problem, 0),
                              weights, *epilogue, *direct.kernel);
  prepared.workspace_bytes = std::max(prepared.workspace_bytes, direct.workspace_bytes);
  return prepared;
}

}  // namespace tiercel::cpu
