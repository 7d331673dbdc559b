// Convolution as a GEMM whose rows are found through pointers, one for each output pixel
// and tap. Taps in the padding point at zeros.

#include <algorithm>

#include "dnn/cpu/conv/algorithms.h"
#include "dnn/cpu/conv/conv_weights.h"
#include "dnn/cpu/gemm/blocked_gemm.h"
#include "dnn/cpu/runtime/operands.h"

namespace tiercel::cpu {
namespace {

// Below this, finding a tap's pixels costs a good part of multiplying them.
constexpr int64_t kFewChannels = 16;

class DirectConv : public CpuKernel {
 public:
  // Input pixels are `pixel_stride` apart, and each tap reads `shape.channels` floats from there.
  DirectConv(const CpuDevice& device, const WindowShape& shape, int64_t pixel_stride,
             const PackedMatrices& weights, const FusedEpilogue& epilogue)
      : shape_(shape),
        pixel_stride_(pixel_stride),
        weights_(weights),
        blocks_(device, weights.float_gemm(), GemmShapeOf(shape), epilogue),
        packed_(Reserve<float>(weights.scratch_floats())),
        copies_(Reserve<float>(blocks_.copy_floats(), blocks_.threads())) {
    if (shape.IsPointwise()) return;
    zeros_ = Reserve<float>(shape.channels);
    table_ = Reserve<const float*>(blocks_.max_rows() * shape.taps(), blocks_.threads());
  }

  Status Run(const RunArgs& args) override {
    Convolve(args, FloatInput(args, 0));
    return {};
  }

 protected:
  void Convolve(const RunArgs& args, const float* image) const {
    const float* panels = weights_.Get(args, packed_.In(args));
    const bool pointwise = shape_.IsPointwise();
    if (!pointwise) std::fill_n(zeros_.In(args), shape_.channels, 0.0f);
    ScratchContents tables(blocks_.threads());
    blocks_.Run(
        args, copies_,
        [&](int64_t group) -> GemmPlace {
          return {panels + group * weights_.floats_per_matrix(), 0,
                  group * (shape_.filters / shape_.groups)};
        },
        [&](int64_t group, Part pixels, int slot, GemmArgs& gemm) {
          gemm.a_offset = group * gemm.k_size;
          if (pointwise) {
            gemm.a = image + pixels.begin * pixel_stride_;
            gemm.a_stride = pixel_stride_;
            return;
          }
          if (tables.Replace(slot, pixels.begin) != pixels.begin) {
            FillPixelTable(shape_, image, pixel_stride_, zeros_.In(args), pixels,
                           table_.In(args, slot));
          }
          gemm.a_table = table_.In(args, slot);
          gemm.a_stride = gemm.taps;
        });
  }

 private:
  WindowShape shape_;
  int64_t pixel_stride_;
  PackedMatrices weights_;
  BlockedGemm blocks_;
  Scratch<float> packed_;
  Scratch<float> copies_;
  Scratch<float> zeros_;
  Scratch<const float*> table_;
};

// For images of a few channels, in any layout. Once they are interleaved and padded at the sides,
// a whole row of the kernel reads consecutive floats and counts as one tap.
class StemConv final : public DirectConv {
 public:
  StemConv(const CpuDevice& device, const WindowShape& shape, const TensorDesc& input,
           const PackedMatrices& weights, const FusedEpilogue& epilogue)
      : DirectConv(device, WithRowsAsTaps(shape), shape.channels, weights, epilogue),
        input_(input),
        x_(shape.x),
        lines_(CountOf(input.shape, 0, input.rank() - 2)),
        line_floats_(PaddedWidth(shape.x) * shape.channels),
        threads_(device.ThreadsFor(static_cast<double>(lines_ * line_floats_))),
        padded_(Reserve<float>(lines_ * line_floats_)) {}

  Status Run(const RunArgs& args) override {
    const int outer = input_.rank() - 2;
    const int64_t channels = input_.shape.back();
    const Source image = {args.inputs[0], input_.type, input_.strides[outer],
                          input_.strides.back()};
    ParallelRanges(threads_, lines_, [&](int64_t begin, int64_t end, int /*slot*/) {
      for (int64_t line = begin; line < end; ++line) {
        float* padded = padded_.In(args) + line * line_floats_;
        float* pixels = std::fill_n(padded, x_.pad * channels, 0.0f);
        CopyBlock(image.Moved(OffsetOf(input_, outer, line)), {pixels, DType::kFloat32, channels},
                  x_.input, channels);
        std::fill(pixels + x_.input * channels, padded + line_floats_, 0.0f);
      }
    });
    Convolve(args, padded_.In(args));
    return {};
  }

 private:
  static int64_t PaddedWidth(const WindowAxis& x) { return x.pad + x.input + x.pad_end; }

  static WindowShape WithRowsAsTaps(WindowShape shape) {
    shape.channels *= shape.x.kernel;
    shape.x = {.input = PaddedWidth(shape.x), .output = shape.x.output, .stride = shape.x.stride};
    return shape;
  }

  TensorDesc input_;
  WindowAxis x_;
  int64_t lines_;
  int64_t line_floats_;
  Parallelism threads_;
  Scratch<float> padded_;
};

}  // namespace

Prepared PrepareStemConv(Problem& problem) {
  if (const char* reason = WindowShape::WhyNot(problem)) return Decline(reason);
  const WindowShape shape = WindowShape::Of(problem);
  if (shape.channels >= kFewChannels) return Decline("16 or more input channels");
  if (shape.groups != 1) return Decline("more than one group");
  if (shape.x.kernel == 1 || shape.x.dilation != 1)
    return Decline("a kernel of width 1, or horizontal dilation");
  if (shape.x.pad + shape.x.pad_end > 2 * shape.x.kernel)
    return Decline("horizontal padding of more than twice the kernel's width");
  const std::optional<FusedEpilogue> epilogue = FusedEpilogue::Match(problem);
  if (!epilogue) return Decline(kUnusualEpilogue);
  TIERCEL_ASSIGN(const PackedMatrices weights,
                 PackFilters(problem, shape, FloatGemm::InPrecisionOf(problem)));
  return NewKernel<StemConv>(problem, CpuDevice::Of(problem), shape, problem.input(0), weights,
                             *epilogue);
}

Prepared PrepareDirectConv(Problem& problem) {
  if (const char* reason = WindowShape::WhyNot(problem)) return Decline(reason);
  const GemmShape gemm = GemmShapeOf(WindowShape::Of(problem));
  return PrepareDirectConvWith(problem,
                               FloatGemm::Fastest(problem, gemm.taps * gemm.k_size, gemm.columns));
}

Prepared PrepareDirectConvWith(Problem& problem, const FloatGemm& float_gemm) {
  const std::optional<FusedEpilogue> epilogue = FusedEpilogue::Match(problem);
  if (!epilogue) return Decline(kUnusualEpilogue);
  const WindowShape shape = WindowShape::Of(problem);
  const int64_t pixel_stride = RequireMatrix(problem, 0);
  TIERCEL_ASSIGN(const PackedMatrices weights, PackFilters(problem, shape, float_gemm));
  return NewKernel<DirectConv>(problem, CpuDevice::Of(problem), shape, pixel_stride, weights,
                               *epilogue);
}

}  // namespace tiercel::cpu
