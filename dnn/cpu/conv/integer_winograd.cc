// 8-bit 3x3 convolution by Winograd's F(4x4, 3x3), with exact results. As in float32, the weights
// are transformed in the cache, from the direct algorithm's packing.

#include <algorithm>
#include <cstdlib>

#include "dnn/cpu/conv/algorithms.h"
#include "dnn/cpu/conv/conv_weights.h"
#include "dnn/cpu/conv/winograd_tiling.h"
#include "dnn/cpu/epilogue/integer_epilogue.h"
#include "dnn/cpu/gemm/integer_panels.h"
#include "dnn/cpu/runtime/operands.h"

namespace tiercel::cpu {
namespace {

// A transformed weight then meets enough tiles, and a tile enough filters.
constexpr int64_t kMinPixelsInTile = 10;
constexpr int64_t kMinFilters = 32;

class IntegerWinogradConv final : public CpuKernel {
 public:
  IntegerWinogradConv(const Problem& problem, const WindowShape& shape, int64_t pixel_stride,
                      const PackedMatrices& weights, const IntegerEpilogue& epilogue)
      : gemm_(CpuDevice::Of(problem).integer_gemm()),
        shape_(shape),
        tiling_(shape),
        pixel_stride_(pixel_stride),
        panels_(reinterpret_cast<const int8_t*>(weights.Get({}, nullptr))),
        epilogue_(epilogue),
        is_signed_(problem.input(0).type == DType::kInt8),
        pad_value_(static_cast<uint8_t>(problem.op<ConvOp>().pad_value)),
        threads_(CpuDevice::Of(problem).ThreadsFor(CpuDevice::Of(problem).GemmCycles(
            static_cast<double>(tiling_.count) * 24 *
            static_cast<double>(shape.channels * shape.filters)))),
        blocks_(tiling_.Blocks(threads_)) {
    const int64_t tiles = Part::MaxSize(tiling_.count, blocks_);
    const int64_t width = gemm_.panel_width;
    input_stride_ = tiles * kIntegerWinogradBlockK / 2 + kIntegerWinogradSkew;
    product_stride_ = tiles * width + kIntegerWinogradSkew;
    capacity_ = std::min(tiles, tiling_.across) * kWinogradTile * width;
    padding_ = Reserve<uint8_t>(shape.channels);
    inputs_ = Reserve<int32_t>(
        CeilDiv<int64_t>(shape.channels, kIntegerWinogradBlockK) * kWinogradPoints * input_stride_,
        threads_);
    weights_ = Reserve<int32_t>(
        kWinogradPoints * (kIntegerWinogradBlockK / 2 * width + kIntegerWinogradSkew), threads_);
    products_ = Reserve<int32_t>(kWinogradPoints * product_stride_, threads_);
    accumulators_ = Reserve<int32_t>(kWinogradTile * capacity_, threads_);
    registers_ = Reserve<std::byte>(capacity_ * epilogue.rest().bytes_per_element(), threads_);
  }

  Status Run(const RunArgs& args) override {
    std::fill_n(padding_.In(args), shape_.channels, pad_value_);
    const int64_t panels = shape_.filters / gemm_.panel_width;
    ScratchContents transformed(threads_);
    ParallelFor(threads_, blocks_ * panels, [&](int64_t task, int slot) {
      const Part tiles = Part::Of(tiling_.count, blocks_, task / panels);
      const int64_t held = transformed.Replace(slot, tiles.begin);
      if (held == ScratchContents::kNothing) {
        epilogue_.rest().FillConstants({registers_.In(args, slot), capacity_});
      }
      if (held != tiles.begin) TransformInputs(args, slot, tiles);
      const int64_t filter = task % panels * gemm_.panel_width;
      const IntegerWinogradArgs gemm = {
          .tiles = tiles.size,
          .channels = shape_.channels,
          .inputs = inputs_.In(args, slot),
          .input_stride = input_stride_,
          .panel = panels_ + filter * IntegerColumnBytes(gemm_, 9 * shape_.channels),
          .weights = weights_.In(args, slot),
          .products = products_.In(args, slot),
          .product_stride = product_stride_};
      gemm_.winograd->multiply(gemm);
      TransformOutputs(args, slot, gemm, tiles, filter);
    });
    return {};
  }

 private:
  void TransformInputs(const RunArgs& args, int slot, Part tiles) const {
    for (int64_t tile = 0; tile < tiles.size; ++tile) {
      const uint8_t* pixels[kWinogradPoints];
      tiling_.FindPixels<uint8_t>(shape_, tiles.begin + tile, 0, args.inputs[0], pixel_stride_,
                                  padding_.In(args), pixels);
      gemm_.winograd->transform_input(pixels, shape_.channels, is_signed_,
                                      inputs_.In(args, slot) + tile * kIntegerWinogradBlockK / 2,
                                      input_stride_);
    }
  }

