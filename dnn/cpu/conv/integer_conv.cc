// 8-bit convolution as a GEMM. Its rows must be rewritten as words in any case, so each
// pixel's window is gathered on the way.

#include <algorithm>
#include <cstring>

#include "dnn/cpu/conv/algorithms.h"
#include "dnn/cpu/conv/conv_weights.h"
#include "dnn/cpu/gemm/integer_gemm.h"
#include "dnn/cpu/runtime/operands.h"

namespace tiercel::cpu {
namespace {

template <int kSize>
void CopyEnds(const uint8_t* from, int64_t bytes, uint8_t* to) {
  std::memcpy(to, from, kSize);
  std::memcpy(to + bytes - kSize, from + bytes - kSize, kSize);
}

// An RGB image's kernel rows are too short to repay a call.
void CopyPiece(const uint8_t* from, int64_t bytes, uint8_t* to) {
  if (bytes < 8 || bytes > 32) {
    std::memcpy(to, from, bytes);
  } else if (bytes <= 16) {
    CopyEnds<8>(from, bytes, to);
  } else {
    CopyEnds<16>(from, bytes, to);
  }
}

class IntegerConv final : public IntegerGemmKernel {
 public:
  IntegerConv(const Problem& problem, const WindowShape& window, int64_t pixel_stride,
              const PackedMatrices& weights, const IntegerEpilogue& epilogue)
      : IntegerGemmKernel(problem, GemmShapeOf(window), weights, epilogue),
        window_(window),
        pixel_stride_(pixel_stride),
        padding_(static_cast<uint8_t>(problem.op<ConvOp>().pad_value)) {}

 private:
  Place PlaceOf(int64_t group) const override { return {group, 0, group * shape().columns}; }

  Rows FindRows(const RunArgs& args, int64_t group, Part pixels, uint8_t* scratch) const override {
    const uint8_t* image = static_cast<const uint8_t*>(args.inputs[0]) + group * shape().k_size;
    if (window_.IsPointwise()) return {image + pixels.begin * pixel_stride_, pixel_stride_};
    const WindowAxis& x = window_.x;
    const int64_t channels = shape().k_size;
    const int64_t stride = gathered_stride();
    const bool one_piece = x.dilation == 1 && pixel_stride_ == channels;
    window_.ForEachKernelRow(pixels, [&](Part run, int64_t column, int64_t tap, int64_t line) {
      uint8_t* to = scratch + (run.begin - pixels.begin) * stride + tap * channels;
      const int64_t bytes = x.kernel * channels;
      const int64_t last_left = one_piece && line >= 0 ? x.input - x.kernel : -1;
      const int64_t step = x.stride;
      int64_t left = x.Position(column, 0);
      for (int64_t i = 0; i < run.size; ++i, to += stride, left += step) {
        if (left >= 0 && left <= last_left) {
          CopyPiece(image + (line + left) * channels, bytes, to);
        } else {
          GatherKernelRow(image, line, column + i, to);
        }
      }
    });
    return {scratch, stride};
  }

  void GatherKernelRow(const uint8_t* image, int64_t line, int64_t column, uint8_t* to) const {
    const WindowAxis& x = window_.x;
    const int64_t channels = shape().k_size;
    for (int64_t tap = 0; tap < x.kernel; ++tap, to += channels) {
      const int64_t at = x.Position(column, tap);
      if (line >= 0 && x.Contains(at)) {
        std::memcpy(to, image + (line + at) * pixel_stride_, channels);
      } else {
        std::memset(to, padding_, channels);
      }
    }
  }

  WindowShape window_;
  int64_t pixel_stride_;
  uint8_t padding_;
};

}  // namespace

Prepared PrepareIntegerConv(Problem& problem) {
  if (const char* reason = IntegerEpilogue::WhyNot(problem)) return Decline(reason);
  if (const char* reason = WindowShape::WhyNotRank(problem)) return Decline(reason);
  const WindowShape shape = WindowShape::Of(problem);
  const int64_t pixel_stride = RequireMatrix(problem, 0, problem.input(0).type);
  TIERCEL_ASSIGN(const IntegerEpilogue epilogue, IntegerEpilogue::Compile(problem));
  TIERCEL_ASSIGN(const PackedMatrices weights, PackFilters(problem, shape));
  return NewKernel<IntegerConv>(problem, problem, shape, pixel_stride, weights, epilogue);
}

}  // namespace tiercel::cpu