  // Tiles that lie side by side go through the epilogue together, a row of pixels at a time.
  void TransformOutputs(const RunArgs& args, int slot, const IntegerWinogradArgs& gemm, Part tiles,
                        int64_t filter) const {
    const int64_t width = gemm_.panel_width;
    int32_t* accumulators = accumulators_.In(args, slot);
    for (int64_t first = 0, count = 0; first < tiles.size; first += count) {
      const WinogradTiling::Corner corner = tiling_.CornerOf(shape_, tiles.begin + first);
      count = std::min(tiles.size - first, tiling_.across - corner.x / kWinogradTile);
      for (int64_t i = 0; i < count; ++i) {
        gemm_.winograd->transform_output(gemm, first + i, is_signed_,
                                         accumulators + i * kWinogradTile * width, capacity_);
      }
      for (int64_t y = 0; y < kWinogradTile && corner.y + y < shape_.y.output; ++y) {
        epilogue_.Run(args, {accumulators + y * capacity_, DType::kInt32, width},
                      (corner.plane * shape_.y.output + corner.y + y) * shape_.x.output + corner.x,
                      std::min(count * kWinogradTile, shape_.x.output - corner.x), filter, width,
                      {registers_.In(args, slot), capacity_});
      }
    }
  }

  const IntegerGemm& gemm_;
  WindowShape shape_;
  WinogradTiling tiling_;
  int64_t pixel_stride_;
  const int8_t* panels_;
  IntegerEpilogue epilogue_;
  bool is_signed_;
  uint8_t pad_value_;
  int threads_;
  int64_t blocks_;  // Of tiles.
  int64_t input_stride_;
  int64_t product_stride_;
  int64_t capacity_;  // Of a row of accumulators, and of the epilogue's registers.
  Scratch<uint8_t> padding_;
  Scratch<int32_t> inputs_;
  Scratch<int32_t> weights_;
  Scratch<int32_t> products_;
  Scratch<int32_t> accumulators_;
  Scratch<std::byte> registers_;
};

// Whether the accumulators fit the bits that the transforms keep, for any input. Found once.
Result<bool> AccumulatorsFit(const Problem& problem, int64_t filters) {
  const auto measure = [&](const Constant& constant, void* fit) {
    const int64_t k_size = constant.elements / filters;
    const auto* weight = static_cast<const int8_t*>(constant.data);
    int64_t most = 0;
    for (int64_t filter = 0; filter < filters; ++filter) {
      int64_t sum = 0;
      for (int64_t k = 0; k < k_size; ++k) sum += std::abs(*weight++);
      most = std::max(most, sum);
    }
    *static_cast<bool*>(fit) = 128 * most < kIntegerWinogradSumLimit;
    return Status();
  };
  TIERCEL_ASSIGN(const void* fit, problem.context().weights->Get(
                                      problem.inputs()[1].constant, {"cpu.sums_fit", {filters}},
                                      sizeof(bool), measure, problem.pool()));
  return *static_cast<const bool*>(fit);
}

}  // namespace

Prepared PrepareIntegerWinogradConv(Problem& problem) {
  const IntegerGemm& gemm = CpuDevice::Of(problem).integer_gemm();
  if (gemm.winograd == nullptr)
    return Decline("an instruction set without fast int16 multiplication");
  if (const char* reason = IntegerEpilogue::WhyNot(problem)) return Decline(reason);
  if (const char* reason = WindowShape::WhyNotRank(problem)) return Decline(reason);
  const WindowShape shape = WindowShape::Of(problem);
  if (const char* reason = WinogradTiling::WhyNot(shape)) return Decline(reason);
  if (!shape.IsPlanar() || shape.y.dilation != 1 || shape.x.dilation != 1) {
    return Decline("a third dimension, or a dilation");
  }
  if (shape.channels % (4 * gemm.lanes) != 0 || shape.filters % gemm.panel_width != 0) {
    return Decline("channels or filters that do not fill whole vectors");
  }
  const int64_t tiles = WinogradTiling(shape).count;
  if (tiles < gemm.winograd->min_tiles || shape.output_pixels() < kMinPixelsInTile * tiles ||
      shape.filters < kMinFilters) {
    return Decline("too few pixels or filters to repay its transforms");
  }
  if (!problem.IsConstant(1)) return Decline("weights that are not constant");
  TIERCEL_ASSIGN(const bool fits, AccumulatorsFit(problem, shape.filters));
  if (!fits) return Decline("weights that could overflow the accumulators");
  const int64_t pixel_stride = RequireMatrix(problem, 0, problem.input(0).type);
  TIERCEL_ASSIGN(const IntegerEpilogue epilogue, IntegerEpilogue::Compile(problem));
  TIERCEL_ASSIGN(const PackedMatrices weights, PackFilters(problem, shape));
  return NewKernel<IntegerWinogradConv>(problem, problem, shape, pixel_stride, weights, epilogue);
}

}  // namespace tiercel::cpu
